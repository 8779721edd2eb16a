"""The model in plain NumPy: dense, slow, and written from the mathematics, to check the core by.

    x[t, d] = w[d] . z[t] + offset[d] + noise[t, d]

An "extended" vector is (w, offset) or (z, 1). docs/mathematics.md has the derivations.
"""
