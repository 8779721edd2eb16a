"""Noise models. Each method takes ``squares``, the cells' expected squared residuals.

``precision`` weighs the cells and ``log_density`` is their part of the objective.
``variance_terms`` gives two terms for each cell; the ratio of their sums is the new variance.
"""
