"""Building, importing and deleting a stream's tariffs."""

from pathlib import Path
from tempfile import NamedTemporaryFile

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from dashboard.access import Role, gate, record
from dashboard.page_state import PageState
from dashboard.tariffs.forms import RateForm, UploadForm
from metering.models import Stream
from reports.models import Tariff
from reports.parameters import LARGEST, Parameters
from reports.tariffs.importing import read_tariff
from reports.tariffs.options import QuestionError, TableOptions
from reports.tariffs.rates import Rate, TariffError


class CopyParameters(Parameters):
    like = forms.IntegerField(min_value=1, max_value=LARGEST)
    scale = forms.FloatField(min_value=1e-6, max_value=1e6)


@gate(Role.ANALYST)
def edit(request: HttpRequest, stream: Stream, number: int | None = None) -> HttpResponse:
    """Change a tariff or make one, perhaps `like` another with its prices times `scale`."""
    if number is not None:
        tariff = get_object_or_404(stream.tariffs, pk=number)
        rate = tariff.rate
    else:
        tariff, rate = Tariff(stream=stream), Rate(holidays_as_weekend=True)
        copy = CopyParameters(request.GET, stream).read()
        if copy["like"]:
            source, scale = get_object_or_404(stream.tariffs, pk=copy["like"]), copy["scale"]
            rate = source.rate.scaled(scale) if scale else source.rate
            tariff.name = f"{source.name[:64]} {f'× {scale:.4g}' if scale else '(copy)'}"
    form = RateForm(request.POST or None, tariff, rate)
    if form.is_valid():
        form.save()
        record(request, stream, "changed" if number else "created", f"tariff {tariff}")
        return _show(request, tariff, [])
    context = {"stream": stream, "tab": "tariffs", "form": form}
    return render(request, "dashboard/tariffs/edit.html", context)


@gate(Role.ANALYST)
def upload(request: HttpRequest, stream: Stream) -> HttpResponse:
    tariff = Tariff(stream=stream)
    form = UploadForm(request.POST or None, request.FILES or None, instance=tariff, label_suffix="")
    if form.is_valid():
        given = form.cleaned_data
        options = TableOptions(
            given["column"], given["date_order"], given["timezone"], given["unit"]
        )
        try:
            with NamedTemporaryFile() as file:
                file.writelines(given["file"].chunks())
                file.flush()
                tariff.rate, notes = read_tariff(Path(file.name), options, stream.zone)
        except QuestionError as error:
            form.add_error(error.option, f"{error} Say which, and choose the file again.")
        except TariffError as error:
            form.add_error("file", f"{given['file'].name}: {error}")
        else:
            form.save()
            record(request, stream, "imported", f"tariff {tariff}, from {given['file'].name}")
            return _show(request, tariff, notes)
    context = {"stream": stream, "tab": "tariff-import", "form": form}
    return render(request, "dashboard/tariffs/upload.html", context)


@gate(Role.ANALYST)
def delete(request: HttpRequest, stream: Stream, number: int) -> HttpResponse:
    tariff = get_object_or_404(stream.tariffs.defer("definition"), pk=number)
    if request.method != "POST":
        context = {"stream": stream, "tab": "tariffs", "tariff": tariff}
        return render(request, "dashboard/tariffs/delete.html", context)
    tariff.delete()
    record(request, stream, "deleted", f"tariff {tariff}")
    messages.success(request, f"Deleted “{tariff}”.")
    return _to_tariffs(request, stream)


def _show(request: HttpRequest, tariff: Tariff, notes: list[str]) -> HttpResponse:
    messages.success(request, " ".join([f"Saved “{tariff}”.", *notes]))
    return _to_tariffs(request, tariff.stream, tariff=tariff.name)


def _to_tariffs(request: HttpRequest, stream: Stream, **parameters: object) -> HttpResponse:
    """With the filter, but not the list, which may name a tariff that is gone."""
    query = PageState.read(request.GET).without_list().query(**parameters)
    return redirect(reverse("tariffs", args=[stream.name]) + query)
