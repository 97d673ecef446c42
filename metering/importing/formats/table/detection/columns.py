"""The role of each column of a table: what its owner says, and else what its words show."""

from dataclasses import replace

from metering.importing.formats.layout import (
    END_ROLES,
    LABEL_ROLES,
    ROLES,
    STAMP_ROLES,
    ColumnRole,
    Layout,
)
from metering.importing.formats.options import (
    ENERGY_UNITS,
    UNITS,
    AmbiguousError,
    FormatError,
    Options,
    listed,
    quoted,
)
from metering.importing.formats.table.detection.clocks import Clock, find_clock, is_daily
from metering.importing.formats.table.detection.header import Column, Header
from metering.importing.formats.table.detection.peers import meter_columns, meter_values
from metering.importing.formats.table.detection.roles import (
    find_meter_column,
    identifies,
    is_quality,
    label_role,
    require_rows_apart,
    unlabelled_ids,
)
from metering.importing.formats.table.detection.values import (
    Value,
    choose_values,
    counters_beside,
    picked_values,
)
from metering.importing.formats.table.labels import may_be_export
from metering.readings import CHANNELS

_TIME_ROLES = (*STAMP_ROLES, *END_ROLES, "zone", "length", "interval")


class Proposal:
    """Gives each column of a table a role.

    `layout` holds what has been found so far, also when `assign` ends in a question.
    """

    def __init__(self, header: Header, layout: Layout, options: Options) -> None:
        self.header, self.options = header, options
        self.layout = layout.but(
            columns=tuple(ColumnRole(c.index + 1, c.heading) for c in header.columns)
        )
        self._taken: set[int] = set()

    def assign(self) -> Layout:
        header, options = self.header, self.options
        told = told_roles(header, options)
        chosen = [header.columns[c.number - 1] for c in told if c.role == "value"]
        for column in told:
            self._set(header.columns[column.number - 1], **_fields(column))
        header = replace(header, columns=self._one_table(chosen, told))
        clock = self._assign_clock(header, told)
        free = [
            c for c in header.columns if c.index not in self._taken and c.index not in clock.slots
        ]
        told_meter = self.layout.one("meter")
        meter = self.header.columns[told_meter.number - 1] if told_meter else None
        if not meter and (meter := find_meter_column(free, clock)):
            self._set(meter, role="meter")
            free.remove(meter)
        numeric = self._assign_labels(free)
        try:
            self._assign_values(header, clock, chosen, numeric, by_column=not meter)
        finally:
            self.layout = self.layout.with_columns(*(_over(self.layout, column) for column in told))
        labels = [self.header.columns[c.number - 1] for c in self.layout.having(*LABEL_ROLES)]
        unread = [c for c in free if c.index not in self._taken]
        if not (header.headed or chosen or (told and clock.slots)):
            raise self._confirmation(unread, clock)
        require_rows_apart(unread, clock, meter, labels, options)
        return self.layout

    def _confirmation(self, unread: list[Column], clock: Clock) -> AmbiguousError:
        """For a table with no headings: completes the proposal, and words it as options."""
        if not self.layout.one("meter") and (ids := unlabelled_ids(unread)):
            self._set(ids[0], role="meter")
        shown = [c for c in self.layout.having("meter", "value") if c.number - 1 not in clock.slots]
        said = [f"the {ROLES[c.role].lower()} in {c.label}" for c in shown]
        if clock.slots:
            said.append(f"a day in columns {min(clock.slots) + 1}-{max(clock.slots) + 1}")
        seeming = f" It seems to have {' and '.join(said)}." if said else ""
        return AmbiguousError(
            roles=f"The file has no headings to say what each column holds.{seeming}"
        )

    def _set(self, column: Column, **changes: object) -> None:
        self._taken.add(column.index)
        self.layout = self.layout.with_columns(self.layout.columns[column.index].but(**changes))

    def _one_table(self, chosen: list[Column], told: list[ColumnRole]) -> list[Column]:
        """Of tables side by side, the chosen one, or else the only one finer than daily."""
        tables = self.header.tables()
        if len(tables) == 1 or any(column.role == "date" for column in told):
            return self.header.columns
        if chosen:
            tables = [table for table in tables if any(column in table for column in chosen)]
        else:
            tables = [t for t in tables if not is_daily(replace(self.header, columns=t))] or tables
        if len(tables) > 1:
            firsts = ", ".join(str(table[0].index + 1) for table in tables)
            raise AmbiguousError(
                columns=f"Tables with their own times stand side by side, from columns {firsts}."
                " They can be read one at a time."
            )
        return tables[0]

    def _assign_clock(self, header: Header, told: list[ColumnRole]) -> Clock:
        timed = {c.role: self.header.columns[c.number - 1] for c in told if c.role in _TIME_ROLES}
        dated = timed.keys() & {"date", "end-date"}
        columns = [
            c
            for c in header.columns
            if c in timed.values() or not (c.index in self._taken or (dated and c.holds == "date"))
        ]
        if dated and not any(timed[role].holds == "date" for role in dated):
            clock = Clock([timed[role] for role in STAMP_ROLES if role in timed])
        else:
            clock = find_clock(replace(header, columns=columns), self.options.stamp or "start")
        for role, column in clock.roles().items():
            if role not in timed and column.index not in self._taken:
                self._set(column, role=role)
        return clock

    def _assign_labels(self, free: list[Column]) -> list[Column]:
        """Returns the other columns that may hold values."""
        numeric = []
        for column in free:
            if is_quality(column):
                self._set(
                    column, role="estimated" if column.meaning.has("estimated") else "quality"
                )
            elif role := label_role(column, free):
                if role != "unit" or not self.layout.one("unit"):
                    self._set(column, role=role)
            elif column.meaning.unit or (column.holds in ("number", "") and not identifies(column)):
                numeric += [column] if column.heading or not self.header.headed else []
        return numeric

    def _assign_values(
        self,
        header: Header,
        clock: Clock,
        chosen: list[Column],
        numeric: list[Column],
        *,
        by_column: bool,
    ) -> None:
        """`by_column` says whether each column could be a meter."""
        options = self.options
        by_column &= not (options.each_column == "part" or (chosen and options.meter))
        if clock.slots and not chosen:
            values = self._day_values(header, clock, numeric)
        elif options.each_column == "meter" and by_column:
            values = meter_values(chosen or [c for c in numeric if not c.meaning.has("other")])
        elif chosen or options.each_column:
            told = [self.layout.columns[c.index] for c in chosen]
            columns = chosen or [c for c in numeric if not c.meaning.has("other")]
            channels = {column.number - 1: column.channel for column in told}
            values = picked_values(columns, channels, may_be_meters=by_column)
        elif not header.headed:  # a proposal, which its owner must confirm
            values = [Value(column) for column in numeric if column.holds_fractions][:1]
        else:
            values = (by_column and meter_columns(numeric)) or choose_values(numeric, header)
        for value in values:
            self._set(
                value.column,
                role="value",
                channel=value.channel,
                unit=value.unit,
                meter=value.meter,
            )
        if not clock.slots and not self.layout.having(*LABEL_ROLES[:3]):
            for counter in counters_beside(values, numeric):
                self._set(
                    counter.column, role="counter", channel=counter.channel, unit=counter.unit
                )
        self._settle_production()

    def _day_values(self, header: Header, clock: Clock, others: list[Column]) -> list[Value]:
        """The columns of a row per day, whose unit may stand only above the day's total."""
        columns = [column for column in header.columns if column.index in clock.slots]
        totals = [
            c for c in others if c.meaning.has("total") and not c.meaning.has("statistic", "other")
        ]
        for total in totals:
            self._set(total, role="total", unit=total.unit)
        units = {total.unit for total in totals if total.unit in ENERGY_UNITS}
        if any(column.heading.lower() == "h00" for column in columns):  # as `export` writes them
            units.add("kWh")
        unit = units.pop() if len(units) == 1 and not self.layout.one("unit") else ""
        return [Value(column, column.wording.channel, column.unit or unit) for column in columns]

    def _settle_production(self) -> None:
        channels = {value.channel or "import" for value in self.layout.having("value")}
        if self.options.production:
            self.layout = with_production(self.layout, self.header, self.options)
        elif channels == {"import", "generation"} and (
            vague := _produced(self.layout, self.header, self.options)
        ):
            raise AmbiguousError(production=production_question([c.heading for c in vague]))


