"""The front page."""

import threading
from functools import cache

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clustering.shapes import ShapeSet
from metering.models import Stream
from metering.store import date_span


@cache
def _warm_up() -> None:
    """Load Numba's kernels, which takes a second, while the first visitor picks a stream."""

    def load() -> None:
        from clustering.algorithms import nearest
        from clustering.statistics import tally

        nearest(np.zeros((1, 24), np.float32), np.zeros((1, 24)))
        tally.warm()

    threading.Thread(target=load).start()


def streams(request: HttpRequest) -> HttpResponse:
    rows = [
        {"stream": stream, "span": date_span(stream), "shapes": ShapeSet.load(stream).shapes}
        for stream in Stream.objects.select_related("totals")
    ]
    response = render(request, "dashboard/streams.html", {"streams": rows})
    _warm_up()
    return response
