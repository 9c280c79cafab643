"""Faults made mechanically: each operator, constant and index of the functions in `plain`, changed in turn."""

import ast
import copy
import inspect
from typing import NamedTuple

import numpy as np
import plain

import covsim
from covsim.study.config import changes_of
from covsim.validate.audit.batches import Batch
from covsim.validate.audit.references import Runs
from covsim.validate.audit.setup import Setup

LIKE = {name: {"like": name} for name in ("percentile", "basic", "bca", "studentized")}
LIKE |= {"welch": {"like": "t"}, "wilson": {"like": "wilson", "statistic": "proportion"}}
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)
MATTERS = 0.05  # standard errors
B = 99_999  # at which a mutant is measured, so that resampling moves no limit by that much
SAMPLES = 20


class Mutant(NamedTuple):
    name: str
    change: str
    source: str

    @property
    def function(self):
        scope = dict(vars(plain))
        exec(self.source, scope)
        return scope[self.name]


def _replacements(node):
    if isinstance(node, ast.BinOp):
        yield from (ast.BinOp(node.left, op(), node.right) for op in ARITHMETIC if not isinstance(node.op, op))
        yield from (node.left, node.right)
    elif isinstance(node, ast.Compare):
        others = (op for op in (ast.Lt, ast.LtE, ast.Gt, ast.Eq, ast.NotEq) if not isinstance(node.ops[0], op))
        yield from (ast.Compare(node.left, [op()], node.comparators) for op in others)
    elif isinstance(node, ast.Constant):
        yield from map(ast.Constant, dict.fromkeys([node.value + 1, node.value - 1, 2 * node.value or 2]))


class _Replacing(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def mutants():
    found = {}
    for name in LIKE:
        tree = ast.parse(inspect.getsource(getattr(plain, name)))
        for place, node in enumerate(ast.walk(tree)):
            for new in _replacements(node):
                spoiled = copy.deepcopy(tree)
                source = ast.unparse(_Replacing(list(ast.walk(spoiled))[place], new).visit(spoiled))
                change = f"line {node.lineno}:{node.col_offset}, {ast.unparse(node)} to {ast.unparse(new)}"
                found.setdefault(source, Mutant(name, change, source))
    return list(found.values())


def _fresh_batch(name):
    """Of a population, an n and a seed that the audit's battery does not have."""
    keys = ["n=15", "seed=17", "level=0.95", "population={lognormal: {sigma: 0.7}}"]
    if name == "wilson":
        keys = ["n=25", "seed=17", "level=0.95", "population={bernoulli: {p: 0.2}}", "statistic=proportion"]
    if name == "welch":
        keys = ["n=18", "seed=17", "level=0.95", "population=two_groups"]
    setup = Setup(getattr(plain, name), LIKE[name]["like"], None, changes_of(keys))
    cell = setup.reference_study.cells[0]
    return Batch(cell.source.samples(range(SAMPLES)), [cell], [], cell), Runs(setup.scheme, B, 1)


def _limits(function, samples):
    """[2, R] with the same random numbers for every function."""
    found = []
    for at, x in enumerate(samples.columns[samples.measured[0]]):
        if samples.design.group:
            groups = samples.columns[samples.design.group][at]
            arguments = (x[groups != groups[0]], x[groups == groups[0]], 0.95)
        else:
            arguments = (x, 0.95, B, np.random.default_rng(at))[: function.__code__.co_argcount]
        try:
            with np.errstate(all="ignore"):
                found.append(np.array(function(*arguments), dtype=float).reshape(2))
        except Exception:
            found.append([np.nan, np.nan])
    return np.transpose(found)


class Trial(NamedTuple):
    mutant: Mutant
    effect: float  # the mean size of the move of the limit that moves most; NaN if it mostly gives no limits
    is_caught: bool | None = None
    causes: tuple[str, ...] = ()
    has_wrong_cause: bool = False


def trial(mutant):
    """It is audited if it matters. A cause is wrong if it does not give the mutant's limits on the fresh samples."""
    batch, runs = _fresh_batch(mutant.name)
    right, spoiled = (_limits(one, batch.samples) for one in (getattr(plain, mutant.name), mutant.function))
    se = (right[1] - right[0]) / (2 * 1.96)
    has_limits = np.isfinite(spoiled).all(axis=0)

    def distance(limits):
        return np.mean(np.abs(spoiled - limits)[:, has_limits] / se[has_limits], axis=1).max()

    if has_limits.mean() < 0.5 or distance(right) <= MATTERS:
        return Trial(mutant, distance(right) if has_limits.mean() >= 0.5 else np.nan)
    verdict = covsim.audit(mutant.function, **LIKE[mutant.name], workers=1)
    is_wrong = any("wrong way round" in cause for cause in verdict.causes) and distance(right[::-1]) > MATTERS
    if verdict.fitted:
        outcomes = runs.of(verdict.fitted, batch, 0)
        is_wrong |= not distance(np.array([outcomes[side][0, :, 0] for side in ("low", "high")])) <= MATTERS
    return Trial(mutant, distance(right), not verdict.passed, tuple(verdict.causes), bool(is_wrong))
