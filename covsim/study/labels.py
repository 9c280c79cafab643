"""The labels that place a cell in its study."""

from collections.abc import Mapping
from typing import NamedTuple

lazy from covsim.contracts import Side

# A row of the summary is a cell's labels and one of its terms.
ROW = ("scenario", "population", "statistic", "term", "n", "scheme", "B", "method", "level")
PROCEDURE = ("method", "scheme", "B")  # what is compared
QUESTION = ("side", "null_value")  # the summary has these only in a study that sets them
SETTING = (*(name for name in ROW if name not in PROCEDURE), *QUESTION)  # what it is compared within
AT_TRUTH = "truth"  # as a null value: that of each term and experiment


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
    side: Side = "two"
    null_value: float | str | None = None

    def pick(self, *names: str) -> dict[str, object]:
        """Those labels, by name."""
        return {name: getattr(self, name) for name in names}

    @property
    def setting(self) -> tuple[object, ...]:
        """Equal for the cells that see the same samples and aim at the same truth, with the same question."""
        return (self.scenario, self.population, self.statistic, self.n, self.level, self.side, self.null_value)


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
        if name == "side":
            words += [f"{text} limit"] if text in ("lower", "upper") else []
        elif text not in ("", "value", "unknown"):
            needs_name = name in ("n", "B") or name not in ROW
            words.append(f"{name}={text}" if needs_name else text)
    return ", ".join(words)
