"""Builders of the synthetic files that tests read."""

import os
from pathlib import Path

DATA = Path(os.environ.get("GREYZONE_DATA", Path(__file__).parents[3] / "shared" / "data")).resolve()
