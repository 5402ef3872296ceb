"""The order in which unlabelled cases are worth a reader's time."""

import numpy as np

from greyzone.learning.metrics import Array

RANDOM_EVERY = 2
"""Labelling only the doubtful cases makes a model worse, so every second case is drawn at random."""


def labelling_order(probabilities: Array, features: Array, count: int, random: np.random.Generator) -> list[int]:
    """Indices: the most doubtful case that is unlike those before it, in turn with one at random."""
    doubt = -(probabilities * np.log(probabilities.clip(1e-9))).sum(axis=1)
    standard = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    novelty, waiting = np.ones(len(doubt)), np.ones(len(doubt), bool)
    shuffled, order = iter(random.permutation(len(doubt)).tolist()), list[int]()
    for place in range(min(count, len(doubt))):
        if (place + 1) % RANDOM_EVERY:
            chosen = int(np.where(waiting, doubt * novelty, -1).argmax())
        else:
            chosen = next(index for index in shuffled if waiting[index])
        order.append(chosen)
        waiting[chosen] = False
        novelty = np.minimum(novelty, np.tanh(np.linalg.norm(standard - standard[chosen], axis=1)))
    return order
