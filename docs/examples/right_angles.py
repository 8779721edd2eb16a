"""PCA's axes are always at right angles. ICA finds the directions that were mixed.

Usage: python right_angles.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

mixing = np.array([[1, 0.4], [0.25, 0.9]])
X = rng.uniform(-1, 1, (500, 2)) @ mixing.T
directions = mixing / np.linalg.norm(mixing, axis=0)

figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.5), sharey=True, layout="constrained")
angles = {}
for model, ax in zip([unmix.PPCA(2), unmix.ICA(2)], axes, strict=True):
    name = type(model).__name__
    found = model.fit(X).loadings_ / np.linalg.norm(model.loadings_, axis=0)
    angles[name] = np.degrees(np.arccos(np.abs(directions.T @ found).max(axis=1).min()))
    print(f"{name}: up to {angles[name]:.1f} degrees from the true directions")
    unmix.plot.directions(model, X, ax=ax).set(title=name, aspect="equal")
    lines = [ax.axline((0, 0), tip, color="C3", linestyle="--", lw=1) for tip in directions.T]
    ax.legend(lines[:1], ["true directions"], loc="upper left")
    ax.label_outer()
figure.savefig(folder / "right_angles.png")
