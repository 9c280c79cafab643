"""How often a study will call each of the user's statistics on a resample, which decides whether it is compiled."""

from collections.abc import Iterator

from covsim.compiling.workload import Calls
from covsim.statistics.compiled import Compiled
from covsim.statistics.function import Function
from covsim.study.cell import PlannedCell
from covsim.study.study import Study
from covsim.wording import shortened


def resampled_functions(study: Study) -> Iterator[tuple[PlannedCell, Function]]:
    """Each cell that calls one on resamples, with that statistic."""
    for cell in study.cells:
        if isinstance(cell.statistic, Function) and cell.method.uses_replicates:
            yield cell, cell.statistic


def _why_none(study: Study) -> str:
    if not study.settings.compile:
        return "compile=false"
    return "timeout= cannot stop compiled code" if study.settings.timeout else ""


def calls_of(study: Study, experiments: int | None = None) -> Calls:
    """With a jackknife, but without inner resamples: the time that those are seen to take speaks for itself."""
    if _why_none(study):
        return {}
    most: dict[tuple[str, int, str, int], int] = {}
    for cell, statistic in resampled_functions(study):
        shared = (statistic.title, id(statistic), cell.source.stream, id(cell.scheme))
        count = (experiments or cell.experiments) * ((cell.labels.B or 0) + cell.rows)
        most[shared] = max(most.get(shared, 0), count)
    # One that no cell resamples may yet be, as by an audit's reference.
    calls = {cell.statistic.title: 0 for cell in study.cells if isinstance(cell.statistic, Function)}
    for (title, *_), count in most.items():
        calls[title] += count
    return calls


def paths_of(study: Study) -> list[str]:
    """A sentence on the path that each takes, once this process has run its first experiments."""
    sizes: dict[str, dict[str, list[str]]] = {}  # by what it is and by its path
    examples = {(cell.labels.statistic, cell.labels.n): (cell, one) for cell, one in resampled_functions(study)}
    for (label, n), (cell, statistic) in examples.items():
        columns = cell.source.samples(range(1)).by_size()[0][1].for_user()
        for name, function in ((f"The statistic {label}", statistic), (f"The se of {label}", statistic.error)):
            if function:
                why = _why_none(study)
                path = f"runs as plain Python: {why}" if why else Compiled(function, "", columns).path(columns)
                sizes.setdefault(name, {}).setdefault(path, []).append(str(n))
    return [
        f"{name} {path}" if len(paths) == 1 else f"{name}, at n={', '.join(shortened(some, 4))}, {path}"
        for name, paths in sizes.items()
        for path, some in paths.items()
    ]
