"""Where the numbers are in a text file, judged from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)|true|false", re.I)
_SPOILT = re.compile(r"n/?a|null|none|#[a-z/0]+[!?]?|[-?.]|\W{0,2}[\d.,]+\s?[%€$£*]", re.I)
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}\b.*|\d\d?:\d\d.*")
COUNTER = re.compile(
    r"(round|t|time|timestamp|step|index|idx|id|row|n|no\.?|#|date|day|week|month|year|period"
    r"|trial|iteration)s?",
    re.I,
)


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    number: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    decimal: str
    flags: bool
    """Whether cells say True and False."""
    first_line: int
    width: int
    names: list[str] | None
    kept: list[int]
    blank: list[int]
    """Columns that must stay empty."""
    labels: list[int]
    left_out: list[str]


def split(text: str, separator: str) -> list[str]:
    text = " ".join(text.split()) if separator == " " else text
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_value(cell: str) -> bool:
    """A number, or what stands in a number's place: such a row is never taken for a header."""
    return is_number(cell) or bool(_SPOILT.fullmatch(cell))


def find_layout(
    lines: list[Line],
    header: bool | None,
    index: bool | None,
    columns: Sequence[str | int] | None,
    separator: str | None,
    decimal: str | None,
    thousands_possible: bool,
) -> Layout:
    """Raises `ValueError` where the lines could be read in two ways."""
    plain = [line for line in lines if not is_comment(line.text)]
    if not plain:
        raise ValueError("it holds no numbers")
    separator = separator or _separator(plain)
    rows = [Row(number, split(text, separator)) for number, text in plain]
    above, body = _divide(rows)
    width = len(body[0].cells) if len(body) == 1 else _usual_width(body)
    comments = [line for line in lines if is_comment(line.text) and line.number < body[0].number]
    if comments and not above:  # numpy.savetxt writes its header as a comment
        words = split(comments[-1].text.lstrip("# "), separator)
        above = [Row(comments.pop().number, words)] if len(words) == width else []

    head = _header(above, body, width, header)
    body = [row for row in body if row is not head]
    if not body:
        raise ValueError("it holds no numbers below its header")
    names = (head.cells + [""] * width)[:width] if head else None
    cells = [[row.cells[i] for row in body if len(row.cells) == width] for i in range(width)]
    blank = [i for i in range(width) if not any(cells[i]) and not (names and names[i])]
    filled = [i for i in range(width) if i not in blank]
    if columns is None:
        labels = _label_columns(filled, cells, names, index)
        kept = [i for i in filled if i not in labels]
    else:
        kept = _chosen(columns, names, width)
        labels = [i for i in filled[:1] if i not in kept]
    if not kept:
        raise ValueError("it holds no column of numbers")

    titles = sorted([x.number for x in comments] + [x.number for x in above if x is not head])
    left_out = [f"line {number}, a title" for number in titles]
    left_out += [f"{column_name(i, names)}, which labels the rows" for i in labels if not columns]
    numbers = [cell for i in kept for cell in cells[i] if is_number(cell)]
    decimal = decimal or _decimal(numbers, separator, thousands_possible)
    flags = any(cell.lower() in ("true", "false") for cell in numbers)
    first = body[0].number
    return Layout(separator, decimal, flags, first, width, names, kept, blank, labels, left_out)


def is_comment(text: str) -> bool:
    """`#N/A` is a missing value, and `#,a,b` a header."""
    return text.startswith("#") and not re.match(r"#([A-Z/0]+[!?]?)?([,;\t]|$)", text)


def column_name(column: int, names: list[str] | None) -> str:
    return f"column {column}" + (f" ({names[column]!r})" if names and names[column] else "")


