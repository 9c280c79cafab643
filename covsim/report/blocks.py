"""What a page is made of. Every text in here is plain; each format escapes it on the way out."""

from collections.abc import Callable
from dataclasses import dataclass, field

lazy from matplotlib.figure import Figure

type Drawing = Callable[[], Figure]  # as an alias, it does not make the dataclass import Matplotlib


@dataclass
class Paragraph:
    """Running text; a `warning` stands out."""

    text: str
    warning: bool = False


@dataclass
class Bullets:
    """A list."""

    items: list[str]


@dataclass
class Code:
    """Text that keeps its lines and spaces."""

    text: str


@dataclass
class Table:
    """Columns of text, of which the `numeric` ones are set to the right."""

    name: str  # of its files; always one of ours, never a label
    caption: str
    columns: dict[str, list[str]]
    numeric: frozenset[str] = frozenset()

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The cells, row by row."""
        return list(zip(*self.columns.values(), strict=True))

    def head(self, most: int, where: str) -> Table:
        """With at most so many rows, and a caption that says `where` the others are."""
        count = len(next(iter(self.columns.values()), []))
        if count <= most:
            return self
        caption = f"{self.caption} The first {most:,} of {count:,} rows; {where} has all."
        return Table(self.name, caption, {name: cells[:most] for name, cells in self.columns.items()}, self.numeric)


@dataclass
class Picture:
    """A figure that is drawn only when it is needed."""

    name: str
    caption: str
    draw: Drawing


Block = Paragraph | Bullets | Code | Table | Picture


@dataclass
class Page:
    """Blocks under headings."""

    title: str
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def every[B](self, kind: type[B]) -> list[B]:
        """Its blocks of one kind."""
        return [block for blocks in self.sections.values() for block in blocks if isinstance(block, kind)]
