"""A cell's noise is N(0, variance + error^2), where the errors are known and may be zero."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class GaussianNoise:
    errors: np.ndarray | float = 0.0

    def precision(self, squares, variance):
        return 1 / (variance + self.errors**2)

    def log_density(self, squares, variance):
        total = variance + self.errors**2
        return -(np.log(2 * np.pi * total) + squares / total) / 2

    def variance_terms(self, squares, variance):
        # The slope in the variance is the sum of (squares - total) / total^2. Set it to zero.
        weight = (variance * self.precision(squares, variance)) ** 2
        return weight * (squares - self.errors**2), weight

    def learn(self, squares, variance, counts):
        return self
