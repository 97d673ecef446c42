"""The layouts that a stream keeps by name, and all else that it knows about reading its files."""

from functools import partial

from metering.importing.formats.layout import Known, Layout
from metering.importing.formats.options import FormatError, quoted
from metering.models import KeptLayout, Stream

MAX_LAYOUTS = 200


def known_to(stream: Stream, *, recall: bool = True) -> Known:
    """`recall` says whether the answers given for earlier files may be used."""
    from metering.store.series import stored_series  # brings Numba, which pages do without

    layouts = {kept.name: Layout.from_json(kept.layout) for kept in stream.layouts.all()}
    latest = stream.import_settings.order_by("headings", "-id").distinct("headings")
    answers = dict(latest.values_list("headings", "options")) if recall else {}
    return Known(stream.zone, layouts, answers, partial(stored_series, stream))


def check_name(stream: Stream, name: str) -> None:
    if not 0 < len(name) <= KeptLayout.MAX_NAME or not name.isprintable() or name != name.strip():
        raise FormatError(
            f"{quoted(name)} is no name for a layout: give 1 to {KeptLayout.MAX_NAME} characters."
        )
    if stream.layouts.exclude(name=name).count() >= MAX_LAYOUTS:
        raise FormatError(f"A stream keeps at most {MAX_LAYOUTS} layouts. Delete one first.")


def keep_layout(stream: Stream, name: str, layout: Layout) -> str:
    """Keep it, in place of any with that name, and say so."""
    check_name(stream, name)
    fields = {"layout": layout.check().as_json()}
    _, created = stream.layouts.update_or_create(name=name, defaults=fields)
    done = "Kept" if created else "Replaced"
    return f"{done} the layout {quoted(name)}. It will read the files that fit it."
