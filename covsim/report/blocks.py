"""What a page is made of. Every text in here is plain; each format escapes it on the way out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Paragraph:
    text: str
    warning: bool = False


@dataclass
class Bullets:
    items: list[str]


@dataclass
class Code:
    text: str


@dataclass
class Table:
    name: str  # of its files; always one of ours, never a label
    caption: str
    columns: dict[str, list[str]]
    numeric: frozenset[str] = frozenset()

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    def head(self, most: int, where: str) -> "Table":
        count = len(next(iter(self.columns.values()), []))
        if count <= most:
            return self
        caption = f"{self.caption} The first {most:,} of {count:,} rows; {where} has all."
        return Table(self.name, caption, {name: cells[:most] for name, cells in self.columns.items()}, self.numeric)


@dataclass
class Picture:
    name: str
    caption: str
    draw: Callable[[], Any]  # returns a Matplotlib Figure


Block = Paragraph | Bullets | Code | Table | Picture


@dataclass
class Page:
    title: str
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def every(self, kind: type) -> list[Any]:
        return [block for blocks in self.sections.values() for block in blocks if isinstance(block, kind)]
