"""Student-t noise: each cell's precision has a factor drawn from Gamma(dof / 2, dof / 2).

The factor's best posterior is Gamma((dof + 1) / 2, (dof + squares / variance) / 2). With that, the
cell's part of the bound is the t density at the root of its expected squared residual.

While dof is learned, cells that are absurdly far out count as if it were 1.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import betaln

DOF_LIMITS = 1, 100
WILD_MISFIT = 1e8


@dataclass(frozen=True)
class StudentNoise:
    dof: float
    learns_dof: bool = False

    def dof_of_cells(self, squares, variance):
        return np.where(self.learns_dof & (squares > WILD_MISFIT * variance), 1, self.dof)

    def precision(self, squares, variance):
        dof = self.dof_of_cells(squares, variance)
        return (dof + 1) / (dof * variance + squares)

    def log_density(self, squares, variance):
        dof = self.dof_of_cells(squares, variance)
        constant = -betaln(dof / 2, 0.5) - np.log(dof * variance) / 2
        return constant - (dof + 1) / 2 * np.log1p(squares / (dof * variance))

    def variance_terms(self, squares, variance):
        return variance * self.precision(squares, variance) * squares, 1

    def learn(self, squares, variance, counts):
        if not self.learns_dof:
            return self

        def loss(dof):
            return -np.sum(counts * replace(self, dof=dof).log_density(squares, variance))

        return replace(self, dof=minimize_scalar(loss, bounds=DOF_LIMITS).x)
