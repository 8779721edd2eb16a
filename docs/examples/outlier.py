"""One wild cell drags PCA's ellipse, and leaves that of RobustPCA where it was.

Usage: python outlier.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

direction = np.ones(6) / np.sqrt(6)
X = rng.normal(0, 3, (80, 1)) * direction + rng.normal(0, 0.3, (80, 6))
X[0, 0] = 30

figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharex=True, sharey=True, layout="constrained")
angles = {}
for model, ax in zip([unmix.PPCA(1), unmix.RobustPCA(1)], axes, strict=True):
    name = type(model).__name__
    angles[name] = np.degrees(np.arccos(abs(model.fit(X).components_[0] @ direction)))
    print(f"{name}: {angles[name]:.1f} degrees from the true direction")
    unmix.plot.directions(model, X, ax=ax).set(title=name)
    ax.annotate("the wild cell", X[0, :2], (-70, 8), textcoords="offset points")
    ax.get_legend().remove()
    ax.label_outer()
figure.savefig(folder / "outlier.png")
