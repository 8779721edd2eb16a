"""A two-dimensional view of scikit-learn's wine data, whole and with 30% of it hidden.

Usage: python two_dimensions.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

wine = load_wine()
tables = {
    "complete": wine.data,
    "30% missing": np.where(rng.random(wine.data.shape) < 0.3, np.nan, wine.data),
}

figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharex=True, sharey=True, layout="constrained")
views = []
for (title, X), ax in zip(tables.items(), axes, strict=True):
    model = unmix.PPCA(2, scale=True).fit(X)
    views.append(model.transform(X))
    unmix.plot.scores(model, X, groups=wine.target_names[wine.target], max_ellipses=0, ax=ax)
    ax.set(title=title)

agreement = np.abs(np.diag(np.corrcoef(views[0].T, views[1].T)[:2, 2:]))
print(f"correlation of the two views' scores: {agreement.round(3)}")
figure.savefig(folder / "two_dimensions.png")
