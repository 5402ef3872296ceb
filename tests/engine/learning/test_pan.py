import math

import pytest
import torch
from torch import nn

from greyzone.learning.pan import Pan, jensen_shannon


def logit(*probabilities):
    return torch.tensor(probabilities, dtype=torch.float64).logit()


@pytest.mark.parametrize(("epsilon", "expected"), [(0.0, 0.0915 - 0.3348), (0.01, -0.2384)])
def test_the_kl_form_has_its_reference_values(epsilon, expected):
    assert Pan("kl", epsilon=epsilon).disagreement(logit(0.8), logit(0.6)).item() == pytest.approx(expected, abs=1e-4)


def test_the_js_terms_have_their_reference_values():
    first = torch.cat([logit(0.8, 0.8), torch.tensor([30.0, 30.0])])
    assert jensen_shannon(first, logit(0.6, 0.4, 0.8, 0.5)).tolist() == pytest.approx(
        [0.0242, 0.0863, 0.0749, 0.2158], abs=1e-4
    )


def test_js_is_symmetric_and_bounded():
    first, second = torch.randn(2, 500, generator=torch.Generator().manual_seed(0), dtype=torch.float64) * 40
    divergences = jensen_shannon(first, second)
    torch.testing.assert_close(divergences, jensen_shannon(second, first))
    assert -1e-12 <= divergences.min() <= divergences.max() <= math.log(2) + 1e-12


@pytest.mark.parametrize("divergence", ["kl", "js"])
def test_the_classifier_is_drawn_towards_a_discriminator_that_has_an_opinion(divergence):
    pan, classifier = Pan(divergence), logit(0.3).requires_grad_()
    assert pan.disagreement(logit(0.5), logit(0.9)).item() == pan.disagreement(logit(0.9), logit(0.5)).item() == 0
    pan.disagreement(logit(0.8), classifier).backward()
    assert classifier.grad < 0


@pytest.mark.parametrize("divergence", ["kl", "js"])
def test_two_gaussians_are_separated_from_positives_alone(divergence):
    torch.manual_seed(0)
    classes = torch.randint(2, (4000,))
    points = torch.randn(4000, 2) + 2 * classes[:, None] - 1
    positives = torch.randn(200, 2) + 1
    networks = [nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 1)) for _ in range(2)]
    Pan(divergence).fit(
        *networks,
        lambda: (positives[torch.randint(200, (64,))], points[torch.randint(2000, (64,))]),
        steps=500,
        learning_rate=3e-3,
    )
    assert ((networks[1](points[2000:])[:, 0] > 0) == classes[2000:]).float().mean() > 0.88
