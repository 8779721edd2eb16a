"""ICA separates three sounds from six microphones that each lose 30% of their samples.

Usage: python microphones.py [folder for the picture]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unmix

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

seconds = np.arange(4000) / 8000
sounds = {
    "tone": np.sin(2 * np.pi * 113 * seconds),
    "buzz": 71 * seconds % 1,
    "crackle": rng.laplace(size=4000) * np.sin(2 * np.pi * 31 * seconds) ** 4,
}
sources = np.column_stack([(sound - sound.mean()) / sound.std() for sound in sounds.values()])
X = sources @ rng.normal(size=(3, 6)) + rng.normal(0, 0.05, (4000, 6))
X[rng.random(X.shape) < 0.3] = np.nan

found = unmix.ICA(3).fit_transform(X)

# ICA cannot know the order or the signs of the sources.
correlations = np.corrcoef(sources.T, found.T)[:3, 3:]
order = np.abs(correlations).argmax(axis=1)
matched = correlations[range(3), order]
found = found[:, order] * np.sign(matched)

figure, axes = plt.subplots(3, 2, figsize=(8, 4), sharex=True, layout="constrained")
for j, name in enumerate(sounds):
    print(f"{name}: correlation {abs(matched[j]):.3f}")
    axes[j, 0].plot(1000 * seconds[:300], X[:300, j], color="0.3", linewidth=0.8)
    axes[j, 1].plot(1000 * seconds[:300], found[:300, j], linewidth=0.8)
    axes[j, 0].set(title=f"microphone {j + 1} of 6")
    axes[j, 1].set(title=f"recovered {name}")
figure.supxlabel("milliseconds", fontsize="medium")
figure.savefig(folder / "microphones.png")
