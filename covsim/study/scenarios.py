"""A study is the union of its scenarios, so what two of them both ask for is reported once."""

from collections import defaultdict
from dataclasses import replace

from covsim.study.cell import PlannedCell

Scenario = dict[tuple[object, ...], PlannedCell]  # its cells in one setting, by what makes two of them the same


def without_repeats(cells: list[PlannedCell]) -> list[PlannedCell]:
    """Drop a scenario's cells in a setting where another scenario has them all, keeping the most experiments.

    Scenarios that only overlap keep their rows, since methods are compared within a scenario.
    """
    settings: dict[tuple[object, ...], dict[str | None, Scenario]] = defaultdict(dict)
    for cell in cells:
        labels = cell.labels
        scenario = settings[labels._replace(scenario=None).setting].setdefault(labels.scenario, {})
        scenario[cell.key, labels.scheme, labels.method, *cell.truth] = cell
    experiments: dict[PlannedCell, int] = {}  # of those that are kept
    for scenarios in settings.values():
        distinct: list[Scenario] = []
        for scenario in sorted(scenarios.values(), key=len, reverse=True):
            wider = next((other for other in distinct if scenario.keys() <= other.keys()), scenario)
            if wider is scenario:
                distinct.append(scenario)
            for name, cell in scenario.items():
                experiments[wider[name]] = max(experiments.get(wider[name], 0), cell.experiments)
    kept = [cell for cell in cells if cell in experiments]
    return [
        cell if cell.experiments == experiments[cell] else replace(cell, experiments=experiments[cell]) for cell in kept
    ]