def _produced(layout: Layout, header: Header, options: Options) -> list[ColumnRole]:
    """The columns of generation that may as well be export, and that no option names."""
    told = {column.number for column in told_roles(header, options) if column.channel}
    found = (
        v for v in layout.having("value") if v.channel == "generation" and v.number not in told
    )
    return [value for value in found if may_be_export(value.heading, header.of(value).meaning)]


def with_production(layout: Layout, header: Header, options: Options) -> Layout:
    vague = _produced(layout, header, options)
    return layout.with_columns(*(value.but(channel=options.production) for value in vague))


def production_question(names: list[str]) -> str:
    return f"{listed(names, 3)} may be what was sent to the grid, or all that was generated."


def told_roles(header: Header, options: Options) -> list[ColumnRole]:
    """The columns that options give a role, with only what those say of them."""
    said = [(name, "value") for name in options.columns]
    said += [(options.meter_column, "meter")] if options.meter_column else []
    for text in options.roles:
        name, words = _split_role(text)
        said.append((name, words))
    found = {}
    for name, words in said:
        for column in header.all_named(name):
            found[column.index] = _parse_role(ColumnRole(column.index + 1, column.heading), words)
    return list(found.values())


def _split_role(text: str) -> tuple[str, str]:
    """At the last "=" that a role follows: a heading may hold one too."""
    for at in reversed([i for i, letter in enumerate(text) if letter == "="]):
        if text[at + 1 :].partition(",")[0].strip().lower() in (*ROLES, *CHANNELS):
            return text[:at], text[at + 1 :]
    raise FormatError(
        f"{quoted(text)} is not COLUMN=ROLE. The roles are {', '.join((*CHANNELS, *ROLES))}."
    )


