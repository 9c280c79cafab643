"""The labels that place a cell in its study."""

from collections.abc import Mapping
from typing import NamedTuple

# A row of the summary is a cell's labels and one of its terms.
ROW = ("scenario", "population", "statistic", "term", "n", "scheme", "B", "method", "level")
PROCEDURE = ("method", "scheme", "B")  # what is compared
SETTING = tuple(name for name in ROW if name not in PROCEDURE)  # what it is compared within


class Labels(NamedTuple):
    """`scheme` and `B` are None for a method without them, and `n` for limits of which it is not known."""

    scenario: str | None
    population: str
    statistic: str
    n: int | None
    scheme: str | None
    B: int | None
    method: str
    level: float

    def pick(self, *names: str) -> dict[str, object]:
        """Those labels, by name."""
        return {name: getattr(self, name) for name in names}

    @property
    def setting(self) -> tuple[object, ...]:
        """Equal for the cells that see the same samples and aim at the same truth, at the same level."""
        return (self.scenario, self.population, self.statistic, self.n, self.level)


def shown(name: str, value: object) -> str:
    """One label as text; empty if there is none."""
    if str(value) in ("None", "nan", "<NA>") and not isinstance(value, str):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{100 * value:.10g}%" if name == "level" else f"{value:.10g}"


def phrase(labels: Mapping[str, object]) -> str:
    """Labels in a row of words, as in "lognormal, mean, n=25, 95%"."""
    words = []
    for name, value in labels.items():
        text = shown(name, value)
        if text and text != "value":
            needs_name = name in ("n", "B") or name not in ROW
            words.append(f"{name}={text}" if needs_name else text)
    return ", ".join(words)
