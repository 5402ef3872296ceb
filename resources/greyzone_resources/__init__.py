"""Files that ship with Greyzone: weights with their model cards, and the theme."""

from pathlib import Path

ROOT = Path(__file__).parent
MODELS = ROOT / "models"
CJK_FONT = ROOT / "fonts" / "wqy-microhei.ttc"
ICON = ROOT / "icon.png"
