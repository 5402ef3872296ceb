"""`python -m greyzone.training.bundled MODEL --data DIR` rebuilds one bundled model in place."""

import argparse
import logging
from pathlib import Path

from greyzone.training.bundled import brain_call, brain_norms, brain_outliner, lung_call, lung_outliner
from greyzone_resources import MODELS

_RECIPES = {
    "lung-outline": lung_outliner,
    "lung-call": lung_call,
    "brain-outline": brain_outliner,
    "brain-norms": brain_norms,
    "brain-call": brain_call,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a bundled model, measures it, and writes its card.")
    parser.add_argument("model", choices=_RECIPES)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data; see docs/models.md")
    parser.add_argument("--measure-only", action="store_true", help="keep the weights, and rewrite the card")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    recipe, folder = _RECIPES[arguments.model], MODELS / arguments.model
    if not arguments.measure_only:
        recipe.train(arguments.data, folder)
        for checkpoint in folder.glob("*.checkpoint"):
            checkpoint.unlink()
    recipe.publish(arguments.data, folder)


if __name__ == "__main__":
    main()
