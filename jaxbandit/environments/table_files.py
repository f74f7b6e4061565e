"""A file of numbers to an array, with errors that name the line."""

import csv
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.core.checks import check_choice, check_type, whole
from jaxbandit.environments.table_layout import (
    Layout,
    Line,
    column_name,
    find_layout,
    is_comment,
    is_number,
    split,
)

_SAMPLE = 200  # lines from which the layout is judged
_FOOTER = re.compile(r"(grand )?totals?|sum|mean|average|avg", re.I)


class Sheet(NamedTuple):
    values: np.ndarray
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    lines: Sequence[int] = ()
    left_out: Sequence[str] = ()

    def line_of(self, place: tuple[int, int]) -> str:
        return f", line {self.lines[place[0]]}" if self.lines else ""

    def hint(self, place: tuple[int, int]) -> str:
        """What else a value out of range could mean."""
        if self.lines and place[0] == 0 and self.column_names is None:
            return " If that line holds names, pass header=True."
        if self.lines and place[1] == 0 and self.row_names is None:
            return " If that column labels the rows, pass index=True."
        return ""


def read_file(
    path: str | os.PathLike[str],
    header: bool | None,
    index: bool | None,
    columns: Sequence[str | int] | None,
    skip: int,
    separator: str | None,
    decimal: str | None,
    encoding: str,
    *,
    thousands_possible: bool,
) -> Sheet:
    check_type("The table to read", path, str | os.PathLike, "a file's path")
    for name, flag in (("header", header), ("index", index)):
        check_type(name, flag, bool | None, "True, False or None")
    check_choice("decimal", decimal, [None, ".", ","])
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character, got {separator!r}")
    file, skip = Path(path).expanduser(), whole("skip", skip, 0)
    try:
        if file.suffix.lower() == ".npy":
            return _read_npy(file, columns)
        if file.suffix.lower() in (".xls", ".xlsx", ".ods", ".npz", ".parquet", ".gz", ".zip"):
            raise ValueError("only text and .npy files are read; save it as CSV")
        with file.open(encoding=encoding) as text:
            hollow: list[int] = []
            lines = _lines(text, skip, hollow)
            sample = list(itertools.islice(lines, _SAMPLE))
            layout = find_layout(
                sample, header, index, columns, separator, decimal, thousands_possible
            )
            sheet = _read_rows(itertools.chain(sample, lines), layout)
        if inside := [number for number in hollow if sheet.lines[0] < number < sheet.lines[-1]]:
            note = (
                f"{len(inside)} row{'s' * (len(inside) > 1)} of empty cells, from line {inside[0]}"
            )
            return sheet._replace(left_out=[*sheet.left_out, note])
        return sheet
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or pass "
            "its encoding=, such as 'cp1252' or 'utf-16'"
        ) from None
    except (ValueError, LookupError, EOFError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _read_npy(file: Path, columns: Sequence[str | int] | None) -> Sheet:
    values = np.load(file, allow_pickle=False)
    if values.ndim != 2:
        raise ValueError(f"it must hold rounds × arms, but its shape is {values.shape}")
    return Sheet(values if columns is None else values[:, list(columns)])


def _lines(text: Iterable[str], skip: int, hollow: list[int]) -> Iterator[Line]:
    """Adds to `hollow` the lines of separators alone, which is how missing rounds are saved."""
    for number, line in enumerate(text, 1):
        if number > skip and line.strip(' \t,;|"\n\x1a\xa0'):
            yield Line(number, line.rstrip("\n"))
        elif line.strip(" \n"):
            hollow.append(number)


def _read_rows(lines: Iterator[Line], layout: Layout) -> Sheet:
    """`numpy.loadtxt` does the parsing, a line at a time, so the last line read is at fault."""
    numbers: list[int] = []
    labels: list[str] = []
    left_out, current = list(layout.left_out), Line(0, "")

    def texts() -> Iterator[str]:
        nonlocal current
        for current in lines:
            if current.number < layout.first_line:
                continue
            if is_comment(current.text):
                left_out.append(f"line {current.number}, a comment")
            else:
                numbers.append(current.number)
                if len(numbers) == 1 and len(split(current.text, layout.separator)) != layout.width:
                    raise ValueError  # loadtxt would blame the next line
                yield _normalized(current.text, layout)

    def keep_label(cell: str) -> float:
        labels.append(cell.strip())
        return 0

    def must_be_empty(cell: str) -> float:
        return float("not empty" if cell.strip() else 0)

    converters: dict[Any, Callable[[str], float]] = dict.fromkeys(
        set(range(layout.width)) - set(layout.kept), lambda cell: 0
    )
    converters |= dict.fromkeys(layout.blank, must_be_empty)
    converters |= dict.fromkeys(layout.labels[:1], keep_label)
    try:
        values = np.loadtxt(
            texts(),
            delimiter=None if layout.separator == " " else layout.separator,
            comments=None,
            quotechar='"',
            converters=converters,
            ndmin=2,
        )
    except UnicodeError:
        raise
    except ValueError:
        raise ValueError(_fault(current, layout, is_first=len(numbers) == 1)) from None
    if labels and _FOOTER.fullmatch(labels[-1]):
        values = values[:-1]
        left_out.append(f"line {numbers.pop()}, the {labels.pop()!r} row")
    names = [layout.names[i] for i in layout.kept] if layout.names else None
    if layout.kept != list(range(layout.width)):
        values = values[:, layout.kept]
    return Sheet(values, names, labels or None, numbers, left_out)


def _normalized(text: str, layout: Layout) -> str:
    """A line as `numpy.loadtxt` wants it: decimal points, and 0 and 1 for False and True."""
    if layout.decimal == "," and layout.separator == ",":
        text = re.sub(r'"\s*([-+]?\d*),(\d[\deE+-]*)\s*"', r"\1.\2", text)
    elif layout.decimal == ",":
        text = text.replace(",", ".")
    if layout.flags:
        text = re.sub(r"(?i)\b(true|false)\b", lambda word: str(int(len(word[0]) == 4)), text)
    return text


def _fault(line: Line, layout: Layout, *, is_first: bool) -> str:
    cells = split(line.text, layout.separator)
    if len(cells) != layout.width:
        return f"line {line.number} has {len(cells)} cells where the other rows have {layout.width}"
    for i in layout.kept:
        if not is_number(cells[i]) or (layout.decimal == "." and "," in cells[i]):
            problem = f"{cells[i]!r} is not a number" if cells[i] else "the cell is empty"
            advice = "Mend it, or choose the arms with columns="
            if is_number(cells[i]):
                advice = "If the comma is a decimal mark, pass decimal=','"
            elif is_first and layout.names is None:
                advice = "If the line holds names pass header=True, or for a title skip="
            return f"line {line.number}, {column_name(i, layout.names)}: {problem}. {advice}"
    return f"line {line.number} has a cell where the rows above have none, or an unreadable one"
