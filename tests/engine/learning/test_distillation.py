import pytest
import torch

from greyzone.learning.distillation import MetaRegulariser, View, attention_distance, guidance, output_distance


def view(logits=(0.0, 0.0), pixels=(1.0, 2.0), learning=False):
    return View(torch.tensor([logits], requires_grad=learning), [torch.tensor([[pixels]], requires_grad=learning)])


def test_attention_ignores_scale_and_is_2_when_disjoint():
    assert attention_distance(view(), view(pixels=(-3.0, -6.0))).item() == pytest.approx(0, abs=1e-6)
    assert attention_distance(view(pixels=(1.0, 0.0)), view(pixels=(0.0, 1.0))).item() == pytest.approx(2)


def test_opposite_logits_are_2_apart():
    assert output_distance(view((1.0, 0.0)), view((0.0, 1.0))).item() == 2


def test_guides_get_no_gradient_and_the_baseline_can_be_switched_off():
    student, previous, baseline = (view((k, 0.0), (k, 2.0), learning=True) for k in (1.0, 2.0, 3.0))
    guidance(student, previous, baseline).backward()
    assert [own.logits.grad is own.activations[0].grad is None for own in (student, previous, baseline)] == [
        False,
        True,
        True,
    ]
    assert (
        guidance(student, previous, baseline, 0.0)
        == guidance(student, previous)
        < guidance(student, previous, baseline)
    )


@pytest.mark.parametrize(("norm", "stepped", "expected"), [("l2", 0.9, -0.18), ("l1", 0.95, -0.095)])
def test_the_meta_gradient_has_its_reference_value(norm, stepped, expected):
    weights, seen = {"w": torch.ones(1)}, []
    regulariser = MetaRegulariser(weights, norm, scale=1, initial=0.5, inner_rate=0.1)

    def guided(own):
        seen.append(own["w"].item())
        return own["w"].square().sum() / 2

    gradient = regulariser.meta_gradients(weights, lambda own: 0 * own["w"].sum(), guided)["w"]
    assert (seen[0], gradient.item()) == pytest.approx((stepped, expected))


def test_coefficients_never_go_negative():
    weights = {"w": torch.ones(1)}
    regulariser = MetaRegulariser(weights, initial=1e-4, meta_rate=0.1)
    regulariser.learn(weights, lambda own: 0 * own["w"].sum(), lambda own: -own["w"].sum())
    assert regulariser.coefficients["w"].item() == 0
