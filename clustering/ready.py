"""Finding which stored days are ready to be clustered."""

from dataclasses import dataclass

import numpy as np

from clustering.engine import as_masks
from clustering.scan import Arrays, BlockPage, concatenate, map_pages, pages
from metering.models import Stream
from metering.store.days import Status


@dataclass(frozen=True)
class Selection:
    """The ready days of some blocks, at a byte a day."""

    keys: np.ndarray
    masks: np.ndarray  # (keys, BLOCK_METERS) bool
    statuses: np.ndarray  # how many days, ready or not, have each `Status`


def _ready_days(page: BlockPage) -> Arrays:
    days = page.days(None)
    keys, masks = as_masks(days.summary, days.ready)
    statuses = np.bincount(days.summary["status"], minlength=len(Status))
    return {"keys": keys, "masks": masks, "statuses": statuses[None]}


def ready_days(stream: Stream, keys: np.ndarray, meters: np.ndarray | None = None) -> Selection:
    found = concatenate(map_pages(_ready_days, pages(stream, keys, meters, "date")))
    return Selection(found["keys"], found["masks"], found["statuses"].sum(axis=0))
