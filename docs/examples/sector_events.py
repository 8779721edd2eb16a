"""News moves a sector, and a split moves one stock: sparse weights with Student-t noise.

Usage: python sector_events.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

sectors = np.repeat(["bank", "energy", "health", "tech"], 6)
members = pd.get_dummies(sectors).to_numpy()
news = rng.normal(0, 1, (750, 4))
news[400, 1] = -8
returns = news @ (members.T * rng.uniform(0.8, 1.2, 24)) + 0.6 * rng.standard_t(4, (750, 24))
splits = rng.random(returns.shape) < 0.001
returns[splits] -= 69
X = pd.DataFrame(returns, columns=[f"{name} {j % 6}" for j, name in enumerate(sectors)])
X = X.mask(rng.random(X.shape) < 0.1)

model = unmix.FactorModel(4, noise=unmix.noise.StudentT(), weights=unmix.priors.SpikeSlab())
scores = model.fit_transform(X)

day, component = np.unravel_index(np.abs(scores).argmax(), scores.shape)
moved = X.columns[model.components_[component] != 0].tolist()
print(f"the largest event, on day {day}, moved {moved}")
flagged = (model.outlier_scores(X) > 0.5).to_numpy()[splits & X.notna()]
print(f"{flagged.sum()} of {flagged.size} observed splits are flagged as outliers")

figure, axes = plt.subplots(1, 2, figsize=(8, 4.5), layout="constrained")
unmix.plot.loadings(unmix.PPCA(4).fit(X), ax=axes[0]).set(title="PPCA")
unmix.plot.loadings(model, ax=axes[1]).set(title="sparse weights, Student-t noise")
figure.savefig(folder / "sector_events.png")