def _parse_role(column: ColumnRole, words: str) -> ColumnRole:
    """From "export,Wh" or "value,meter=A7,register=T1"."""
    role, *more = (word.strip() for word in words.split(","))
    units = {unit.lower(): unit for unit in UNITS}
    column = column.but(role="value" if role.lower() in CHANNELS else role.lower())
    for word in (role, *more) if role.lower() in CHANNELS else more:
        key, _, text = word.partition("=")
        if word.lower() in CHANNELS:
            column = column.but(channel=word.lower())
        elif word.lower() in units:
            column = column.but(unit=units[word.lower()])
        elif key in ("meter", "register") and text:
            column = column.but(**{key: text})
        else:
            raise FormatError(
                f"{quoted(word)} is not a direction, a unit, meter=ID or register=NAME."
            )
    return column


def _fields(column: ColumnRole) -> dict[str, object]:
    said = {
        name: getattr(column, name) for name in ("role", "channel", "unit", "meter", "register")
    }
    return {name: value for name, value in said.items() if value}


def _over(layout: Layout, told: ColumnRole) -> ColumnRole:
    return layout.columns[told.number - 1].but(**_fields(told))


def with_told_roles(layout: Layout, header: Header, options: Options) -> Layout:
    """A given layout, changed by the options that name columns."""
    told = told_roles(header, options)
    replaced = {column.role for column in told} & (
        {"meter", "value"} if options.columns else {"meter"}
    )
    numbers = {column.number for column in told}
    dropped = (c.but(role="ignore") for c in layout.having(*replaced) if c.number not in numbers)
    return layout.with_columns(*dropped, *(_over(layout, column) for column in told))
