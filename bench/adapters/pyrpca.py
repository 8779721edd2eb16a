"""pyrpca: principal component pursuit, which finds its own rank."""

from pyrpca import rpca_pcp_ialm

from bench.problem import Array, Fit, Problem


def fit(X: Array, k: int) -> Array:
    # The penalty has no default; this is the method's standard one.
    low_rank, _ = rpca_pcp_ialm(X, sparsity_factor=max(X.shape) ** -0.5, verbose=False)
    return low_rank


def describe(low_rank: Array, problem: Problem) -> Fit:
    return Fit(reconstruction=low_rank)
