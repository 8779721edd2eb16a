"""Public data sets, which are kept outside the repository: in ../shared/data, or $UNMIX_DATA."""

import os
from pathlib import Path

import pytest

_DEFAULT = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("UNMIX_DATA", _DEFAULT))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the public data sets are not in {folder}; set UNMIX_DATA to their folder")
    return folder
