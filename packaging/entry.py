"""The one script of the frozen build. Both programs run it, and their names tell them apart."""

import sys
from pathlib import Path

from greyzone_app import launch

if Path(sys.argv[0]).stem == "greyzone":
    launch.command()
else:
    launch.app()