def _separator(lines: list[Line]) -> str:
    """The one that cuts the later lines into the greatest share of numbers."""
    later = [line.text.strip(" ") for line in lines[len(lines) // 2 :]][:20]

    def share_of_numbers(separator: str) -> float:
        cells = [cell for text in later for cell in split(text, separator) if cell]
        return sum(map(_is_value, cells)) / max(len(cells), 1)

    present = [mark for mark in "\t;,| " if any(len(split(text, mark)) > 1 for text in later)]
    return max(present, key=share_of_numbers, default=",")


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _divide(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of text at the top, and the rest."""
    with_values = [row for row in rows if any(map(_is_value, row.cells))]
    if not with_values:
        raise ValueError("it holds no numbers; if its cells are not cut right, pass separator=")
    width = _usual_width(with_values[len(with_values) // 2 :])
    for position, row in enumerate(rows):
        values, words = sum(map(_is_value, row.cells)), sum(map(bool, row.cells))
        below = rows[position + 1].cells if position + 1 < len(rows) else []
        above_header = below and not any(map(_is_value, below))
        if values and (values == words or (len(row.cells) == width and not above_header)):
            return rows[:position], rows[position:]
    return rows[: rows.index(with_values[0])], rows[rows.index(with_values[0]) :]


def _header(above: list[Row], body: list[Row], width: int, header: bool | None) -> Row | None:
    if header is False:
        return None
    if above:
        last = above[-1]
        if width > 1 and last.cells[0] and not any(last.cells[1:]):  # a title
            return body[0] if header else _header([], body, width, header)
        if len(last.cells) < width and any(any(row.cells[len(last.cells) :]) for row in body):
            raise ValueError(
                f"line {last.number} names {len(last.cells)} columns, but the rows below have "
                f"{width}. Add the missing names, or pass header=False to pass over the line"
            )
        if any(last.cells[width:]):
            raise ValueError(
                f"line {body[0].number} has {width} cells, but the header on line {last.number} "
                f"has {len(last.cells)}; if that line is a title, pass header=False"
            )
        return last
    first = body[0]
    label, last_label = first.cells[0], body[-1].cells[0]
    over_dates = _DATE.fullmatch(last_label) and not (_DATE.fullmatch(label) or _is_value(label))
    if header or over_dates or (COUNTER.fullmatch(label) and len(body) > 1):
        return first
    numbers = [cell for cell in first.cells if is_number(cell)]
    if _counts(numbers, starts=(0,) if len(numbers) == 1 else (0, 1)):
        if not first.cells[0] and body[-1].cells[0]:  # pandas leaves its index unnamed
            return first
        raise ValueError(
            f"line {first.number} ({', '.join(numbers[:4])}) could be names or the first round: "
            "pass header=True or header=False"
        )
    return None


def _counts(cells: list[str], starts: tuple[int, ...] = (0, 1)) -> bool:
    return bool(cells) and any(
        cells == [str(start + i) for i in range(len(cells))] for start in starts
    )


def _label_columns(
    filled: list[int], cells: list[list[str]], names: list[str] | None, index: bool | None
) -> list[int]:
    """Dates anywhere, and the columns of text or counters that the rows start with."""
    if index is False:
        return []
    labels = filled[:1] if index else []
    for i in filled[len(labels) :]:
        column, name = cells[i], names[i] if names else None
        whole = [int(cell) for cell in column if cell.isdecimal()]
        counted = sum(map(is_number, column)) == len(whole) >= max(len(column) - 1, 1)
        rising = counted and whole == sorted(set(whole))
        unnamed = name is not None and (not name or name.startswith("Unnamed: "))
        is_text = any(column) and not any(map(_is_value, column))
        if unnamed or is_text or (rising and COUNTER.fullmatch(name or "")):
            labels.append(i)
        elif index is None and _looks_like_index(column, cells):
            raise ValueError(
                f"{column_name(i, names)} counts {', '.join(column[:3])}, so it could be an "
                "index or an arm: pass index=True or index=False"
            )
        else:
            break
    dates = [i for i in filled if cells[i] and all(map(_DATE.fullmatch, cells[i]))]
    return sorted({*labels, *dates})


def _looks_like_index(column: list[str], cells: list[list[str]]) -> bool:
    if len(cells) == 1 or len(column) < 2 or not _counts(column):
        return False
    # In a table of whole numbers, two rows that start with 0 and 1 are no sign of anything.
    numbers = [cell for other in cells for cell in other if is_number(cell)]
    return len(column) > 2 or not all(map(str.isdecimal, numbers))


def _chosen(columns: Sequence[str | int], names: list[str] | None, width: int) -> list[int]:
    chosen = []
    for column in [columns] if isinstance(columns, str | int) else columns:
        if isinstance(column, str) and names and names.count(column) == 1:
            chosen.append(names.index(column))
        elif not isinstance(column, str) and column in range(width):
            chosen.append(int(column))
        else:
            known = f"one of the names {names} or " if names else ""
            raise ValueError(f"columns must each be {known}from 0 to {width - 1}, got {column!r}")
    return chosen


def _decimal(numbers: list[str], separator: str, thousands_possible: bool) -> str:
    marked = [cell for cell in numbers if re.search("[.,]", cell)]
    comma = any("," in cell for cell in marked)
    grouped = [cell for cell in marked if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell)]
    both = comma and any("." in cell for cell in marked)
    doubtful = grouped and (comma or separator == ";") and (both or grouped == marked)
    if thousands_possible and doubtful:
        raise ValueError(
            f"{grouped[0]} could have a decimal mark or a thousands mark: pass decimal= for the "
            "first, or save the file without thousands marks"
        )
    # Reading commas as decimal marks leaves points as they are, so it is safe where the first
    # rows hold whole numbers only.
    return "," if comma or (separator != "," and not marked) else "."
