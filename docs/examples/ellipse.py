"""PCA describes a cloud by an ellipse, and its components are the ellipse's axes.

Usage: python ellipse.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

covariance = np.array([[4, 2.2], [2.2, 2]])
X = rng.multivariate_normal([0, 0], covariance, 300)
X[:40, 1] = np.nan

model = unmix.PPCA(2).fit(X)
print(f"true covariance:\n{covariance}\nfitted:\n{model.get_covariance().round(2)}")

figure, ax = plt.subplots(figsize=(5.5, 4), layout="constrained")
unmix.plot.directions(model, X, ax=ax).set(aspect="equal")
figure.savefig(folder / "ellipse.png")
