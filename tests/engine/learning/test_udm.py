import numpy as np
import pytest
import torch

from greyzone.domain.calls import Call, Cutoffs, Strategy
from greyzone.learning import baselines, metrics, udm
from greyzone.learning.backbones import DenseNet3d
from greyzone.learning.cutoffs import fit_cutoffs, safety_cap

THRESHOLDS = torch.tensor([-1.0, 1.0])


@pytest.mark.parametrize(("score", "expected"), [(0.0, [1.3133, 0.7719, 1.3133]), (100.0, [101, 99.1454, 0])])
def test_the_likelihood_has_its_reference_values_and_stays_finite(score, expected):
    losses = udm.nll(torch.full((3,), score), torch.tensor([-1, 0, 1]), THRESHOLDS)
    assert losses.tolist() == pytest.approx(expected, abs=1e-4)


def test_displayed_probabilities_are_the_likelihood_s():
    shown = Cutoffs(-1, 1, -2, 0, 2).probabilities(0.0)
    assert -np.log([shown[call] for call in Call]) == pytest.approx([1.3133, 0.7719, 1.3133], abs=1e-4)


def test_the_three_measures_of_the_paper_s_confusion_matrix():
    counts = np.array([[52, 153, 13], [3, 262, 52], [0, 18, 110]])
    assert [100 * metrics.f_measure(counts, m) for m in ("c-a", "c-c", "f1")] == pytest.approx(
        [73.61, 69.18, 68.13], abs=0.01
    )


def test_the_three_measures_of_the_paper_s_nsb_row():
    found = [metrics.weighted_f((24.31, 86.75, 74.22), (86.89, 59.27, 68.84), m) for m in ("f1", "c-a", "c-c")]
    assert found == pytest.approx([66.34, 69.77, 67.39], abs=0.02)


def test_the_penalty_pushes_the_upper_shift_negative_for_c_c():
    thresholds = udm.UdmThresholds(cost_sensitive=True, strategy=Strategy.SPECIFIC, rho=20)
    thresholds.shift.data[0] = 0.01
    penalty = thresholds.penalty()
    penalty.backward()
    assert penalty.item() == pytest.approx(0.2)
    assert thresholds.shift.grad[1] > 0


def test_the_baseline_heads_have_their_reference_values():
    rate_1_5 = torch.tensor(1.5).expm1().log()
    assert baselines.poisson_log_probabilities(rate_1_5).exp().tolist() == pytest.approx(
        [0.2759, 0.4138, 0.3103], abs=1e-4
    )
    assert baselines.stick_breaking_log_probabilities(torch.zeros(2)).exp().tolist() == pytest.approx([0.5, 0.25, 0.25])


def test_fitted_cut_offs_recover_the_thresholds_and_nest_the_strategies():
    random = np.random.default_rng(0)
    scores = random.normal(0, 2, 6000)
    labels = np.digitize(scores + random.logistic(size=6000), (-1, 1.5)) - 1
    cutoffs = fit_cutoffs(scores, labels)
    sensitive, specific = ([cutoffs.call(score, strategy) for score in scores] for strategy in Strategy)
    assert (cutoffs.lower_threshold, cutoffs.upper_threshold) == pytest.approx((-1, 1.5), abs=0.1)
    assert set(zip(sensitive, specific, strict=True)) == {(-1, -1), (0, 0), (1, 0), (1, 1)}


def test_the_safety_cap_needs_19_positives_for_5_percent():
    assert safety_cap(np.arange(18.0), 0.05) == -np.inf
    assert safety_cap(np.arange(19.0), 0.05) == 0
    assert safety_cap(np.arange(80.0), 0.05) == 3


def test_auc_counts_ties_as_half():
    assert metrics.auc(np.array([0, 1]), np.array([1, 2])) == 0.875


def test_a_score_that_is_not_a_number_has_no_call():
    with pytest.raises(ValueError, match="no call"):
        Cutoffs(-1, 1, -2, 0, 2).call(float("nan"), Strategy.SENSITIVE)


def test_the_paper_s_backbone_gives_one_score_for_each_cube():
    with torch.inference_mode():
        assert DenseNet3d(growth=4).eval()(torch.zeros(2, 1, 48, 48, 48)).shape == (2, 128)
