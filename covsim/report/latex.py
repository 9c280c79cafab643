"""Tables as LaTeX that fits a page with margins of 1 in, and needs booktabs alone.

A table that is too wide is set smaller and has its text wrapped. If that is not enough, its outer labels become
headings between the rows, and it is cut into parts that repeat the other labels. One that is too long is cut too, so
that the page can break between its parts.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import numpy as np

from covsim.report.blocks import Table
from covsim.report.formats import one_line

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, a bracket or star would be read as its option
    "*": "{*}",
}
# Sizes are in points. A4 has the narrower text, and a letter page the shorter.
WIDTH = 450
USUAL_EM, USUAL_GAP, USUAL_LINES = 12, 12, 36  # in the largest of the standard classes
SMALL_EM, SMALL_GAP, SMALL_LINES = 8.5, 7, 56  # the 8 pt face is wider than its size
SMALL = r"\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{3.5pt}"
_EMS = {
    "il.,:;'!|[]": 0.29,
    " fjtrsI()-": 0.4,
    'aceogz0123456789/*$?"': 0.505,
    "bdhknpquvxy_": 0.56,
    "mMW%#&@": 1.03,
}
_EM_OF = {character: ems for characters, ems in _EMS.items() for character in characters}
Lines = list[str]  # of one cell


# pdflatex knows these only as mathematics. An omicron has no name there.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - "
    "pi rho varsigma sigma tau upsilon phi chi psi omega"
)
_MATH = {chr(0x3B1 + at): name for at, name in enumerate(_GREEK.split()) if name != "-"}
_MATH |= {
    letter.upper(): name.title()
    for letter, name in _MATH.items()
    if name[:2] in ("ga", "de", "th", "la", "xi", "pi", "si", "ph", "ps", "om")
}
_MATH |= {"\u2264": "le", "\u2265": "ge", "\u2260": "ne", "\u2248": "approx", "\u221e": "infty", "\u221a": "surd"}
_TRANSLATION = str.maketrans(_LATEX | {"\u2212": "$-$"} | {sign: f"$\\{name}$" for sign, name in _MATH.items()})


def escaped(text: str) -> str:
    """So that it stays text."""
    plain = one_line(text).translate(_TRANSLATION)
    return (f"$-${plain[1:]}" if plain[:1] == "-" and plain[1:2].isdigit() else plain).replace("--", "-{}-")


@cache
def _ems(text: str) -> float:
    """At least its width in Computer Modern."""
    minus = 0.35 if text[:1] == "-" else 0
    return minus + sum(_EM_OF.get(character, 0.8 if character.isascii() else 1) for character in text)


def _wrapped(text: str, ems: float) -> Lines:
    """At spaces and before brackets, or within a word that is too long by itself."""
    if _ems(text) <= ems:
        return [text]
    lines = [""]
    for word in re.findall(r"\(?[^ (]* ?", text):
        for part in [word] if _ems(word.rstrip()) <= ems else word:
            if lines[-1] and _ems((lines[-1] + part).rstrip()) > ems:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]


class _Column:
    """Its texts, and the width to which they are wrapped."""

    def __init__(self, heading: str, cells: Sequence[str], is_numeric: bool) -> None:
        self.texts = [one_line(text) for text in (heading, *cells)]
        self.is_numeric = is_numeric
        self.widest = max(map(_ems, self.texts))
        self.of_cells = max(map(_ems, self.texts[1:]), default=0)
        self.ems = self.widest

    def narrow_to(self, ems: float) -> None:
        """A number is never wrapped, and a heading only between its words if they are short."""
        words = min(max(map(_ems, self.texts[0].split()), default=0), 10)
        self.ems = max(words, self.of_cells if self.is_numeric else min(self.of_cells, ems))

    def cell(self, at: int) -> Lines:
        return _wrapped(self.texts[at], self.ems)


def _width(columns: Sequence[_Column], em: float = SMALL_EM, gap: float = SMALL_GAP) -> float:
    return sum(column.ems * em + gap for column in columns)


def _narrowed(columns: list[_Column]) -> bool:
    """No more than need be; and whether they then fit."""
    for ems in (np.inf, 45, 35, 28, 22, 17, 13):
        for column in columns:
            column.narrow_to(ems)
        if _width(columns) <= WIDTH:
            return True
    return False


def _side_by_side(columns: list[_Column], labels: int) -> tuple[list[_Column], list[list[_Column]]]:
    """For the small face: the labels that become headings, and the parts, each of which fits."""
    if _width(columns) <= WIDTH:
        return [], [columns]
    outer = 0
    while not _narrowed(columns[outer:]) and outer < labels - 1:
        headings = groupby(zip(*(column.texts[1:] for column in columns[: outer + 1]), strict=True))
        if 2 * len(list(headings)) > len(columns[0].texts) and _width(columns[outer:labels]) < WIDTH / 2:
            break  # nearly every row would get a heading of its own
        outer += 1
    keys, others = columns[outer:labels], columns[labels:]
    count = next(
        count
        for count in range(1, len(others) + 2)
        if all(_width([*keys, *part]) <= WIDTH for part in _cut(others, count))
    )
    return columns[:outer], [[*keys, *part] for part in _cut(others, count)]


def _cut(columns: list[_Column], count: int) -> list[list[_Column]]:
    """Into so many parts of about as many columns."""
    return [[columns[at] for at in places] for places in np.array_split(np.arange(len(columns)), count)]


def _row(columns: Sequence[_Column], at: int) -> tuple[str, int]:
    """With its height in lines. The headings are at 0."""
    cells, height = [], 1
    for column in columns:
        lines = [escaped(line) for line in column.cell(at)]
        start = rf"\begin{{tabular}}[{'t' if at else 'b'}]{{@{{}}{'r' if column.is_numeric else 'l'}@{{}}}}"
        cells.append(start + r"\\".join(lines) + r"\end{tabular}" if len(lines) > 1 else lines[0])
        height = max(height, len(lines))
    return " & ".join(cells) + r" \\", height


def _heading(outer: Sequence[_Column], at: int, span: int) -> list[str]:
    """The rows that stand for those labels."""
    named = (f"{one.texts[0]}={one.texts[at]}" if one.is_numeric else one.texts[at] for one in outer if one.texts[at])
    lines = _wrapped(", ".join(named), 0.85 * WIDTH / SMALL_EM) if outer else []
    return [rf"\multicolumn{{{span}}}{{l}}{{\textit{{{escaped(line)}}}}} \\" for line in lines]


def _tabulars(columns: Sequence[_Column], most_lines: int, outer: Sequence[_Column] = ()) -> Iterator[str]:
    head, of_head = _row(columns, 0)
    parts: list[list[str]] = [[]]
    used, last = of_head, list[str]()
    for at in range(1, len(columns[0].texts)):
        (row, height), heading = _row(columns, at), _heading(outer, at, len(columns))
        if used + height + len(heading) > most_lines and parts[-1]:
            parts.append([])
            used, last = of_head, []
        new = heading if heading != last else []
        parts[-1] += [*new, row]
        used, last = used + height + len(new), heading
    alignment = "".join("r" if column.is_numeric else "l" for column in columns)
    for rows in parts:
        top = [rf"\noindent\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"]
        yield "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}"])


def as_latex(table: Table) -> str:
    """Its caption comes as a comment, for a float of the author's own."""
    columns = [_Column(name, cells, name in table.numeric) for name, cells in table.columns.items()]
    if _width(columns, USUAL_EM, USUAL_GAP) <= WIDTH and len(columns[0].texts) <= USUAL_LINES:
        return f"% {one_line(table.caption)}\n{next(_tabulars(columns, USUAL_LINES))}\n"
    outer, sides = _side_by_side(columns, table.labels)
    parts = [one for some in sides for one in _tabulars(some, SMALL_LINES, outer)]
    comments = [f"% {one_line(table.caption)}"]
    if len(parts) > 1:
        comments.append(f"% It has {len(parts)} parts, between which a page may break; so input it outside any float.")
    return "\n".join([*comments, rf"\begingroup{SMALL}", "\n\\par\\bigskip\n".join(parts), r"\par\endgroup", ""])
