"""NUTS's warm-up: a step size by dual averaging, and each coordinate's scale in growing windows."""

import math

import numpy as np

FIRST_STEP_SIZE = 0.1

# Hoffman and Gelman's (2014) γ, t0 and κ.
SHRINKAGE, DELAY, FORGETTING = 0.05, 10, 0.75

WINDOWS = (0.15, 0.35, 0.8)
"""Scales are measured between these shares of the warm-up. The rest tunes the step size alone."""

PRIOR_DRAWS, PRIOR_VARIANCE = 5, 1e-3
"""A window's variances are shrunk as Stan shrinks them."""


class Tuning:
    """Holds the `step_size` and `scale` for the next of `warmup` iterations."""

    def __init__(self, size: int, warmup: int, target_accept: float) -> None:
        self.warmup, self.target_accept = warmup, target_accept
        self.bounds = [round(share * warmup) for share in WINDOWS]
        self.scale, self.step_size = np.ones(size), FIRST_STEP_SIZE
        self.window: list[np.ndarray] = []
        self._restart()

    def update(self, iteration: int, position: np.ndarray, acceptance: float) -> None:
        """Learn from warm-up iteration number `iteration`, counted from 1."""
        self.count += 1
        self.shortfall += (self.target_accept - acceptance - self.shortfall) / (self.count + DELAY)
        log_step = self.centre - math.sqrt(self.count) / SHRINKAGE * self.shortfall
        self.log_mean += (log_step - self.log_mean) * self.count**-FORGETTING
        self.step_size = math.exp(self.log_mean if iteration == self.warmup else log_step)
        if self.bounds[0] < iteration <= self.bounds[-1]:
            self.window.append(position)
        if iteration in self.bounds[1:] and len(self.window) > 2 * PRIOR_DRAWS:
            squares = len(self.window) * np.var(self.window, 0) + PRIOR_DRAWS * PRIOR_VARIANCE
            self.scale, self.window = np.sqrt(squares / (len(self.window) + PRIOR_DRAWS)), []
            self._restart()

    def _restart(self) -> None:
        self.centre = math.log(10 * self.step_size)
        self.count, self.shortfall, self.log_mean = 0, 0.0, 0.0
