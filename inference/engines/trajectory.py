"""One transition of the No-U-Turn sampler, with a point drawn from the whole trajectory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

DIVERGENCE = 1000.0
"""An error in energy past this is a divergence, as in Stan and Pyro."""


class Point(NamedTuple):
    """A position, with the log-density there and its gradient."""

    position: np.ndarray
    log_density: float
    gradient: np.ndarray


class _Tree(NamedTuple):
    """A stretch of trajectory, from its `near` end to its `far` one, and the point drawn in it."""

    near_momentum: np.ndarray
    far_momentum: np.ndarray
    far: Point
    momentum_sum: np.ndarray
    chosen: Point
    log_weight: float
    turned: bool = False


@dataclass
class Trajectory:
    """Momenta are standard normal, and `scale` is each coordinate's standard deviation.

    After `draw`, the last three attributes describe the transition.
    """

    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]]
    scale: np.ndarray
    step_size: float
    generator: np.random.Generator
    steps: int = 0
    acceptance_sum: float = 0.0
    diverged: bool = False

    def draw(self, point: Point, max_depth: int) -> Point:
        """Return the next state of a chain that is at `point`."""
        momentum = self.generator.standard_normal(len(point.position))
        self._energy = momentum @ momentum / 2 - point.log_density
        ends, heading = {-1: point, 1: point}, 1
        tree = _Tree(momentum, momentum, point, momentum, point, 0.0)
        for depth in range(max_depth):
            if self.generator.random() < 0.5:
                heading = -heading
                tree = _Tree(tree.far_momentum, tree.near_momentum, ends[heading], *tree[3:])
            added = self._grow(tree.far, tree.far_momentum, depth, heading * self.step_size)
            if added is None:
                break
            # Favouring the new half is valid at the top level, and moves the chain further.
            tree = self._join(tree, added, added.log_weight - tree.log_weight)
            ends[heading] = tree.far
            if tree.turned:
                break
        return tree.chosen

    def _grow(self, point: Point, momentum: np.ndarray, depth: int, step: float) -> _Tree | None:
        """Return the next 2^depth steps, or ``None`` if they diverge or turn back."""
        if depth == 0:
            return self._leap(point, momentum, step)
        first = self._grow(point, momentum, depth - 1, step)
        second = first and self._grow(first.far, first.far_momentum, depth - 1, step)
        if first is None or second is None:
            return None
        log_share = second.log_weight - np.logaddexp(first.log_weight, second.log_weight)
        tree = self._join(first, second, log_share)
        return None if tree.turned else tree

    def _leap(self, point: Point, momentum: np.ndarray, step: float) -> _Tree | None:
        stride = step * self.scale
        momentum = momentum + stride / 2 * point.gradient
        position = point.position + stride * momentum
        point = Point(position, *self.evaluate(position))
        momentum += stride / 2 * point.gradient
        error = momentum @ momentum / 2 - point.log_density - self._energy
        self.steps += 1
        if not -math.inf < error < DIVERGENCE:
            self.diverged = True
            return None
        self.acceptance_sum += math.exp(min(-error, 0))
        return _Tree(momentum, momentum, point, momentum, point, -error)

    def _join(self, first: _Tree, second: _Tree, log_chance: float) -> _Tree:
        near, far = first.near_momentum, second.far_momentum
        total = first.momentum_sum + second.momentum_sum
        # The two checks across the seam catch a turn that the whole stretch hides.
        turned = (
            _turns(near, far, total)
            or _turns(near, second.near_momentum, first.momentum_sum + second.near_momentum)
            or _turns(first.far_momentum, far, second.momentum_sum + first.far_momentum)
        )
        chosen = second if -self.generator.standard_exponential() < log_chance else first
        log_weight = np.logaddexp(first.log_weight, second.log_weight)
        return _Tree(near, far, second.far, total, chosen.chosen, log_weight, turned)


def _turns(near: np.ndarray, far: np.ndarray, total: np.ndarray) -> bool:
    return bool(near @ total <= 0 or far @ total <= 0)
