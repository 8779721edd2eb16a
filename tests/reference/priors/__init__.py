"""Priors on a vector v, be it a row's sources or a column's weights.

``posterior(P, h, start)`` combines the prior with evidence exp(h . v - v' P v / 2), for a stack of
vectors. ``learn(posterior, counts)`` returns the prior of the same kind that suits them best.
"""
