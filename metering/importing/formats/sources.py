"""From a path to plain files: unpacks archives within limits, and tells the kinds of file apart."""

import codecs
import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import BufferedReader, RawIOBase
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, Any, BinaryIO, TextIO

import chardet

from metering.importing.formats.options import FormatError, quoted

MIB = 2**20
MAX_FILE_BYTES = 16_384 * MIB
MAX_DOCUMENT_BYTES = 512 * MIB  # of XML, and of a workbook once unpacked
MAX_MEMBERS, MAX_SHEET_CELLS = 10_000, 30_000_000
# Meter data shrinks 5 to 40 times. Small files of zeros shrink more, hence the allowance.
MAX_EXPANSION, EXPANSION_ALLOWANCE = 200, 128 * MIB

_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".xml", ".edi", ".parquet", ".pq"),
    *(".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".gz", ".zip", ".nem12", ".cmep"),
}
_BETWEEN_WORDS = re.compile(rb"(?<!\0)[\t\r\n -?]+(?!\0)")  # and not inside UTF-16
_NOT_DATA = {".pdf", ".doc", ".docx", ".png", ".jpg", ".htm", ".html", ".md", ".xsl", ".xslt"}
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"PAR1": "parquet",
    b"\xd0\xcf\x11\xe0": "workbook",
}


