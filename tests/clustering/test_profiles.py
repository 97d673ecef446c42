import numpy as np
import pytest
from pytest import approx

from clustering.naming import describe, distinct
from clustering.slices import normalise


@pytest.mark.parametrize(
    ("method", "scaled"),
    [("sum", [0.25, -0.75]), ("peak", [1 / 3, -1]), ("zscore", [1, -1]), ("none", [1, -3])],
)
def test_normalisations(method, scaled):
    assert normalise(np.array([[1, -3]], np.float32), method)[0] == approx(scaled)


def test_a_flat_day_has_no_z_score():
    assert not normalise(np.full((1, 24), 0.1, np.float32), "zscore").any()


def curve(**levels):
    """A base load of 1 with, say, `h8_17=4` from 08:00 to 17:00."""
    values = np.ones(24)
    for hours, level in levels.items():
        first, last = map(int, hours[1:].split("_"))
        values[first:last] = level
    return values


@pytest.mark.parametrize(
    ("centre", "name"),
    [
        (curve(), "Flat"),
        (curve(h3_4=1.3, h19_20=1.4), "Nearly flat, highest at 19:00"),
        (curve(h19_20=3).repeat(2), "Evening peak, 19:00"),
        (curve(h8_17=4), "Daytime plateau, 08:00–17:00"),
        (curve(h22_24=4, h0_6=4), "Night plateau, 22:00–06:00"),
        (curve(h7_8=3.5, h19_20=4), "Morning and evening peaks, 07:00 and 19:00"),
        (curve(h12_13=-2), "Midday export, 12:00"),
    ],
)
def test_a_name_describes_the_curve(centre, name):
    assert describe(centre) == name


def test_names_are_told_apart():
    assert distinct("Flat", ["Flat", "Flat (2)"]) == "Flat (3)"
