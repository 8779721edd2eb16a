"""Noise models for a :class:`unmix.FactorModel`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from unmix._validation import check_flag, check_positive_or_none

__all__ = ["Gaussian", "Noise", "StudentT"]


class Noise(ABC):
    """The base class of the noise models."""

    per_signal: bool

    @abstractmethod
    def _spec(self) -> dict[str, Any]:
        """Describe the noise to the core."""


@dataclass(frozen=True)
class Gaussian(Noise):
    """Normal noise.

    Parameters
    ----------
    per_signal : bool, default=False
        Whether each column has a variance of its own.
    """

    per_signal: bool = False

    def __post_init__(self) -> None:
        check_flag("per_signal", self.per_signal)

    def _spec(self) -> dict[str, Any]:
        return {"kind": "gaussian", "per_signal": bool(self.per_signal)}


@dataclass(frozen=True)
class StudentT(Noise):
    """Heavy-tailed noise, under which any single cell may be an outlier.

    Parameters
    ----------
    dof : float, optional
        The degrees of freedom. By default they are learned, between 1 and 100.
    per_signal : bool, default=False
        Whether each column has a scale of its own.
    """

    dof: float | None = None
    per_signal: bool = False

    def __post_init__(self) -> None:
        check_positive_or_none("dof", self.dof)
        check_flag("per_signal", self.per_signal)

    def _spec(self) -> dict[str, Any]:
        dof = float(self.dof or math.nan)
        return {"kind": "student_t", "per_signal": bool(self.per_signal), "dof": dof}
