"""Twelve sensors share three sources, so each one's outages can be filled from the others.

Usage: python fills.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

hours = np.arange(1000)
waves = np.sin(2 * np.pi * hours[:, None] / [24, 61, 170] + rng.uniform(0, 6, 3))
truth = 20 + waves @ rng.normal(2, 1.5, (3, 12)) + rng.normal(0, 0.5, (1000, 12))
X = np.where(rng.random(truth.shape) < 0.2, np.nan, truth)
X[:, 0] = truth[:, 0]
X[np.r_[30:62, 95:105, 135:185], 0] = np.nan

model = unmix.PPCA().fit(X)
lower, upper = model.interval(X)
coverage = ((lower <= truth) & (truth <= upper))[np.isnan(X)].mean()
print(f"{model.n_components_} components; 95% intervals hold {coverage:.1%} of the hidden values")

figure, ax = plt.subplots(figsize=(9, 3), layout="constrained")
unmix.plot.signal(model, X[:220], 0, ax=ax)
hidden = np.isnan(X[:, 0])
ax.plot(hours[hidden], truth[hidden, 0], "k.", markersize=2.5, label="hidden truth")
ax.set(xlabel="hour", ylabel="sensor 1 of 12", xlim=(0, 219))
ax.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(folder / "fills.png")
