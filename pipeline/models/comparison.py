"""Which arm of an experiment is best, and by how much. All by quadrature, so nothing is random."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from pipeline.arrays import Floats, Ints, Mask, Tree
from pipeline.models.distributions.base import Posterior, rows_at
from pipeline.models.lift import lift
from pipeline.models.model import Model
from pipeline.models.numerics.panels import RUNNING_WEIGHTS, Panels, integral, nodes_of
from pipeline.models.numerics.special import quietly, sum_of_others

Goal = Literal["max", "min"]

# The work grows with the square of the number of arms.
MOST_ARMS = 100
_ARM_PAIRS_AT_ONCE = 1024


@quietly
def compare(
    model: Model, evidence: Floats, experiments: Ints, is_control: Mask, level: float, goal: Goal
) -> dict[str, Tree]:
    """Each column is an arm of the experiment with its number. Improper arms sit out."""
    size = evidence.shape[1]
    p_best, loss, p_beats = np.full((3, size), np.nan)
    controls = np.full(size, -1)
    is_proper = ~np.isnan(model.posterior(evidence).quantile(0.5))
    for arms in _by_arm_count(np.flatnonzero(is_proper), experiments):
        control = is_control[arms].argmax(axis=0)
        posterior = model.posterior(evidence[:, arms.ravel()])
        p_best[arms], loss[arms], p_beats[arms] = _contest(posterior, control, len(arms), goal)
        controls[arms] = np.where(is_control[arms].any(axis=0), rows_at(arms, control), -1)
    challengers = (controls >= 0) & ~is_control
    lifts = np.full((3, size), np.nan)
    pairs = evidence[:, challengers], evidence[:, controls[challengers]]
    lifts[:, challengers] = lift(model, *pairs, level)
    return {
        "p_best": p_best,
        "expected_loss": loss,
        "p_beats_control": np.where(challengers, p_beats, np.nan),
        "lift": {"median": lifts[1], "lower": lifts[0], "upper": lifts[2]},
    }


def _by_arm_count(columns: Ints, experiments: Ints) -> Iterator[Ints]:
    """Matrices of columns, (arms, experiments), each for some experiments of one size."""
    columns = columns[np.argsort(experiments[columns], kind="stable")]
    _, starts, counts = np.unique(experiments[columns], return_index=True, return_counts=True)
    for count in np.unique(counts[counts <= MOST_ARMS]).tolist():
        arms = columns[starts[counts == count] + np.arange(count)[:, None]]
        step = max(_ARM_PAIRS_AT_ONCE // count**2, 1)
        yield from (arms[:, start : start + step] for start in range(0, arms.shape[1], step))


def _contest(
    posterior: Posterior, control: Ints, arm_count: int, goal: Goal
) -> tuple[Floats, Floats, Floats]:
    """p_best, expected_loss and p_beats_control, each (arms, experiments)."""
    shape = (arm_count, len(control))
    values, densities = _on_common_panels(Panels(posterior.line(), tolerance=1e-8), shape)
    # The chance that each arm is worse than each node.
    worse = np.tensordot(RUNNING_WEIGHTS, densities, axes=1)
    worse += np.cumulative_sum(worse[-1, :-1], axis=0, include_initial=True)
    if goal == "min":
        worse, values = 1 - worse, -values
    before = np.cumulative_prod(worse[:, :, :-1], axis=2, include_initial=True)
    after = np.cumulative_prod(worse[:, :, :0:-1], axis=2, include_initial=True)
    winning = densities * before * after[:, :, ::-1]

    def total(samples: Floats) -> Floats:
        over_panels: Floats = integral(samples).sum(axis=0)
        return over_panels

    # The best value less an arm's own, taken only where it loses: a clear winner's stays tiny.
    loss = sum_of_others(total(values * winning)) - total(values * (densities - winning))
    has_means = ~np.isnan(posterior.mean().reshape(shape)).any(axis=0)
    beats = total(densities * worse[:, :, control, np.arange(len(control))][:, :, None])
    return (
        np.clip(total(winning), 0, 1),
        np.where(has_means, np.maximum(loss, 0), np.nan),
        np.clip(beats, 0, 1),
    )


def _on_common_panels(panels: Panels, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Values, less a constant, and densities, both (nodes, panels, arms, experiments).

    An experiment's panels have the edges of all its arms, so each arm is smooth on each panel.
    """
    line = panels.line
    centres, own = line.centre.reshape(shape), panels.edges.reshape(-1, *shape)
    origin = rows_at(centres, (own[-1] - own[0]).argmin(axis=0))
    shifts = centres - origin
    edges = np.sort((own + shifts).reshape(-1, 1, shape[1]), axis=0)
    within = np.clip(edges - shifts, own[0], own[-1]).reshape(len(edges), -1)
    _, samples = panels.sampled(within[:-1], within[1:])
    densities = (samples / integral(samples).sum(axis=0)).reshape(len(samples), -1, *shape)
    return line.value(origin + nodes_of(edges[:-1], edges[1:])) - line.value(origin), densities
