"""What the commands that read meter-data files share: options, progress and the printed receipt."""

import json
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from django.core.management import CommandError

from dashboard.management.base import StreamCommand
from metering.importing.formats.layout import MAX_LAYOUT_CHARACTERS, Layout
from metering.importing.formats.options import SETTINGS, FormatError, Options, Setting
from metering.importing.receipt import Receipt

LOG_SECONDS = 15


def positive(text: str) -> float:
    if not 0 < (number := float(text)) < float("inf"):
        raise ValueError(text)
    return number


def _flag(parser: Any, name: str, setting: Setting) -> None:
    """Add an option to the parser, or to one of its groups."""
    default = getattr(Options(), name)
    if "{}" in setting.flag:
        group = parser.add_mutually_exclusive_group()
        for value, words in setting.choices.items():
            flag = setting.spelled(value)
            group.add_argument(flag, dest=name, action="store_const", const=value, help=words)
        return

    def number(text: str) -> int:
        low, high = setting.limits or (0, 0)
        if not low <= int(text) <= high:
            raise ValueError(text)
        return int(text)

    spelled = {choice.lower(): choice for choice in setting.choices}
    kind: dict[str, Any] = {"metavar": setting.metavar}
    if isinstance(default, bool):
        kind = {"action": "store_true"}
    elif isinstance(default, tuple):
        kind["action"] = "append"
    elif setting.limits:
        kind["type"] = number
    elif spelled:
        kind = {"type": lambda text: spelled.get(text.lower(), text), "choices": setting.choices}
    parser.add_argument(setting.flag, dest=name, help=setting.label, **kind)


def read_layout(path: Path) -> Layout:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return Layout.from_text(file.read(MAX_LAYOUT_CHARACTERS + 1))
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
    except FormatError as error:
        raise CommandError(f"{path}: {error}") from None


class FileCommand(StreamCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--json", action="store_true", help="print the receipt as JSON")
        parser.add_argument(
            "--rejected", type=Path, metavar="FILE", help="write every rejected line here, as CSV"
        )
        group = parser.add_argument_group("what a file may leave open")
        for name, setting in SETTINGS.items():
            _flag(group, name, setting)

    def file_options(self, given: dict[str, Any]) -> Options:
        options = Options.of(given)
        if options.layout and (path := Path(options.layout)).is_file():
            return replace(options, layouts=(read_layout(path),))
        return options

    @contextmanager
    def reading(
        self, given: dict[str, Any], inputs: list[Path]
    ) -> Iterator[tuple[TextIO | None, Callable[[str, float], None]]]:
        """The file for rejected lines, and a progress bar. A file's fault becomes one line."""
        with ExitStack() as stack:
            rejects = None
            if path := given["rejected"]:
                if path.resolve() in (file.resolve() for file in inputs):
                    raise CommandError(f"--rejected would overwrite {path}, which is being read.")
                try:
                    rejects = stack.enter_context(path.open("w", newline="", encoding="utf-8-sig"))
                except OSError as error:
                    raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
            try:
                yield rejects, stack.enter_context(progress_bar())
            except FormatError as error:
                raise CommandError(str(error)) from None

    def show(self, receipt: Receipt, outcome: str, given: dict[str, Any], **more: int) -> None:
        """Print the receipt, and fail if it has no readings."""
        if given["json"]:
            hidden = ("id", "new", "corrected", "withheld", "effect", "dry_run") if more else ()
            shown = {key: value for key, value in receipt.as_json().items() if key not in hidden}
            self.stdout.write(json.dumps(shown | more))
        else:
            lines = [*receipt.interpretation, "", outcome]
            lines += [receipt.totals()] if receipt.usable else []
            if receipt.effect:
                lines.append(f"Change in the stream: {receipt.change}")
            if receipt.id:
                lines.append(f"To take it back: gridclust undo {self.stream} {receipt.id}")
            lines += [f"Warning: {warning}" for warning in receipt.warnings]
            lines += [_rejected(**line) for line in receipt.rejected_lines]
            if receipt.rejected > sum(line["values"] for line in receipt.rejected_lines):
                lines.append(f"All rejected lines: {given['rejected'] or 'give --rejected FILE'}")
            self.stdout.write("\n".join(lines))
        if receipt.failed:
            first = receipt.rejected_lines[:1]
            why = _rejected(**first[0]) if first else "Every value is blank"
            raise CommandError(f"No reading could be used. {why}.")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar in a terminal. A log gets a line now and then, so none for a short import."""
    from tqdm import tqdm

    logged = time.monotonic()

    def report(doing: str, done: float) -> None:
        nonlocal logged
        if not bar.disable:
            bar.set_description_str(doing, refresh=False)
            bar.update(max(0, done - bar.n))
        elif time.monotonic() > logged + LOG_SECONDS:
            logged = time.monotonic()
            print(f"{doing}: {done:.0%}", file=sys.stderr)

    layout = "{desc} {percentage:3.0f}% {bar:30} {elapsed}<{remaining}"
    with tqdm(total=1, bar_format=layout, disable=None, miniters=0, leave=False) as bar:
        yield report


def _rejected(file: str, line: int, values: int, reason: str) -> str:
    return f"Rejected: {file}, line {line}{f' ({values} values)' if values > 1 else ''}: {reason}"
