"""From a frame's bytes to the readings to store and the reply to send."""

import hashlib
import uuid
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from metering.frames.rows import FrameError
from metering.frames.text import read_json
from metering.readings import Readings
from metering.validation import validate

MAX_FRAME_BYTES = 16 << 20


@dataclass(frozen=True)
class Received:
    reply: dict[str, Any]
    rejected_values: int = 0
    to_store: tuple[uuid.UUID, Readings] | None = None


def receive(data: bytes, *, binary: bool, zone: tzinfo) -> Received:
    try:
        if len(data) > MAX_FRAME_BYTES:
            raise FrameError(f"the frame is over {MAX_FRAME_BYTES >> 20} MiB; split it")
        if binary:
            from metering.frames.arrow import read_arrow  # pyarrow is slow to import

            rows = read_arrow(data)
        else:
            rows = read_json(data)
    except FrameError as error:
        return Received({"id": error.frame_id, "error": str(error)})

    checked = validate(rows.readings(zone))
    faults = rows.faults
    rejected_values = int(np.maximum(rows.counts[list(faults)], 1).sum())
    for reason, positions in checked.faults.items():
        rejected_values += len(positions)
        indexes, counts = np.unique(positions, return_counts=True)
        for index, count in zip(indexes.tolist(), counts.tolist(), strict=True):
            sent = rows.counts[index]
            text = reason if count == sent else f"{reason} ({count} of its {sent} values)"
            faults[index] = f"{faults[index]}; {text}" if index in faults else text

    accepted = len(checked.readings) + checked.duplicates
    reply = {
        "id": rows.frame_id,
        "accepted": accepted,
        "rejected": [{"index": index, "reason": faults[index]} for index in sorted(faults)],
    }
    if not accepted:
        return Received(reply, rejected_values)
    if rows.frame_id is None and not binary:
        digest = uuid.uuid4()  # without an id, nothing marks it as a resend
    else:
        # The count takes part because a value that was too far ahead may be accepted on a resend.
        hasher = hashlib.sha256(data)
        hasher.update(accepted.to_bytes(8))
        digest = uuid.UUID(bytes=hasher.digest()[:16])
    return Received(reply, rejected_values, (digest, checked.readings))


def encode(readings: Readings, frame_id: str) -> bytes:
    """An Arrow frame that holds these readings."""
    from metering.frames.arrow import write_arrow

    return write_arrow(readings, frame_id)
