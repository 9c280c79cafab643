"""What is left to chance in a cell: which samples it sees, and whether its code draws random numbers of its own."""

from collections.abc import Iterator
from dataclasses import replace
from types import CodeType

import numpy as np

from covsim import methods, statistics
from covsim.runner.evaluation import pieces_of
from covsim.runner.piece import Piece
from covsim.streams import digest
from covsim.study.cell import PlannedCell
from covsim.study.sources import Enumeration, Source
from covsim.study.study import ALGORITHM
from covsim.validate.baselines.traces import Draws

NAMED_BY = 50  # samples
TRIED = 10  # experiments that are run again with other random numbers
SEEDING = {"default_rng", "RandomState", "Random", "seed", "random_state", "rng"}


def samples_name(source: Source, seed: int) -> str:
    """From the first samples themselves, in single precision, since the last bits may differ between machines."""
    if isinstance(source, Enumeration):
        return f"all-{source.first}-{len(source.chances)}"
    samples = source.samples(range(max(min(NAMED_BY, 10**6 // source.n), 1)))
    with np.errstate(all="ignore"):
        columns = [np.hstack(list(x)) for x in samples.columns.values()]
        contents = [x.astype(np.float32).tobytes().hex() if x.dtype.kind == "f" else str(x.tolist()) for x in columns]
    return f"{seed}-{digest(ALGORITHM, *contents)[:8]}"


def _words_in(code: CodeType) -> Iterator[object]:
    """The names that it reads, and the keywords that it passes."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words_in(constant)
        elif isinstance(constant, tuple):
            yield from constant


def _sets_a_seed(component: object) -> bool:
    if not isinstance(component, methods.Function | statistics.Function):
        return False
    code = getattr(getattr(component.call, "func", component.call), "__code__", None)
    given = (*component.parameters, *getattr(component.call, "keywords", ()))
    return not SEEDING.isdisjoint([*given, *(_words_in(code) if code else ())])


def _varies(cell: PlannedCell, piece: Piece) -> bool:
    """With other random numbers; and apart from covsim's resamples, which the seed settles."""
    places = np.flatnonzero(~piece.messages("failure").astype(bool).all(axis=1))[:TRIED]
    if not len(places):
        return False
    samples = cell.source.samples(range(places[-1] + 1))[places]
    (again,) = pieces_of([cell], replace(samples, streams=samples.streams.child("again")), 0)
    if cell.method.uses_replicates or not cell.method.is_user_code:
        again = replace(again, outcomes={"estimate": again["estimate"]})
    return not piece.picked(places).agrees_with(again, rtol=1e-9)


def draws_of(cell: PlannedCell, piece: Piece) -> Draws:
    """A signature cannot show all that code draws, so it is tried too. `piece` has the cell's experiments."""
    if cell.scheme and cell.scheme.is_user_code:
        return "own"
    if not (cell.method.is_user_code or cell.statistic.is_user_code):
        return "none"
    if (isinstance(cell.method, methods.Function) and "rng" in cell.method.names) or _varies(cell, piece):
        return "own"
    return "fixed" if _sets_a_seed(cell.method) or _sets_a_seed(cell.statistic) else "none"
