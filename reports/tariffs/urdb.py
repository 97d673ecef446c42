"""A rate of OpenEI's Utility Rate Database, as its API or its bulk file gives it."""

import json
from typing import Annotated, Any

import msgspec
import numpy as np

from reports.tariffs.rates import MONTHS, Amount, Charge, Rate, TariffError, Tier, Window, runs

UNSUPPORTED = {
    "coincidentratestructure": "coincident demand charges",
    "demandratchetpercentage": "a demand ratchet",
    "lookbackpercent": "a demand ratchet",
    "demandreactivepowercharge": "a charge for reactive power",
    "fueladjustmentsmonthly": "monthly fuel adjustments",
    "annualmincharge": "an annual minimum charge",
}
NET_METERING, NET_BILLING = "net metering", "net billing instantaneous"
# The bulk file's names, and older ones, in lower case.
_RENAMED = {
    "energyratestrux": "energyratestructure",
    "demandratestrux": "demandratestructure",
    "flatdemandstrux": "flatdemandstructure",
    "coincidentratestrux": "coincidentratestructure",
    "demandrateunits": "demandrateunit",
    "flatdemandunits": "flatdemandunit",
    "demandreactpwrcharge": "demandreactivepowercharge",
    "demandratchetpercentages": "demandratchetpercentage",
} | {
    f"{kind}{days}sched": f"{kind}{days}schedule"
    for kind in ("energy", "demand")
    for days in ("weekday", "weekend")
}


class _UrdbTier(msgspec.Struct):
    rate: Amount = 0.0
    adj: Amount = 0.0
    sell: Amount | None = None
    max: float | None = None
    unit: str = ""


Structure = list[Annotated[list[_UrdbTier], msgspec.Meta(min_length=1)]]
Twelve = msgspec.Meta(min_length=12, max_length=12)
Hours = Annotated[list[int], msgspec.Meta(min_length=24, max_length=24)]


class _Fields(msgspec.Struct):
    energyratestructure: Structure = []
    energyweekdayschedule: Annotated[list[Hours], Twelve] = []
    energyweekendschedule: Annotated[list[Hours], Twelve] = []
    demandratestructure: Structure = []
    demandweekdayschedule: Annotated[list[Hours], Twelve] = []
    demandweekendschedule: Annotated[list[Hours], Twelve] = []
    flatdemandstructure: Structure = []
    flatdemandmonths: Annotated[list[int], Twelve] = []
    demandrateunit: str = ""
    flatdemandunit: str = ""
    demandwindow: Amount = 0.0
    fixedchargefirstmeter: Amount | None = None
    fixedchargeunits: str = "$/month"
    fixedmonthlycharge: Amount = 0.0
    mincharge: Amount | None = None
    minchargeunits: str = "$/month"
    minmonthlycharge: Amount = 0.0
    dgrules: str = ""
    usenetmetering: bool | None = None


def read_urdb(text: str) -> tuple[Rate, list[str]]:
    """The rate, and sentences on what it leaves open or does not price."""
    given = _one_rate(text)
    try:
        fields = msgspec.convert(given, _Fields, strict=False)
    except msgspec.ValidationError as error:
        raise TariffError(f"This is not a valid URDB rate: {error}.".replace("`$.", "`")) from None
    if unsupported := _unsupported(given, fields):
        raise TariffError(f"Not supported: {'; '.join(dict.fromkeys(unsupported))}.")

    notes, rules = [], fields.dgrules.lower()
    sells = any(tier.sell for period in fields.energyratestructure for tier in period)
    net = rules == NET_METERING if rules else fields.usenetmetering
    if net is None:
        net = not sells
        reading = "is net metered" if net else "earns its sell rate"
        notes.append(f"The rate has no dgrules, so export {reading}.")
    if net and sells:
        notes.append("Under net metering the sell rates are not used.")
    in_words = ("attrs", "comments", "description")
    if remarks := [name for name in given if name.endswith(in_words) and _is_set(given[name])]:
        notes.append(f"Any charge that is only described in {', '.join(remarks)} is not priced.")

    energy = _charges("energy", fields.energyratestructure, _schedule(fields, "energy"), not net)
    demand = _charges("demand", fields.demandratestructure, _schedule(fields, "demand"))
    months = np.array(fields.flatdemandmonths, object).repeat(48).reshape(-1, 2, 24)
    demand += _charges("flatdemand", fields.flatdemandstructure, months)
    _check_limits(energy)
    fixed = _amount("fixed", fields.fixedchargefirstmeter, fields.fixedchargeunits)
    minimum = _amount("minimum", fields.mincharge, fields.minchargeunits)
    rate = Rate(
        "$",
        energy=energy,
        demand=tuple(charge for charge in demand if charge.price or charge.tiers),
        demand_minutes=(int(fields.demandwindow) if demand else 0) or 15,
        net_metering=net,
        tiers_in_order=not net,  # as NREL's System Advisor Model reads the database
        **(fixed or _amount("fixed", fields.fixedmonthlycharge, "$/month")),
        **(minimum or _amount("minimum", fields.minmonthlycharge, "$/month")),
    )
    return rate.check(), notes


def _one_rate(text: str) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise TariffError(f"The JSON is damaged or cut short ({error}).") from None
    found = found.get("items", [found]) if isinstance(found, dict) else found
    if not isinstance(found, list) or not all(isinstance(rate, dict) for rate in found):
        raise TariffError("The JSON holds no URDB rate.")
    if len(found) != 1:
        raise TariffError(f"The file holds {len(found):,} rates. Save the one that you want.")
    fields = {}
    for name, value in found[0].items():
        if name.lower().endswith("strux") and isinstance(value, list):  # [{"…Tiers": [tier]}]
            value = [next(iter(p.values()), []) if isinstance(p, dict) else p for p in value]
        if value not in (None, "", []):
            fields[_RENAMED.get(name.lower(), name.lower())] = value
    if not fields.keys() & {*_Fields.__struct_fields__, *UNSUPPORTED}:
        raise TariffError("The JSON has no URDB prices. Ask the API for detail=full.")
    return fields


