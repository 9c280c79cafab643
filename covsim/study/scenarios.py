"""A study is the union of its scenarios, so what two of them both ask for is reported once."""

from collections import defaultdict

from covsim.study.study import Series

SETTING = ("population", "statistic", "n", "level")
Cell = tuple[object, ...]


def without_repeats(series: list[Series]) -> list[Series]:
    """Drop a scenario's cells in a setting where another scenario has them all, keeping the most experiments.

    Scenarios that only overlap keep their rows, since methods are compared within a scenario.
    """
    settings: dict[tuple[object, ...], dict[str, dict[Cell, Series]]] = defaultdict(dict)
    for one in series:
        scenarios = settings[tuple(one.labels[name] for name in SETTING)]
        cell: Cell = (one.key, one.labels["scheme"], one.labels["method"], *one.truth)
        scenarios.setdefault(one.labels["scenario"], {})[cell] = one
    kept: set[int] = set()
    for scenarios in settings.values():
        distinct: list[dict[Cell, Series]] = []
        for cells in sorted(scenarios.values(), key=len, reverse=True):
            wider = next((other for other in distinct if cells.keys() <= other.keys()), None)
            if wider is None:
                distinct.append(cells)
                kept.update(map(id, cells.values()))
            else:
                for cell, one in cells.items():
                    wider[cell].experiments = max(wider[cell].experiments, one.experiments)
    return [one for one in series if id(one) in kept]
