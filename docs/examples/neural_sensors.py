"""Factor analysis follows three rhythms through electrodes that are noisy or drop out.

Usage: python neural_sensors.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

seconds = np.arange(2000) / 250
rhythms = np.sin(2 * np.pi * seconds[:, None] * [2.1, 5.3, 9.7])
noise = np.where(np.arange(32) % 8 == 7, 4, rng.uniform(0.2, 0.6, 32))
truth = rhythms @ rng.normal(size=(3, 32)) + noise * rng.normal(size=(2000, 32))
dropouts = np.repeat(rng.random((40, 32)) < 0.25, 50, axis=0)
X = np.where(dropouts, np.nan, truth)

model = unmix.FactorAnalysis().fit(X)
print(f"{model.n_components_} factors; noisy: {np.flatnonzero(model.noise_variance_ > 4)}")

errors = {}
for fitted in (model, unmix.PPCA(3).fit(X)):
    name = type(fitted).__name__
    errors[name] = np.sqrt(np.mean((fitted.impute(X) - truth)[dropouts & (noise < 1)] ** 2))
    print(f"{name}: RMSE {errors[name]:.2f} in the dropouts of the good electrodes")

figure, axes = plt.subplots(2, figsize=(8, 5), layout="constrained")
unmix.plot.gaps(X, ax=axes[0]).set(ylabel="electrode")
unmix.plot.signal(model, X[:400], int(dropouts[:400].sum(axis=0).argmax()), ax=axes[1])
axes[1].legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
figure.savefig(folder / "neural_sensors.png")