def _is_set(value: object) -> bool:
    """Whether it holds anything but zeros, units aside."""
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name != "unit"]
    return any(map(_is_set, value)) if isinstance(value, list) else value not in (None, "", 0, "0")


def _unsupported(given: dict[str, Any], fields: _Fields) -> list[str]:
    found = [f"{what} ({name})" for name, what in UNSUPPORTED.items() if _is_set(given.get(name))]
    if fields.dgrules.lower() not in ("", NET_METERING, NET_BILLING):
        found.append(f"“{fields.dgrules}” (dgrules)")
    if fields.mincharge and fields.minchargeunits not in ("$/month", "$/day"):
        found.append(f"a minimum charge in {fields.minchargeunits} (minchargeunits)")
    if fields.fixedchargefirstmeter and fields.fixedchargeunits not in (
        "$/month",
        "$/day",
        "$/year",
    ):
        found.append(f"a fixed charge in {fields.fixedchargeunits} (fixedchargeunits)")
    for period in fields.energyratestructure:
        units = {tier.unit for tier in period[:-1] if tier.unit}
        units |= {tier.unit for tier in period if "/" in tier.unit and len(period) > 1}
        plain = {unit.lower() for unit in units}
        if len(plain) > 1 or plain - {"kwh", "kwh daily"}:
            found.append(f"tiers in {' and '.join(sorted(units))} (energyratestructure)")
        if (
            len({tier.sell for tier in period} - {None}) > 1
            and fields.dgrules.lower() != NET_METERING
        ):
            found.append("sell rates that differ by tier (energyratestructure)")
    for name, unit in (("demandrate", "demandrateunit"), ("flatdemand", "flatdemandunit")):
        tiers = [tier for period in getattr(fields, f"{name}structure") for tier in period]
        units = {tier.unit or getattr(fields, unit) for tier in tiers if tier.rate or tier.adj}
        found += [f"demand in {each} ({unit})" for each in units if each.lower() not in ("", "kw")]
    return found


def _schedule(fields: _Fields, kind: str) -> np.ndarray:
    """(month, whether it is the weekend, hour), or nothing unless both halves are given."""
    halves = [getattr(fields, f"{kind}{days}schedule") for days in ("weekday", "weekend")]
    return np.array(halves if all(halves) else [[[]]], object).swapaxes(0, 1)


def _charges(
    kind: str, structure: Structure, schedule: np.ndarray, sells: bool = False
) -> tuple[Charge, ...]:
    if not structure:
        return ()
    source = "flatdemandmonths" if kind == "flatdemand" else f"the {kind} schedules"
    if not schedule.size and len(structure) > 1:
        raise TariffError(f"The rate has several {kind} periods, but lacks {source}.")
    schedule = schedule if schedule.size else np.zeros((12, 2, 24), int)
    charges = []
    for number in sorted(set(schedule.ravel().tolist())):
        if not 0 <= number < len(structure):
            raise TariffError(f"Period {number} of {source} has no price. Periods count from 0.")
        tiers = structure[number]
        name = f"{'Monthly demand' if kind == 'flatdemand' else kind.capitalize()} {number + 1}"
        if not all(tier.max and 0 < tier.max <= 1e9 for tier in tiers[:-1]):
            raise TariffError(
                f"A tier of “{name}” other than the last has no max, or one over 1e9."
            )
        prices = [round(tier.rate + tier.adj, 12) for tier in tiers]
        higher = tuple(Tier(tier.max or 0, p) for tier, p in zip(tiers, prices[1:], strict=False))
        daily = any(tier.unit.lower() == "kwh daily" for tier in tiers[:-1])
        sell = next((tier.sell for tier in tiers if tier.sell and sells), 0.0)
        charges.append(Charge(name, prices[0], _windows(schedule == number), higher, daily, sell))
    return tuple(charges)


def _windows(applies: np.ndarray) -> tuple[Window, ...]:
    """A few windows that make up (month, whether it is the weekend, hour)."""
    months: dict[tuple[Any, tuple], list[int]] = {}
    for month, (weekday, weekend) in enumerate(applies, 1):
        alike = (weekday == weekend).all()
        for days, hours in (
            [("", weekday)] if alike else [("weekday", weekday), ("weekend", weekend)]
        ):
            if hours.any():
                minutes = () if hours.all() else tuple((60 * a, 60 * b) for a, b in runs(hours))
                months.setdefault((days, minutes), []).append(month)
    return tuple(Window(() if len(m) == 12 else tuple(m), *when) for when, m in months.items())


def _check_limits(energy: tuple[Charge, ...]) -> None:
    """The database does not say whether such limits count a period's energy or the month's."""
    tiered = [
        (charge, np.asarray(charge.mask().any(axis=(1, 2)))) for charge in energy if charge.tiers
    ]
    for month, name in enumerate(MONTHS):
        limits = {(c.daily_tiers, *(t.above for t in c.tiers)) for c, used in tiered if used[month]}
        if len(limits) > 1:
            raise TariffError(
                f"Not supported: tier limits that differ between the periods of one month ({name})."
            )


def _amount(kind: str, amount: float | None, units: str) -> dict[str, Any]:
    if not amount:
        return {}
    if units == "$/day":
        return {f"{kind}_daily": amount}
    return {f"{kind}_monthly": amount / 12 if units == "$/year" else amount}
