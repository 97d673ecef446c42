"""What a person can do to one meter's stored readings: withhold, release or delete them.

Each takes the stream's lock, and comes after the frames that were acknowledged before it.
"""

from metering.ingest.inbox import importing
from metering.models import AttributeEdit, Decision, Stream
from metering.store.forget import forget_readings
from metering.store.withholding import flag_readings


class UnknownMeter(LookupError):
    def __init__(self, stream: Stream, meter: str) -> None:
        super().__init__(f"Stream {stream} has no readings of meter {meter!r}.")


def carry_out(decision: Decision) -> Decision:
    """Withhold or release a meter's readings from `start` until `end`, and save the decision.

    None leaves that side open. A repeat of a withheld value stays withheld, and a correction
    counts. If the span reaches past the meter's last reading, those that come for that time are
    withheld as they arrive. A release lets the readings count, whoever or whatever withheld them.
    """
    with importing(stream := decision.stream):
        if not (meter := stream.meters.filter(name=decision.meter).first()):
            raise UnknownMeter(stream, decision.meter)
        flag_readings(decision, meter.number)
    return decision


def forget_meter(stream: Stream, name: str) -> bool:
    """Remove a meter's readings, attributes and undo records; say if there were any."""
    with importing(stream):
        had_attributes, _ = stream.attributes.filter(meter=name).delete()
        had_edits, _ = AttributeEdit.objects.filter(record__stream=stream, meter=name).delete()
        had_decisions, _ = stream.decisions.filter(meter=name).delete()
        if meter := stream.meters.filter(name=name).first():
            forget_readings(stream, meter.number)
    return bool(meter or had_attributes or had_edits or had_decisions)
