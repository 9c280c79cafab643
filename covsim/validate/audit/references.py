"""What a function is compared with: covsim's method, perhaps changed, in several runs on a batch's samples."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Sharing, compatible_batches, in_turn
from covsim.bootstrap.rules import judge
from covsim.contracts import Columns, Method, Scheme, Setting
from covsim.contracts.outcomes import LIMITS
from covsim.validate.audit.batches import Batch

MOST_KEPT = 2**24  # replicates that are held on to, for the next reference that reads them
Change = Callable[[Columns, int], Columns]  # of the outcomes and the `estimate`, for samples of n rows


@dataclass(frozen=True)
class Reference:
    """A `method`, and how it departs from the audit's own statistic, scheme and level. `words` say so."""

    method: Method
    words: str = ""
    name: str = ""  # by which it is accepted, if it is a fault
    statistic: Mapping[str, object] = field(default_factory=dict)  # parameters
    scheme: Scheme | None = None
    level: Callable[[float], float] = float
    changes: tuple[Change, ...] = ()

    def with_method(self, **parameters: object) -> Reference:
        """With other parameters of its method."""
        return replace(self, method=self.method.model_copy(update=parameters))

    def then(self, change: Change, words: str = "", name: str = "") -> Reference:
        """With a further change to its outcomes."""
        return replace(self, changes=(*self.changes, change), words=words or self.words, name=name or self.name)


class Runs:
    """Computes references with B resamples each. Run 0 has the resamples that covsim hands to a function."""

    def __init__(self, scheme: Scheme, B: int, count: int, sharing: Sharing = in_turn) -> None:
        self.scheme = scheme
        self.B = B
        self.count = count
        self.sharing = sharing
        self._kept: dict[Hashable, list[LazyEvidence]] = {}
        self._room = MOST_KEPT

    def setting(self, reference: Reference, batch: Batch) -> Setting:
        """For a method's `check`."""
        cell = batch.reference
        statistic = cell.statistic.model_copy(update=reference.statistic) if reference.statistic else cell.statistic
        setting = Setting(cell.source.population, batch.samples[:1], statistic)
        scheme = reference.scheme or cell.scheme
        if scheme is None and reference.method.uses_scheme:
            scheme = self.scheme.prepared(setting)
        return replace(setting, scheme=scheme)

    def evidence(self, reference: Reference, batch: Batch, run: int) -> list[LazyEvidence]:
        """In parts, if the samples differ in a column that the scheme needs them to share."""
        key = (
            batch.samples.streams.words.tobytes(),
            batch.change,
            len(batch.samples),
            run,
            reference.scheme,
            *reference.statistic.items(),
            reference.method.uses_scheme,
        )
        if key in self._kept:
            return self._kept[key]
        setting = self.setting(reference, batch)
        samples = batch.samples
        if run:
            samples = replace(samples, streams=samples.streams.child(f"run {run}"))
        parts = [
            LazyEvidence(
                setting.statistic.bind(samples[part]), setting.scheme, self.B, batch.reference.true_se, self.sharing
            )
            for part in compatible_batches(setting.scheme, samples)
        ]
        size = len(samples) * len(setting.statistic.terms) * (self.B if reference.method.uses_scheme else 1)
        if size <= self._room:
            self._room -= size
            self._kept[key] = parts
        return parts

    def of(self, reference: Reference, batch: Batch, run: int) -> Columns:
        """[L, R, K] its outcomes, with the `estimate`, and the `se` and `outermost` tail area where it has them."""
        parts = [self._judged(reference, batch, evidence) for evidence in self.evidence(reference, batch, run)]
        places = list(batch.reference.places)
        arrays = {name: np.concatenate([part[name] for part in parts], axis=1)[..., places] for name in parts[0]}
        for change in reference.changes:
            arrays = arrays | change(arrays, batch.samples.n)
        return arrays

    def _judged(self, reference: Reference, batch: Batch, evidence: LazyEvidence) -> Columns:
        method = reference.method
        cell = replace(batch.reference, method=method)
        outcomes = judge(
            method, evidence, cell.question(evidence.samples, [reference.level(one) for one in batch.levels])
        )
        shape = (len(batch.levels), *evidence.estimate.shape)
        arrays = {name: outcomes.arrays.get(name, np.full(shape, np.nan)) for name in (*LIMITS, "se", "p")}
        if "se" not in outcomes.arrays and method.uses_replicates:
            arrays["se"] = np.broadcast_to(evidence.bootstrap_se, shape)
        elif "se" not in outcomes.arrays and evidence.fit.statistic.has_se:
            arrays["se"] = np.broadcast_to(evidence.se, shape)
        outermost = np.full(shape, 0.5) if outcomes.outermost is None else outcomes.outermost
        return arrays | {"estimate": np.broadcast_to(evidence.estimate, shape), "outermost": outermost}
