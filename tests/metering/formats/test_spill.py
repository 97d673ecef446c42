"""A file's values come back whole and in order, however they were batched or kept."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from metering.importing.formats import spill
from metering.importing.formats.batching import Conversions


def random_batch(rng, meters):
    count = int(rng.integers(1, 400))

    def integers(dtype):
        """Constant, narrow, or as wide as the type."""
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -(2**40)) + 1, min(limits.max, 2**40)
        if width := rng.choice([0, 1, 200]):
            low = int(rng.integers(low, high - width))
            high = low + width
        return rng.integers(low, high, count).astype(dtype)

    values = (rng.normal(size=count) * rng.choice([0, 1, 1e6, 1e300])).round(rng.choice([0, 3]))
    values[rng.random(count) < rng.choice([0, 0.1])] = rng.choice([np.nan, np.inf, 0.0005])
    values += rng.choice([0.0, -0.0])  # the first makes every zero positive
    rows = pl.DataFrame(
        {
            "meter": rng.integers(0, rng.integers(1, meters + 1), count, np.uint32),
            "kind": integers(np.uint16),
            "wall": integers(np.int64),
            "slot": integers(np.int16),
            "value": values,
            "estimated": rng.random(count) < rng.choice([0, 0.5, 1]),
            "offset": integers(np.int32),
        }
    )
    nulls = pl.Series(rng.random(count) < rng.choice([0, 0.5, 1]))
    return (
        rows.drop("offset") if nulls.all() else rows.with_columns(rows["offset"].set(nulls, None))
    )


@pytest.mark.parametrize("seed", range(30))
def test_values_come_back_by_meter_id_in_the_order_added(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    for name in ("CHUNK_VALUES", "WHOLE_BLOCK_VALUES", "IN_MEMORY_VALUES"):
        monkeypatch.setattr(spill, name, int(rng.choice([1, 50, 700, 10**6])))
    held, names = spill.Spill(tmp_path), [f"m{n}" for n in rng.permutation(rng.integers(1, 200))]
    held.meters.codes(names)
    batches = [random_batch(rng, len(names)) for _ in range(rng.integers(1, 8))]
    for batch in batches:
        held.add(batch)

    chunks, added = list(held.chunks()), pl.concat(batches, how="diagonal")
    expected = added[np.argsort(np.array(names)[added["meter"]], kind="stable")]
    found = pl.concat(chunks, how="diagonal")
    assert_frame_equal(found, expected, check_column_order=False, check_exact=True)
    assert (np.signbit(found["value"].to_numpy()) == np.signbit(expected["value"].to_numpy())).all()
    assert sum(chunk["meter"].n_unique() for chunk in chunks) == added["meter"].n_unique()


@pytest.mark.parametrize("seed", range(10))
def test_remembered_conversions_are_those_of_each_cell(seed):
    rng, conversions = np.random.default_rng(seed), Conversions()
    words = pl.Series("cell", [None, "", *(f"a rather long id {n}" for n in range(600))])

    def convert(cells):
        return cells.select(pl.col("cell").str.to_uppercase())

    for _ in range(8):
        picks = rng.integers(0, rng.integers(1, len(words)), rng.integers(1, 3000))
        cells = words[np.sort(picks) if rng.random() < 0.5 else picks].to_frame()
        assert_frame_equal(conversions.of(cells, convert), convert(cells.fill_null("")))
