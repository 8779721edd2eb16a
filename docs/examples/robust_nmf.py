"""Three spectra recovered from mixtures with 5% spikes and 20% gaps.

Usage: python robust_nmf.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

wavelengths = np.linspace(400, 700, 80)
peaks = np.array([[440, 590], [490, 660], [540, 620]])
spectra = np.exp(-(((wavelengths - peaks[..., None]) / 18) ** 2)).sum(axis=1)
X = rng.exponential(size=(400, 3)) @ spectra + rng.normal(0, 0.05, (400, 80))
X += (rng.random(X.shape) < 0.05) * rng.exponential(30, X.shape)
X[rng.random(X.shape) < 0.2] = np.nan

amounts = unmix.priors.NonNegative()
robust = unmix.FactorModel(3, noise=unmix.noise.StudentT(), weights=amounts, sources=amounts)
models = {"NMF": unmix.NMF(3), "NMF with Student-t noise": robust}

figure, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
spectra /= np.linalg.norm(spectra, axis=1, keepdims=True)
cosines = {}
for (title, model), ax in zip(models.items(), axes, strict=True):
    parts = model.fit(X).components_ / np.linalg.norm(model.components_, axis=1, keepdims=True)
    cosines[title] = (spectra @ parts.T).max(axis=1).min()
    print(f"{title}: cosine {cosines[title]:.3f} or more with each true spectrum")
    ax.plot(wavelengths, parts.T)
    dotted = ax.plot(wavelengths, spectra.T, "k:", linewidth=1)
    ax.set(title=title, xlabel="wavelength (nm)")
axes[1].legend(dotted[:1], ["true spectra"])
figure.savefig(folder / "robust_nmf.png")
