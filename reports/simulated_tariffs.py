"""Two invented tariffs for the demo."""

from metering.models import Stream
from reports.models import Tariff
from reports.tariffs.rates import Charge, Rate, Window

_EVENING = ((16 * 60, 21 * 60),)
RATES = {
    "Simulated flat": Rate(
        "$", fixed_monthly=12, energy=(Charge("All day", 0.22, export_price=0.06),)
    ),
    "Simulated time of use": Rate(
        "$",
        fixed_monthly=12,
        energy=(
            Charge(
                "Winter peak",
                0.46,
                (Window((1, 2, 11, 12), "weekday", _EVENING),),
                export_price=0.1,
            ),
            Charge("Peak", 0.36, (Window(days="weekday", minutes=_EVENING),), export_price=0.1),
            Charge("Night", 0.12, (Window(minutes=((23 * 60, 6 * 60),)),)),
            Charge("Day", 0.21, export_price=0.04),
        ),
        holidays_as_weekend=True,
    ),
}


def add_simulated_tariffs(stream: Stream) -> None:
    for name, rate in RATES.items():
        tariff = Tariff(stream=stream, name=name)
        tariff.rate = rate
        tariff.save()
