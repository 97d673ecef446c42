"""What a user can say about a file, and the errors that ask for it. Light enough for start-up."""

import re
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metering.importing.formats.layout import Layout, Sample

ENERGY_UNITS = {"Wh": 1e-3, "kWh": 1.0, "MWh": 1e3}  # in kWh
POWER_UNITS = {"W": 1e-3, "kW": 1.0, "MW": 1e3}  # in kW
UNITS = ENERGY_UNITS | POWER_UNITS


@dataclass(frozen=True)
class Setting:
    """How an option appears: as a flag of the commands, and as a field of the page."""

    flag: str  # with {} if each choice is a flag of its own
    label: str
    choices: dict[str, str] = field(default_factory=dict)  # each with its words on the page
    metavar: str = ""
    unset: str = "From the file"
    limits: tuple[int, int] | None = None  # of a whole number

    def spelled(self, value: object) -> str:
        return self.flag.format(value) if "{}" in self.flag else f"{self.flag} {value}"

    @property
    def usage(self) -> str:
        if len(self.choices) == 2:
            return " or ".join(map(self.spelled, self.choices))
        return self.spelled("|".join(self.choices) or self.metavar).strip()


def _option(flag: str, label: str, default: Any = "", **more: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(flag, label, **more)})


@dataclass(frozen=True)
class Options:
    """What a user says about how to read a file. An empty field is taken from the file."""

    stamp: str = _option(
        "--stamp",
        "Times mark",
        choices={"start": "The interval's start", "end": "The interval's end"},
    )
    unit: str = _option("--unit", "Unit", choices={unit: unit for unit in UNITS})
    date_order: str = _option(
        "--{}-first", "Date order", choices={"day": "Day first", "month": "Month first"}
    )
    timezone: str = _option(
        "--timezone", "Time zone of the file", metavar="ZONE", unset="The stream's"
    )
    values: str = _option(
        "--values",
        "Values are",
        choices={
            "interval": "Per interval",
            "cumulative": "Cumulative",
            "daily": "Cumulative, from zero each midnight",
        },
    )
    decimal: str = _option(
        "--decimal", "Decimal mark", choices={"point": "Point (1.5)", "comma": "Comma (1,5)"}
    )
    minutes: int | None = _option(
        "--minutes", "Minutes per interval", None, metavar="N", limits=(1, 1440)
    )
    long_steps: str = _option(
        "--long-steps",
        "A longer step between times is",
        choices={"gaps": "A gap in the readings", "intervals": "A longer interval"},
    )
    channel: str = _option(
        "--channel",
        "Direction of unlabelled values",
        choices={"import": "Import", "export": "Export", "generation": "Generation"},
    )
    production: str = _option(
        "--production",
        "Production is",
        choices={"export": "Export to the grid", "generation": "All that was generated"},
    )
    meter: str = _option("--meter", "Meter of all the readings", metavar="ID")
    sheet: str = _option("--sheet", "Sheet", metavar="NAME")
    headings_line: int | None = _option(
        "--headings-line", "Line of the headings (0: none)", None, metavar="N", limits=(0, 300)
    )
    encoding: str = _option("--encoding", "Text encoding", metavar="NAME")
    # A column is given by its heading, or by its number from 1.
    meter_column: str = _option("--meter-column", "Column of meter ids", metavar="COLUMN")
    columns: tuple[str, ...] = _option("--column", "A column of values", (), metavar="COLUMN")
    roles: tuple[str, ...] = _option("--role", "A column's role", (), metavar="COLUMN=ROLE")
    labels: tuple[str, ...] = _option(
        "--label", "What a label means", (), metavar="TEXT=import|export|generation|ignore"
    )
    each_column: str = _option(
        "--each-column",
        "Each column of values is",
        choices={"meter": "A meter of its own", "part": "A part of one meter's load"},
    )
    # Each of these overrules a check.
    meter_from_name: bool = _option("--meter-from-name", "Each file's name is its meter", False)
    add_registers: bool = _option("--add-registers", "Add to the registers already stored", False)
    allow_rejects: bool = _option(
        "--allow-rejects", "Store the rest, however much is rejected", False
    )
    allow_mismatch: bool = _option(
        "--allow-mismatch", "Store the values, though the file's own totals differ", False
    )
    layout: str = _option("--layout", "Layout", metavar="FILE|NAME", unset="Any that fits")
    layouts: tuple["Layout", ...] = ()  # to try before the stream's own: a file's, or the page's

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Options":
        """From a command's arguments or stored JSON, which may hold other things too."""
        told = {name: given[name] for name in SETTINGS if given.get(name) is not None}
        return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in told.items()})  # type: ignore[arg-type]


SETTINGS: dict[str, Setting] = {
    f.name: f.metadata["setting"] for f in fields(Options) if f.metadata
}

# These describe how a source writes its files, so they hold for its next file too. A meter's
# name or direction does not: the same portal writes the same headings for every meter.
REMEMBERED = (
    *("stamp", "unit", "date_order", "timezone", "values", "decimal"),
    *("long_steps", "production", "meter_column"),
)

_ADVICE = {
    "columns": "--column COLUMN for each, by heading or number, or --each-column meter|part",
    "roles": "--role COLUMN=ROLE for each, such as --role 1=meter --role 2=date --role 3=import",
    "meter": "--meter ID, or --meter-from-name if the file's name is right",
    "meter_column": "--meter-column COLUMN, --role COLUMN=direction, or --meter ID for one meter",
    "add_registers": "--add-registers if they are, or else --role COLUMN=value,register=NAME",
    "layout": "--layout NAME",
    "allow_rejects": "--allow-rejects to store the rest; --rejected FILE lists the lines",
    "allow_mismatch": "--allow-mismatch if the values are right",
}


class FormatError(Exception):
    """A file cannot be read. The message is one line that names the cause and the place."""

    file = ""
    sample: "Sample | None" = None  # of a table, as far as it was understood

    def __str__(self) -> str:
        message = " ".join(super().__str__().split())
        return f"{self.file}: {message}" if self.file else message


class AmbiguousError(FormatError):
    """A file can be read in several ways. `questions` says why, for each option that would tell."""

    def __init__(self, **questions: str) -> None:
        super().__init__(
            " ".join(
                f"{problem} Give {_ADVICE.get(name) or SETTINGS[name].usage}."
                for name, problem in questions.items()
            )
        )
        self.questions = questions


def without_flags(message: str) -> str:
    """A message for the page, which has fields where the commands have flags.

    >>> without_flags("It says kWh, which contradicts --unit Wh.")
    'It says kWh, which contradicts the setting “Unit: Wh”.'
    """
    for setting in SETTINGS.values():
        for value, words in setting.choices.items():
            flag = re.escape(setting.spelled(value))
            message = re.sub(rf"{flag}\b", f"the setting “{setting.label}: {words}”", message)
        flag = rf"{re.escape(setting.flag)}(?![\w-])(?: [A-Z]+\b)?"
        message = re.sub(flag, f"the setting “{setting.label}”", message)
    return message


def quoted(text: object) -> str:
    """A cell or heading as it appears in a message."""
    shown = repr(str(text).strip())[1:-1]
    return f"“{shown if len(shown) <= 60 else shown[:59] + '…'}”"


def listed(texts: list[str], most: int = 6) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
