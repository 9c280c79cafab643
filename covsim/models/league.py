"""From groups' effects on many indicators to a league table. Estimate, replicates and truth all use this."""

from collections.abc import Sequence

import numpy as np
import scipy

from covsim.contracts import Floats


def term_names(indicators: Sequence[str], groups: Sequence[str]) -> tuple[str, ...]:
    """In the order of `league_terms`."""
    by_group = (f"{family}[{group}]" for family in ("score", "rank") for group in groups)
    return (*(f"loading[{name}]" for name in indicators), "variance_share", *by_group)


def ranks_of(scores: Floats) -> Floats:
    """Along the second axis. Rank 1 is the highest score, and tied scores share their mean rank."""
    return scipy.stats.rankdata(-scores.round(12), axis=1)


def league_terms(effects: Floats, toward: Floats | None = None) -> Floats:
    """[R, K] loadings, variance share, scores and ranks, from `effects[R, groups, indicators]`.

    A component's sign is arbitrary, so its loadings are turned to point `toward` those given, or else
    to sum to a positive number.
    """
    defined = np.isfinite(effects).all(axis=(1, 2), keepdims=True)
    centred = np.where(defined, effects - effects.mean(axis=1, keepdims=True), 0)
    variances, axes = np.linalg.eigh(centred.swapaxes(1, 2) @ centred)
    loadings = axes[..., -1]
    loadings = loadings * np.where((loadings * (1 if toward is None else toward)).sum(axis=1, keepdims=True) < 0, -1, 1)
    scores = (centred * loadings[:, None]).sum(axis=2)
    share = variances[:, -1:] / np.maximum(variances.sum(axis=1, keepdims=True), 1e-300)
    terms = np.hstack([loadings, share, scores, ranks_of(scores)])
    return np.where(share > 0, terms, np.nan)
