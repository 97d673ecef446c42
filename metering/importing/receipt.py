"""What an import read, and what became of each value."""

from dataclasses import asdict, dataclass, field
from typing import Any

OUTCOMES = ("new", "duplicate", "corrected", "blank", "rejected")
OUTRANKED = "an estimate does not replace the actual reading that is stored"


@dataclass
class Receipt:
    dry_run: bool = False
    new: int = 0
    duplicate: int = 0  # of another value in the file, or of a stored one
    corrected: int = 0
    blank: int = 0
    rejected: int = 0
    read: int = 0  # counted as the values leave the reader, apart from the five above
    import_kwh: float = 0.0  # each distinct reading that was not rejected, new or not
    export_kwh: float = 0.0
    generation_kwh: float = 0.0
    readings: dict[str, int] = field(default_factory=dict)  # the same readings, by channel
    meters: int = 0
    first_day: str = ""
    last_day: str = ""
    interval_minutes: list[int] = field(default_factory=list)
    interpretation: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rejected_lines: list[dict[str, Any]] = field(default_factory=list)  # the first few

    @property
    def usable(self) -> bool:
        return bool(self.readings)

    @property
    def failed(self) -> bool:
        """Whether nothing could be used. Estimates that came too late are no fault of the file."""
        return not self.usable and all(line["reason"] != OUTRANKED for line in self.rejected_lines)

    @property
    def energy(self) -> list[tuple[str, float]]:
        kwh = {
            "import": self.import_kwh,
            "export": self.export_kwh,
            "generation": self.generation_kwh,
        }
        return [(channel, total) for channel, total in kwh.items() if channel in self.readings]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def balance(self) -> str:
        parts = " + ".join(f"{getattr(self, outcome):,} {outcome}" for outcome in OUTCOMES)
        return f"{self.read:,} values read = {parts}"

    def totals(self) -> str:
        energy = ", ".join(f"{channel} {kwh:,.3f} kWh" for channel, kwh in self.energy)
        meters = f"{self.meters:,} meter{'s' * (self.meters != 1)}"
        return f"{meters}, {self.first_day} to {self.last_day}: {energy}"
