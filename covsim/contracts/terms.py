"""How the name of a term places it among the others."""

from collections import defaultdict
from collections.abc import Sequence


def stem_of(term: str) -> str:
    """The name before any bracket: `score` for `score[7]`."""
    return term.partition("[")[0]


def member_of(term: str) -> str:
    """What the brackets hold: `7` for `score[7]`; empty if there are none."""
    return term.partition("[")[2].removesuffix("]")


def family_of(term: str) -> str:
    """`score` for `score[7]`. A coefficient has none, and a contrast such as `arm[T.b]` is a coefficient."""
    return stem_of(term) if term.endswith("]") and "[T." not in term else ""


def families(terms: Sequence[str]) -> dict[str, list[int]]:
    """The places of each family's terms; under "" are those that have no family."""
    places = defaultdict(list)
    for place, term in enumerate(terms):
        places[family_of(term)].append(place)
    return dict(places)
