"""What a page is made of. Every text in here is plain; each format escapes it on the way out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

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
    """Columns of text, of which the `numeric` ones are set to the right. The first few are the rows' `labels`."""

    name: str  # of its files; always one of ours, never a label
    caption: str
    columns: dict[str, list[str]]
    numeric: frozenset[str] = frozenset()
    labels: int = 1

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The cells, row by row."""
        return list(zip(*self.columns.values(), strict=True))

    @property
    def length(self) -> int:
        """Its number of rows."""
        return len(next(iter(self.columns.values()), []))

    @property
    def least_ems(self) -> int:
        """Roughly its width where text wraps at every space, from which a printed page chooses its size of type."""
        longest = (
            max((len(word) for text in {name, *cells} for word in text.split()), default=0)
            for name, cells in self.columns.items()
        )
        return round(sum(0.62 * min(length, 16) + 0.7 for length in longest))

    def head(self, most: int, where: str) -> Table:
        """With at most so many rows, and a caption that says `where` the others are."""
        if self.length <= most:
            return self
        caption = f"{self.caption} The first {most:,} of {self.length:,} rows; {where} has all."
        return replace(self, caption=caption, columns={name: cells[:most] for name, cells in self.columns.items()})


@dataclass
class Picture:
    """A figure that is drawn only when it is needed."""

    name: str
    caption: str
    draw: Drawing


@dataclass
class Passage:
    """Text for a paper, which can be had as a file of that `name`."""

    name: str
    text: str


Block = Passage | Paragraph | Bullets | Code | Table | Picture


@dataclass
class Page:
    """Blocks under headings."""

    title: str
    sections: dict[str, list[Block]] = field(default_factory=dict)
    is_led_by_figure: bool = False  # the first section's first figure then stands beside the text before it

    def every[B](self, kind: type[B]) -> list[B]:
        """Its blocks of one kind."""
        return [block for blocks in self.sections.values() for block in blocks if isinstance(block, kind)]
