from itertools import combinations

import numpy as np
import pytest
import torch

from greyzone.learning import metrics, stable
from greyzone.learning.queue import labelling_order

ROWS = torch.tensor([[1.0, 1]] * 3 + [[-1, -1]] * 3 + [[1, -1], [-1, 1]])[..., None]


def test_the_efficient_dependence_is_the_sum_over_pairs():
    torch.manual_seed(0)
    expanded, shares = stable.fourier_features(torch.randn(20, 4)), torch.randn(20).softmax(0)
    centred = [own - shares @ own for own in expanded.unbind(1)]
    pairwise = sum((first.T @ shares.diag() @ second).square().sum() for first, second in combinations(centred, 2))
    assert stable.dependence(expanded, shares).item() == pytest.approx(pairwise.item(), rel=1e-4)


def test_the_worked_example_is_independent_once_reweighted():
    assert stable.dependence(ROWS, torch.full((8,), 1 / 8)).item() == pytest.approx(0.25)
    assert stable.dependence(ROWS, torch.tensor([2 / 3] * 6 + [2, 2]) / 8).item() == pytest.approx(0, abs=1e-6)


def test_the_cases_that_break_the_pattern_gain_weight_and_no_gradient_flows_back():
    features = ROWS.clone().requires_grad_()
    weights = stable.decorrelating_weights(features)
    assert 0 < weights[:6].max() < 1 < weights[6:].min()
    assert (weights.sum().item(), weights.requires_grad, features.grad) == (pytest.approx(8), False, None)


def test_the_queue_alternates_doubtful_and_unlike_cases_with_random_ones():
    probabilities = np.array([[0.34, 0.33, 0.33]] * 2 + [[0.5, 0.3, 0.2]] + [[0.98, 0.01, 0.01]] * 60)
    features = np.r_[0.0, 0.0, 9.0, np.linspace(3, 5, 60)][:, None]
    order = labelling_order(probabilities, features, 63, np.random.default_rng(1))
    assert (order[0], order[2], order[1] > 2, sorted(order)) == (0, 2, True, list(range(63)))


def test_concordance_counts_ordered_pairs_by_their_weights():
    scores, labels = np.array([0, 2, 1, 2.0]), np.array([-1, 0, 1, 1])
    assert metrics.concordance(scores, labels, np.array([[1, 1, 1, 1], [1, 0, 1, 1]])).tolist() == [3.5 / 5, 1]