class _Encoded(RawIOBase):
    """A text file as bytes of UTF-8."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer) // 4).encode()  # a character takes up to four
        buffer[: len(data)] = data
        return len(data)


@dataclass
class Source:
    name: str  # as the user knows it
    path: Path
    told_encoding: str = ""

    @property
    def stem(self) -> str:
        """The name of the meter, for a file that names none."""
        name = PurePosixPath(self.name)
        while name.suffix.lower() in _SUFFIXES:
            name = name.with_suffix("")
        return str(name)

    def told(self, encoding: str) -> "Source":
        """The same file in this encoding. What is known of it is kept if that is no change."""
        return self if encoding == self.told_encoding else Source(self.name, self.path, encoding)

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @cached_property
    def kind(self) -> str:
        """gzip, zip, workbook, parquet or text, by content: portals misname their files."""
        with self.path.open("rb") as file:
            head = file.read(4)
        kind = next((k for start, k in _SIGNATURES.items() if head.startswith(start)), "text")
        if kind == "zip":
            with _unpacking(), zipfile.ZipFile(self.path) as archive:
                if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & {*archive.namelist()}:
                    _check_size(sum(m.file_size for m in archive.infolist()), MAX_DOCUMENT_BYTES)
                    _check_sheets(archive)
                    return "workbook"
        return kind

    @cached_property
    def _sample(self) -> bytes:
        """The first block that is not plain ASCII: an accent may be a million lines down."""
        with self.path.open("rb") as file:
            for block in iter(partial(file.read, MIB), b""):
                if b"\0" in block or not block.isascii():
                    return block + file.readline(MIB)
        return b""

    @cached_property
    def encoding(self) -> str:
        if self.told_encoding:
            try:
                "".encode(self.told_encoding)
            except (LookupError, ValueError):
                raise FormatError(f"{quoted(self.told_encoding)} is not a text encoding.") from None
            return self.told_encoding
        # Each word once: digits belong to no language, and would drown out the headings.
        words = b" ".join(dict.fromkeys(_BETWEEN_WORDS.split(self._sample)))
        found = chardet.detect(
            words, max_bytes=MIB, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
        )
        if not found["encoding"]:
            raise FormatError(
                "This is not CSV, xlsx, Parquet, NEM12, MSCONS, CMEP or Green Button XML."
            )
        return found["encoding"]

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self.encoding) as file:
                yield file
        except UnicodeError as error:
            raise FormatError(
                f"The file is cut short, or not all in {self.encoding}. "
                "Save it again as UTF-8, or give --encoding NAME."
            ) from error

    @contextmanager
    def utf8(self) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
        """The text as UTF-8 whose lines end in LF or CRLF, and the share of it read so far."""
        with self.text() as text:
            start = text.buffer.peek(MIB)  # type: ignore[attr-defined]
            as_it_is = codecs.lookup(self.encoding).name in ("ascii", "utf-8") or not self._sample
            lines = as_it_is and start.count(b"\r") <= start.count(b"\r\n") + 1 and b"\n" in start
            file = text.buffer if lines else BufferedReader(_Encoded(text), MIB)
            yield file, lambda: text.buffer.tell() / self.size

    @cached_property
    def opening(self) -> str:
        with self.text() as file:
            return file.read(4 * MIB)


def unpack(source: Source, folder: Path) -> Iterator[Source]:
    """The file itself, or each data file in it. One is on disk in `folder` until the next is."""
    if not source.path.is_file():
        raise FormatError("There is no such file.")
    if source.size > MAX_FILE_BYTES:
        raise FormatError(f"The file is over the limit of {MAX_FILE_BYTES // MIB:,} MiB. Split it.")
    limit = min(MAX_FILE_BYTES, max(EXPANSION_ALLOWANCE, MAX_EXPANSION * source.size))
    written = 0

    def extract(packed: IO[bytes] | gzip.GzipFile, name: str, depth: int) -> Iterator[Source]:
        nonlocal written
        with NamedTemporaryFile(dir=folder) as file:
            with _unpacking():
                while block := packed.read(4 * MIB):
                    written += len(block)
                    _check_size(written, limit)
                    file.write(block)
            file.flush()
            yield from walk(Source(name, Path(file.name), source.told_encoding), depth + 1)

    def walk(source: Source, depth: int) -> Iterator[Source]:
        if not source.size:
            raise FormatError(f"{source.name if depth else 'The file'} is empty.")
        if source.kind not in ("gzip", "zip"):
            yield source
        elif depth == 2:  # NEM12 deliveries are often zips of zips
            raise FormatError("Archives are nested more than two deep.")
        elif source.kind == "gzip":
            with gzip.open(source.path) as unzipped:
                yield from extract(unzipped, source.name, depth)
        else:
            with zipfile.ZipFile(source.path) as archive:
                for member in _data_members(archive, limit):
                    with _unpacking():
                        packed = archive.open(member)
                    with packed:
                        yield from extract(packed, member.filename, depth)

    yield from walk(source, 0)


def _data_members(archive: zipfile.ZipFile, limit: int) -> list[zipfile.ZipInfo]:
    def is_data(path: PurePosixPath) -> bool:
        aside = path.name.lower().startswith((".", "readme", "licen"))
        return not aside and path.suffix.lower() not in _NOT_DATA

    members = [
        m for m in archive.infolist() if not m.is_dir() and is_data(PurePosixPath(m.filename))
    ]
    if not 0 < len(members) <= MAX_MEMBERS:
        raise FormatError(
            f"The archive holds {len(members):,} data files, not 1 to {MAX_MEMBERS:,}."
        )
    if any(member.flag_bits & 1 for member in members):
        raise FormatError("The archive has a password. Unpack it first.")
    _check_size(sum(member.file_size for member in members), limit)
    return sorted(members, key=lambda member: member.filename)


def _check_sheets(workbook: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are filled."""
    for name in workbook.namelist():
        if name.startswith("xl/worksheets/"):
            sheet = workbook.read(name)
            far = {*re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', sheet)}
            if far and (rows := re.findall(rb'<c r="[A-Z]+(\d+)"[^>/]*>', sheet)):
                widths = (sum((c - 64) * 26**i for i, c in enumerate(f[::-1])) for f in far)
                if max(widths) * max(map(int, rows)) > MAX_SHEET_CELLS:
                    raise FormatError(
                        f"A sheet spans over {MAX_SHEET_CELLS:,} cells. Clear any stray cell "
                        "far from the table, or save the sheet as CSV."
                    )


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise FormatError(
            f"The file expands past its limit of {limit // MIB:,} MiB. Unpack or split it first."
        )


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
    ) as error:
        raise FormatError(f"The archive is damaged or cut short ({error}).") from error
