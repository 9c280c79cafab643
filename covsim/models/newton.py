"""Newton's method on many problems at once: the one optimiser of every model."""

from collections.abc import Callable

import numpy as np

from covsim import kernels
from covsim.contracts import Floats, Numbers, Real

# For points [R, P] of the listed problems: value, gradient, and the curvature's lower triangle or None.
Objective = Callable[[Floats, Numbers], tuple[Floats, Floats, Floats | None]]


def _updated(triangle: Floats, moved: Floats, turned: Floats) -> Floats:
    """The BFGS update, with Powell's damping to keep the curvature positive."""
    rows, columns = np.tril_indices(moved.shape[1])
    pushed = (square(triangle) @ moved[..., None])[..., 0]
    expected = (pushed * moved).sum(axis=1, keepdims=True)
    seen = (turned * moved).sum(axis=1, keepdims=True)
    blend = np.where(seen < 0.2 * expected, 0.8 * expected / (expected - seen), 1)
    turned = blend * turned + (1 - blend) * pushed
    seen = blend * seen + (1 - blend) * expected
    return triangle + turned[:, rows] * turned[:, columns] / seen - pushed[:, rows] * pushed[:, columns] / expected


def square(triangle: Floats) -> Floats:
    """[R, P, P] symmetric matrices from their lower triangles."""
    index = np.arange(int(np.sqrt(2 * triangle.shape[1])))
    larger = np.maximum.outer(index, index)
    return triangle[:, larger * (larger + 1) // 2 + np.minimum.outer(index, index)]


def curvature_by_differences(objective: Objective, at: Floats, problems: Numbers, least: float) -> Floats:
    """From differences of the gradient, with every eigenvalue made `least` or more so that it leads downhill."""
    count, size = at.shape
    points = (at[:, None] + 1e-4 * np.eye(size + 1, size, -1)).reshape(-1, size)
    gradients = objective(points, problems.repeat(size + 1))[1].reshape(count, size + 1, size)
    hessian = np.nan_to_num(gradients[:, 1:] - gradients[:, :1], posinf=0, neginf=0) / 1e-4
    values, axes = np.linalg.eigh((hessian + hessian.swapaxes(1, 2)) / 2)
    positive = axes * np.maximum(np.abs(values), least)[:, None] @ axes.swapaxes(1, 2)
    return np.ascontiguousarray(positive[:, *np.tril_indices(size)])


def minimise(
    objective: Objective,
    start: Floats,
    tolerance: Callable[[Floats, Numbers], Real] | float,
    iterations: int,
    curvature: Floats | None = None,
    settled: float = np.inf,
    longest: float = np.inf,
    reached: Floats | None = None,
    noise: float = 0.0,
) -> Floats:
    """[R, P] minima; NaN for a problem that is singular or does not converge.

    It has converged when a full step promises a gain under `tolerance` and is shorter than `settled`. The
    second test is for separated data, whose gains vanish while the steps go on for ever. An objective that
    gives no curvature needs a first one, which BFGS then updates. `reached` gets each problem's last point.
    No step is longer than `longest`, and values within `noise` of each other count as equal.
    """
    found, size = np.full(start.shape, np.nan), start.shape[1]
    problems = np.flatnonzero(np.isfinite(start).all(axis=1))
    point, diagonal = start[problems], np.cumsum(np.arange(1, size + 1)) - 1
    value, gradient, own = objective(point, problems)
    triangle = own if curvature is None else curvature[problems]
    assert triangle is not None
    damping = np.zeros(len(problems))
    for _ in range(iterations):
        step = kernels.algebra.solve(triangle, gradient, 0.0)
        gain = np.einsum("rp,rp->r", step, gradient)
        length = np.abs(step).max(axis=1)
        done = (gain <= (tolerance(value, problems) if callable(tolerance) else tolerance)) & (length <= settled)
        found[problems[done]] = point[done] - step[done]
        if reached is not None:
            reached[problems] = point
        going = ~done & np.isfinite(value) & (damping < 1e10)
        if not going.all():
            problems, point, value, gradient, triangle, damping, step = (
                x[going] for x in (problems, point, value, gradient, triangle, damping, step)
            )
        if not len(problems):
            break
        damping[np.isnan(step[:, 0]) & (damping == 0)] = 1e-3
        if (damped := damping > 0).any():  # Levenberg and Marquardt: lean toward the gradient
            leaning = triangle[damped]
            leaning[:, diagonal] += damping[damped, None] * np.abs(leaning[:, diagonal])
            step[damped] = kernels.algebra.solve(leaning, gradient[damped], 0.0)
        lost = np.isnan(step[:, 0])
        step[lost] = 0
        if longest < np.inf:
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / longest, 1)
        new_value, new_gradient, own = objective(point - step, problems)
        if own is None:
            updated = _updated(triangle, -step, new_gradient - gradient)
            is_usable = np.isfinite(new_value)[:, None] & np.isfinite(updated).all(axis=1, keepdims=True)
            triangle = own = np.where(is_usable, updated, triangle)
        # A step that overshoots to the same height on the far side is no progress.
        enough = 0.05 * np.einsum("rp,rp->r", step, gradient)
        better = (new_value <= value - enough + noise + 1e-13 * np.abs(value)) & ~lost
        damping = np.where(better, np.where(damping > 1e-5, damping / 10, 0), np.maximum(10 * damping, 1e-2))
        if better.all():
            point = point - step
            value = new_value
            gradient = new_gradient
            triangle = own
        else:
            for old, new in ((point, point - step), (value, new_value), (gradient, new_gradient), (triangle, own)):
                old[better] = new[better]
    return found
