"""The noise variance: one for all the columns, or one for each."""

from dataclasses import dataclass, replace

import numpy as np

MADE_UP_CELLS = 2


@dataclass(frozen=True)
class SharedVariance:
    value: float

    def learn(self, numerators, denominators):
        return SharedVariance(numerators.sum() / denominators.sum())

    def learn_level(self):
        return self

    def penalty(self):
        return 0


@dataclass(frozen=True)
class OwnVariances:
    """Thin columns get made-up cells at a level that they learn with one column of variance 1."""

    value: np.ndarray
    thin: np.ndarray
    level: float = 1.0
    floor: np.ndarray | float = 0.0

    def learn(self, numerators, denominators):
        cells = MADE_UP_CELLS * self.thin
        value = np.maximum((numerators + cells * self.level) / (denominators + cells), self.floor)
        return replace(self, value=value)

    def learn_level(self):
        return replace(self, level=1 / np.mean(1 / np.append(self.value[self.thin], 1)))

    def penalty(self):
        """Return the cells' KL(N(0, level) || N(0, variance))."""
        ratios = self.level / np.append(self.value[self.thin], 1)
        return MADE_UP_CELLS * np.sum(ratios - 1 - np.log(ratios)) / 2
