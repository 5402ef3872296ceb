import pytest

from greyzone import Refusal
from greyzone.domain.calls import Call, Strategy
from greyzone.domain.errors import NoCall
from greyzone.models.cards import bundled_folder
from greyzone.models.loaded import call_model
from greyzone.tasks.brain import rules
from greyzone.tasks.brain.measures import measure
from greyzone.tasks.sample import Sample


def case(side_mm3, **person):
    return Sample.of_facts({"left_mm3": side_mm3, "right_mm3": side_mm3, "icv_mm3": 1.45e6, **person})


def score(sample):
    return call_model(bundled_folder("brain", "call")).score(sample)


def test_the_call_follows_the_volume():
    calls = [score(case(volume, age_years=72, female=1)).call(Strategy.SENSITIVE) for volume in (4600, 3300, 1900)]
    assert calls == list(Call)


def test_the_card_can_tell_when_measurement_error_could_change_the_call():
    doubtful = [
        score(case(volume, age_years=72, female=1)).could_change(Strategy.SENSITIVE)
        for volume in range(1500, 5500, 200)
    ]
    assert (doubtful[0], any(doubtful), doubtful[-1]) == (False, True, False)


@pytest.mark.parametrize(
    ("person", "reason"),
    [
        ({"female": 1}, "needs the patient's age"),
        ({"age_years": 70}, "sex"),
        ({"age_years": 45, "female": 0}, "fitted on ages 60"),
    ],
)
def test_it_measures_but_gives_no_call_without_a_fitting_age_and_sex(person, reason):
    assert measure(case(3500, **person))["left_mm3"] == 3500
    with pytest.raises(NoCall, match=reason):
        score(case(3500, **person))


def test_volumes_in_the_wrong_unit_are_refused():
    with pytest.raises(Refusal, match=r"left_mm3 is 3\.5"):
        measure(case(3.5))


def test_about_one_healthy_older_person_in_twenty_is_under_the_5th_percentile(data):
    from greyzone.training.bundled.oasis import read_oasis

    percentiles = [measure(p.sample)["total_percentile"] for p in read_oasis(data) if p.label is Call.NEGATIVE]
    assert 0.01 < sum(p < 5 for p in percentiles) / len(percentiles) < 0.10
    assert 0.35 < sum(p < 50 for p in percentiles) / len(percentiles) < 0.65


def test_the_worked_atrophy_rate_is_within_noise():
    rate = rules.atrophy(6400, 6100, 548)
    assert (rate.percent_a_year, rate.noise_percent_a_year * 548 / 365.25) == pytest.approx((3.12, 5.54), abs=0.005)
    assert not rate.exceeds_noise


def test_the_mta_limit_rises_at_75():
    assert [rules.mta_is_abnormal(*case) for case in ((1, 74), (2, 74), (2, 75), (3, 75))] == [False, True, False, True]


def test_implausible_volumes_and_asymmetry_are_pointed_out():
    assert not rules.implausibilities(3400, 3700, 1.4e6)
    assert len(rules.implausibilities(1200, 3700, 0.7e6)) == 3
