"""The fields above a table's first rows, in which each column's role can be changed."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict

from metering.importing.formats.layout import (
    LABEL_ROLES,
    ROLES,
    ColumnRole,
    Layout,
    Sample,
)
from metering.importing.formats.options import UNITS
from metering.readings import CHANNELS

SHOWN_COLUMNS = 400

# A column of values is offered once for each direction.
_ROLES = {
    **{role: ROLES[role] for role in ("ignore", "meter")},
    **{channel: f"Values: {channel}" for channel in CHANNELS},
    **{role: words for role, words in ROLES.items() if role not in ("ignore", "meter", "value")},
}
_MEANINGS = {"": "As its words say", **{c: c.capitalize() for c in CHANNELS}, "ignore": "Not read"}


@dataclass(frozen=True)
class Heading:
    column: ColumnRole
    role: forms.BoundField
    of_values: list[forms.BoundField]
    labels: list[forms.BoundField]


class MappingForm(forms.Form):
    """A field that is not sent keeps its value, so that a wide table sends only its changes."""

    def __init__(self, sample: Sample, data: QueryDict | None = None) -> None:
        super().__init__(label_suffix="")
        self.sample, self.columns = sample, sample.layout.columns[:SHOWN_COLUMNS]
        for column in self.columns:
            n, direction = column.number, column.channel or sample.layout.channel or "import"
            role = direction if column.role == "value" else column.role
            self._add(f"role-{n}", f"Role of {column.label}", role, _ROLES)
            units = {"": "As set below"} | {unit: unit for unit in UNITS}
            self._add(f"unit-{n}", "Unit", column.unit, units)
            self._add(f"meter-{n}", "Meter", column.meter)
            self._add(f"register-{n}", "Register", column.register)
            for i, cell in enumerate(sample.cells.get(n, ())):
                told = {text.casefold(): means for text, means in column.labels.items()}
                self._add(f"label-{n}-{i}", cell, told.get(cell.casefold(), ""), _MEANINGS)
        if data is not None:
            sent = {name: data.get(name, field.initial) for name, field in self.fields.items()}
            self.data, self.is_bound = sent, True

    def _add(
        self, name: str, label: str, initial: str, choices: dict[str, str] | None = None
    ) -> None:
        common: dict[str, Any] = {"label": label, "initial": initial, "required": False}
        if choices:
            self.fields[name] = forms.ChoiceField(choices=[*choices.items()], **common)
        else:
            self.fields[name] = forms.CharField(max_length=128, **common)

    @property
    def headings(self) -> list[Heading]:
        return [
            Heading(
                column,
                self[f"role-{n}"],
                [self[f"{name}-{n}"] for name in ("unit", "meter", "register")],
                [self[f"label-{n}-{i}"] for i in range(len(self.sample.cells.get(n, ())))],
            )
            for column in self.columns
            for n in [column.number]
        ]

    @property
    def rows(self) -> list[list[str]]:
        return [row[:SHOWN_COLUMNS] for row in self.sample.rows]

    def layout(self, pinned: Layout | None) -> Layout:
        """The columns as they are on screen. All else is detected again, unless a kept layout,
        or the one `pinned` on this page before, says it."""
        shown = self.sample.layout
        changed = shown.with_columns(*map(self._column, self.columns))
        if self.sample.kept_as:
            base = shown
        else:
            place = ("separator", "headings_line", "first_line", "sheet", "encoding")
            base = pinned or Layout(**{name: getattr(shown, name) for name in place})

        def values(layout: Layout) -> list[tuple[int, str]]:
            return [(value.number, value.channel) for value in layout.having("value")]

        if base.by_day and values(base) == values(changed):
            return base.but(columns=changed.columns)
        return base.but(columns=tuple(column.but(interval=0) for column in changed.columns))

    def _column(self, column: ColumnRole) -> ColumnRole:
        n, said = column.number, self.cleaned_data
        if f"role-{n}" in self.changed_data:
            role = said[f"role-{n}"] or "ignore"
            channel = role if role in CHANNELS else ""
            column = column.but(role="value" if channel else role, channel=channel, carried=False)
        if column.role == "value":
            return column.but(
                **{name: said[f"{name}-{n}"] for name in ("unit", "meter", "register")}
            )
        labels = {}
        if column.role in LABEL_ROLES:
            cells = self.sample.cells.get(n, ())
            shown = {cell.casefold() for cell in cells}
            labels = {
                text: to for text, to in column.labels.items() if text.casefold() not in shown
            }
            labels |= {cell: to for i, cell in enumerate(cells) if (to := said[f"label-{n}-{i}"])}
        return column.but(meter="", register="", interval=0, labels=labels)
