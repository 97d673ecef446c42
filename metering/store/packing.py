"""Records and values as few bytes, from which they come back exactly.

A part is a count and then columns of 64-bit words. A column keeps, plane by plane, only those of
its eight bytes that vary; zstd does the rest. A value is two columns: a whole number of the part's
last decimal place, and what that misses of the value's bits, which is nearly always nothing.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import zstandard
from numba import njit

from metering.store.runs import RUN, Runs

_LEVEL = 1
_MOST_DECIMALS, _SAMPLES = 7, 48
_RUN_WORDS = RUN.itemsize // 8
_COUNT, _FIRST = _RUN_WORDS - 2, _RUN_WORDS - 1  # `first` follows from the counts
_HEAD = 9  # bytes: which planes vary, and the bytes that do not


def pack_records(records: np.ndarray, bounds: np.ndarray) -> list[bytes]:
    """Part i holds rows bounds[i] to bounds[i + 1]. A record must be whole words of eight bytes."""
    words = records.view("<u8").reshape(-1, records.itemsize // 8)
    return _compress(*_pack(words, words.shape[1], bounds, np.zeros(0), False))


def unpack_records(parts: Sequence[bytes], dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The records of all the parts, and how many each part has."""
    data, edges, counts = _decompress(parts)
    words = np.empty((counts.sum(), dtype.itemsize // 8), "<u8")
    _unpack_words(data, edges, counts, words, words.shape[1])
    return words.view(dtype)[:, 0], counts


def pack_runs(runs: Runs, bounds: np.ndarray) -> list[bytes]:
    """As `pack_records`, for compact runs and their values."""
    return _compress(*_pack(runs.words, _FIRST, bounds, runs.kwh, True))


def unpack_runs(parts: Sequence[bytes]) -> tuple[Runs, np.ndarray]:
    """The runs of all the parts, and how many each part has."""
    data, edges, counts = _decompress(parts)
    words = np.empty((counts.sum(), _RUN_WORDS), "<u8")
    _unpack_words(data, edges, counts, words, _FIRST)
    table = words.view(RUN)[:, 0]
    firsts = np.r_[0, table["count"].cumsum()]
    table["first"] = firsts[:-1]
    kwh = np.empty(firsts[-1])
    _unpack_values(data, edges, firsts[np.r_[0, counts.cumsum()]], kwh)
    return Runs(table, kwh), counts


def _compress(data: np.ndarray, edges: np.ndarray) -> list[bytes]:
    compress, view = zstandard.ZstdCompressor(_LEVEL).compress, data.data
    return [compress(view[low:high]) for low, high in pairwise(edges.tolist())]


def _decompress(parts: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the parts' bytes, where each part's columns begin, and its number of records."""
    sizes = np.fromiter(map(zstandard.frame_content_size, parts), np.int64, len(parts))
    data, edges = np.empty(0, np.uint8), sizes.cumsum() - sizes
    if parts:  # Arrow takes all the frames in one call, and so leaves other threads the GIL.
        data = np.frombuffer(pa.decompress(b"".join(parts), int(sizes.sum()), "zstd"), np.uint8)
    counts = data[edges[:, None] + np.arange(4)].view("<u4")[:, 0]
    return data, edges + 4, counts.astype(np.int64)


@njit(cache=True, nogil=True)
def _put(column: np.ndarray, data: np.ndarray, at: int) -> int:
    varying = np.uint64(0)
    for word in column:
        varying |= word ^ column[0]
    head, at = at, at + _HEAD
    data[head:at] = 0
    for plane in range(8):
        shift = np.uint64(8 * plane)
        if varying >> shift & np.uint64(255):
            data[head] |= 1 << plane
            out = data[at : at + len(column)]
            for i in range(len(column)):
                out[i] = column[i] >> shift
            at += len(column)
        elif len(column):
            data[head + 1 + plane] = column[0] >> shift
    return at


@njit(cache=True, nogil=True)
def _get(data: np.ndarray, at: int, column: np.ndarray) -> int:
    head, at = at, at + _HEAD
    constant = np.uint64(0)
    for plane in range(8):
        constant |= np.uint64(data[head + 1 + plane]) << np.uint64(8 * plane)
    for i in range(len(column)):
        column[i] = constant
    for plane in range(8):
        if data[head] >> plane & 1:
            shift, stored = np.uint64(8 * plane), data[at : at + len(column)]
            for i in range(len(column)):
                column[i] |= np.uint64(stored[i]) << shift
            at += len(column)
    return at


@njit(cache=True, nogil=True)
def _decimals(kwh: np.ndarray) -> int:
    """The decimal places that a sample of the values needs, of those that need few enough."""
    most = 0
    for i in range(0, len(kwh), len(kwh) // _SAMPLES | 1):
        for places in range(most, _MOST_DECIMALS + 1):
            scaled = kwh[i] * 10.0**places
            if abs(scaled - np.rint(scaled)) < 1e-5:
                most = places
                break
    return most


@njit(cache=True, nogil=True, error_model="numpy")
def _pack(
    words: np.ndarray, columns: int, bounds: np.ndarray, kwh: np.ndarray, with_values: bool
) -> tuple[np.ndarray, np.ndarray]:
    parts = len(bounds) - 1
    room = 8 * (len(words) * columns + 2 * len(kwh)) + parts * (5 + _HEAD * (columns + 2))
    data, edges = np.empty(room, np.uint8), np.zeros(parts + 1, np.int64)
    at = first = 0
    for part in range(parts):
        low, count = bounds[part], bounds[part + 1] - bounds[part]
        for byte in range(4):
            data[at + byte] = count >> 8 * byte
        at += 4
        column, size = np.empty(count, np.uint64), 0
        for word in range(columns):
            for i in range(count):
                column[i] = words[low + i, word]
            at = _put(column, data, at)
        if with_values:
            for i in range(count):
                size += int(np.int64(words[low + i, _COUNT]))
            values, first = kwh[first : first + size], first + size
            data[at] = _decimals(values)
            scale, near = 10.0 ** data[at], np.empty(size)
            column = np.empty(size, np.uint64)
            for i in range(size):
                whole = np.int64(np.rint(values[i] * scale))
                near[i], column[i] = whole / scale, whole << 1 ^ whole >> 63
            at = _put(column, data, at + 1)
            exact, bits = values.view(np.int64), near.view(np.int64)
            for i in range(size):
                missed = exact[i] - bits[i]
                column[i] = missed << 1 ^ missed >> 63
            at = _put(column, data, at)
        edges[part + 1] = at
    return data, edges


@njit(cache=True, nogil=True)
def _unpack_words(
    data: np.ndarray, edges: np.ndarray, counts: np.ndarray, words: np.ndarray, columns: int
) -> None:
    """Fill `words`, and move each of `edges` past its part's records."""
    low = 0
    for part in range(len(edges)):
        column = np.empty(counts[part], np.uint64)
        for word in range(columns):
            edges[part] = _get(data, edges[part], column)
            for i in range(len(column)):
                words[low + i, word] = column[i]
        low += len(column)


@njit(cache=True, nogil=True, error_model="numpy")
def _unpack_values(
    data: np.ndarray, edges: np.ndarray, bounds: np.ndarray, kwh: np.ndarray
) -> None:
    one = np.uint64(1)
    for part in range(len(edges)):
        values, scale = kwh[bounds[part] : bounds[part + 1]], 10.0 ** data[edges[part]]
        column = np.empty(len(values), np.uint64)
        head = data[edges[part] + 1 : edges[part] + 1 + _HEAD]
        if head[0] == 0b11 and not head[1:].any():  # the usual two bytes, in one pass
            at = edges[part] + 1 + _HEAD + 2 * len(values)
            low, high = data[at - 2 * len(values) : at - len(values)], data[at - len(values) : at]
            for i in range(len(values)):
                word = np.int32(low[i]) | np.int32(high[i]) << 8
                values[i] = np.int32(word >> 1 ^ -(word & 1)) / scale
        else:
            at = _get(data, edges[part] + 1, column)
            for i in range(len(values)):
                values[i] = (np.int64(column[i] >> one) ^ -np.int64(column[i] & one)) / scale
        missed = 0
        for byte in range(_HEAD):
            missed |= data[at + byte]
        if missed:
            _get(data, at, column)
            bits = values.view(np.int64)
            for i in range(len(values)):
                bits[i] += np.int64(column[i] >> one) ^ -np.int64(column[i] & one)
