from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greyzone import Refusal
from greyzone.tasks.lung.guidelines.brock import brock
from greyzone.tasks.lung.guidelines.bts import bts
from greyzone.tasks.lung.guidelines.facts import Earlier, Feature, Nodule, NoduleType
from greyzone.tasks.lung.guidelines.fleischner import fleischner
from greyzone.tasks.lung.guidelines.growth import growth, sphere_mm3, volume_noise_mm3
from greyzone.tasks.lung.guidelines.lung_rads import lung_rads


def solid(mm, feature=Feature.NONE, volume_mm3=None):
    return Nodule(NoduleType.SOLID, mm, mm, volume_mm3, feature=feature)


def part(mm, solid_mm):
    return Nodule(NoduleType.PART_SOLID, mm, mm, None, solid_mm, solid_mm)


def glass(mm):
    return Nodule(NoduleType.GROUND_GLASS, mm, mm)


BASELINE = [
    (Nodule(NoduleType.SOLID, 7.0, 4.9), "3"),
    *zip(map(solid, (5.9, 6.0, 7.9, 8.0, 14.9, 15.0)), ("2", "3", "3", "4A", "4A", "4B"), strict=True),
    *zip(
        (part(5.9, 3), part(6, 3), part(14, 5.9), part(14, 6), part(14, 7.9), part(14, 8)),
        ("2", "3", "3", "4A", "4A", "4B"),
        strict=True,
    ),
    (glass(29.9), "2"),
    (glass(30), "3"),
    (solid(9.9, Feature.JUXTAPLEURAL), "2"),
    (solid(10.0, Feature.JUXTAPLEURAL), "4A"),
    (solid(7.0, Feature.SPICULATED), "4X"),
    (solid(5.0, Feature.SPICULATED), "2"),
    (solid(20, Feature.BENIGN_CALCIFICATION), "1"),
    (solid(20, Feature.PROVEN_BENIGN), "2"),
    (solid(9, Feature.AIRWAY_SUBSEGMENTAL), "2"),
    (solid(9, Feature.AIRWAY_SECRETIONS), "2"),
    (solid(4, Feature.AIRWAY_SEGMENTAL), "4A"),
    (solid(20, Feature.CYST_THIN), "1"),
    (solid(20, Feature.CYST_ENLARGING), "3"),
    (solid(20, Feature.CYST_THICK), "4A"),
    (solid(20, Feature.CYST_MULTILOCULAR), "4A"),
    (solid(20, Feature.CYST_PROGRESSING), "4B"),
]


@pytest.mark.parametrize(("nodule", "category"), BASELINE)
def test_lung_rads_at_baseline(nodule, category):
    assert lung_rads(nodule).category == category


@pytest.mark.parametrize(
    ("nodule", "category"),
    [
        *zip(map(solid, (3.9, 4.0, 5.9, 6.0, 7.9, 8.0)), ("2", "3", "3", "4A", "4A", "4B"), strict=True),
        (part(5.9, 2), "3"),
        (part(6, 3.9), "4A"),
        (part(6, 4), "4B"),
        (glass(29.9), "2"),
        (glass(30), "3"),
        (solid(9, Feature.JUXTAPLEURAL), "2"),
        (solid(4, Feature.AIRWAY_SEGMENTAL), "4A"),
    ],
)
def test_lung_rads_of_a_new_nodule(nodule, category):
    assert lung_rads(nodule, new=True).category == category


@pytest.mark.parametrize(
    ("before", "was", "days", "now", "category"),
    [
        (solid(5.0), "2", 365, solid(6.6), "4A"),
        (solid(5.0), "2", 365, solid(6.5), "3"),
        (solid(7.0), "3", 182, solid(8.6), "4B"),
        (solid(4.0), "2", 90, solid(5.4), "2"),
        (solid(5.0), "2", 380, solid(6.6), "4A"),
        (solid(4.0), "2", 730, solid(5.8), "4B"),
        (solid(9.0), "4A", 90, solid(9.0), "3"),
        (solid(9.0), "3", 182, solid(9.0), "2"),
        (solid(9.0), "2", 365, solid(9.0), "2"),
        (solid(9.0), "4A", 14, solid(9.0), "4A"),
        (solid(16.0), "4B", 365, solid(16.0), "4B"),
        (solid(16.0), "4B", 365, solid(16.0, Feature.PROVEN_BENIGN), "2"),
        (solid(9.0), "", 90, solid(9.0), ""),
        (solid(5), "4A", 90, solid(5, Feature.AIRWAY_SEGMENTAL), "4B"),
        (solid(15), "4A", 90, solid(17, Feature.CYST_MULTILOCULAR), "4B"),
        (solid(7), "2", 365, solid(9, Feature.JUXTAPLEURAL), "4B"),
        (glass(12), "2", 365, part(12, 3.9), "4A"),
        (part(12, 2), "3", 182, part(12, 4), "4B"),
        (part(10, 3), "3", 182, part(14, 3), "3"),
        (glass(10), "2", 365, glass(21), "2"),
        (glass(29), "2", 365, glass(30), "3"),
        (glass(32), "3", 182, glass(32), "2"),
        (glass(32), "3", 182, glass(36), "3"),
    ],
)
def test_lung_rads_at_follow_up(before, was, days, now, category):
    assert lung_rads(now, [Earlier(before, days, was)]).category == category


def test_slow_growth_over_several_screens_is_4b_for_solid_but_not_for_ground_glass():
    assert lung_rads(solid(5.9), [Earlier(solid(3.9), 730, "2"), Earlier(solid(4.9), 365, "2")]).category == "4B"
    assert lung_rads(glass(12), [Earlier(glass(10), 730, "2"), Earlier(glass(11), 365, "2")]).category == "2"


def test_notes_flag_what_the_category_does_not_say():
    assert "By volume it would be 4A" in lung_rads(solid(7.5, volume_mm3=268)).notes[0]
    assert not lung_rads(solid(7.5, volume_mm3=267)).notes
    assert "doubled" in lung_rads(glass(21), [Earlier(glass(10), 365, "2")]).notes[0]


def test_the_next_scan_is_due_from_this_exam():
    assert lung_rads(solid(7)).due(date(2025, 8, 31)) == (date(2026, 2, 28),) * 2


sizes = st.integers(10, 400).map(lambda tenths: tenths / 10)


@given(st.sampled_from(NoduleType), st.sampled_from(Feature), sizes, sizes, st.floats(0.1, 0.9), st.booleans())
def test_a_larger_nodule_never_gets_a_lower_category(kind, feature, first_mm, second_mm, solid_share, new):
    smaller, larger = (
        Nodule(kind, mm, mm, sphere_mm3(mm), mm * solid_share, mm * solid_share, feature)
        for mm in sorted((first_mm, second_mm))
    )
    assert lung_rads(smaller, new=new).severity <= lung_rads(larger, new=new).severity
    for rule in (
        lambda n: fleischner(n, age_years=60, high_risk=True, multiple=new),
        lambda n: bts(n, age_years=60, brock_risk=0.2),
    ):
        assert rule(smaller).severity <= rule(larger).severity


@pytest.mark.parametrize(
    ("nodule", "high_risk", "multiple", "months", "words"),
    [
        (solid(5.4), False, False, None, "no routine"),
        (solid(5.5), False, False, (6, 12), "consider CT at 18–24"),
        (solid(8.4), True, False, (6, 12), "then CT at 18–24"),
        (solid(8.5), False, False, (3, 3), "PET/CT"),
        (solid(5), True, False, (12, 12), "optional"),
        (solid(5), False, True, None, "no routine"),
        (solid(5), True, True, (12, 12), "optional"),
        (solid(6), False, True, (3, 6), "consider CT at 18–24"),
        (solid(12), True, True, (3, 6), "then CT at 18–24"),
        (glass(5.4), True, False, None, "no routine"),
        (glass(6), False, False, (6, 12), "every 2 years"),
        (part(5, 2), True, False, None, "no routine"),
        (part(6, 2), False, False, (3, 6), "yearly"),
        (glass(5), False, True, (3, 6), "2 and 4 years"),
        (glass(6), False, True, (3, 6), "most suspicious"),
        (solid(9, Feature.BENIGN_CALCIFICATION), True, False, None, "no routine"),
    ],
)
def test_fleischner_at_baseline(nodule, high_risk, multiple, months, words):
    advice = fleischner(nodule, age_years=35, high_risk=high_risk, multiple=multiple)
    assert advice.months == months
    assert words in advice.next_step


@pytest.mark.parametrize(
    ("before", "now", "category"),
    [
        (solid(6), solid(8), "Work-up"),
        (solid(6), solid(7.4), "CT at 12–18 months"),
        (part(12, 6), part(12, 6), "Work-up"),
        (part(12, 5), part(12, 5), "CT at 12 months"),
    ],
)
def test_fleischner_after_six_months(before, now, category):
    assert fleischner(now, [Earlier(before, 182)], age_years=60, high_risk=True, multiple=False).category == category


def test_fleischner_never_assumes_what_it_was_not_told():
    assert fleischner(solid(7), age_years=None, high_risk=True, multiple=False).needs
    assert fleischner(solid(7), age_years=60, high_risk=None, multiple=False).needs
    assert fleischner(solid(7), age_years=34, high_risk=True, multiple=False).category == "Not applicable"
    assert (
        fleischner(solid(7), age_years=60, high_risk=True, multiple=False, excluded=True).category == "Not applicable"
    )


@pytest.mark.parametrize(
    ("nodule", "risk", "category"),
    [
        (solid(4.9), None, "No follow-up"),
        (solid(5.5, volume_mm3=79), None, "No follow-up"),
        (solid(5.0), None, "CT at 12 months"),
        (solid(5.5, volume_mm3=80), None, "CT at 3 months"),
        (solid(6.0), None, "CT at 3 months"),
        (solid(8.2, volume_mm3=299), None, "CT at 3 months"),
        (solid(8.2, volume_mm3=300), None, ""),
        (solid(8.0), 0.099, "CT at 3 months"),
        (solid(8.0), 0.10, "PET-CT"),
        (solid(9.9, Feature.JUXTAPLEURAL), None, "No follow-up"),
        (glass(4.9), None, "No follow-up"),
        (glass(5), None, "CT at 3 months"),
    ],
)
def test_bts_at_baseline(nodule, risk, category):
    assert bts(nodule, age_years=18, brock_risk=risk).category == category


@pytest.mark.parametrize(
    ("volume_mm3", "days", "category"),
    [
        (124, 90, "CT at 9 months"),
        (125, 90, "Work-up"),
        (200, 400, "Work-up"),
        (200, 401, "Biopsy or surveillance"),
        (200, 600, "Biopsy or surveillance"),
        (200, 601, "Slow growth"),
        (124, 365, "No follow-up"),
        (85, 365, "No follow-up"),
    ],
)
def test_bts_tests_25_percent_first_and_then_the_doubling_time(volume_mm3, days, category):
    before = [Earlier(solid(6, volume_mm3=100), days)]
    assert bts(solid(6, volume_mm3=volume_mm3), before, age_years=60, brock_risk=None).category == category


@pytest.mark.parametrize(("volume_mm3", "category"), [(59, "No follow-up"), (60, "CT at 3 months")])
def test_bts_does_not_discharge_a_tiny_nodule_that_has_doubled(volume_mm3, category):
    before = [Earlier(solid(3.9, volume_mm3=30), 90)]
    assert bts(solid(4.8, volume_mm3=volume_mm3), before, age_years=60, brock_risk=None).category == category


@pytest.mark.parametrize("feature", [Feature.AIRWAY_SEGMENTAL, Feature.CYST_PROGRESSING])
def test_only_lung_rads_classifies_airway_nodules_and_cysts(feature):
    assert "does not cover" in bts(solid(4, feature), age_years=60, brock_risk=0.01).needs
    assert "does not cover" in fleischner(solid(4, feature), age_years=60, high_risk=False, multiple=False).needs


def test_bts_follows_longer_what_is_subsolid_or_measured_by_diameter():
    assert bts(solid(6), [Earlier(solid(6), 365)], age_years=60, brock_risk=None).months == (12, 12)
    assert bts(glass(8), [Earlier(glass(8), 91)], age_years=60, brock_risk=0.05).months == (9, 9)
    assert bts(glass(8), [Earlier(glass(8), 91)], age_years=60, brock_risk=0.10).category == "Discuss"
    assert bts(part(8, 3), [Earlier(glass(8), 91)], age_years=60, brock_risk=0.05).category == "Work-up"


@pytest.mark.parametrize(
    ("age", "female", "family", "emphysema", "nodule", "upper", "count", "logit", "percent"),
    [
        (62, True, False, False, solid(10), False, 4, -3.0584, 4.49),
        (62, False, False, False, solid(4), False, 1, -6.5420, 0.14),
        (65, False, False, False, solid(8), True, 1, -3.3038, 3.54),
        (55, False, False, True, glass(15), True, 1, -1.7992, 14.19),
        (
            70,
            True,
            True,
            True,
            Nodule(NoduleType.PART_SOLID, 10, 6, feature=Feature.SPICULATED),
            True,
            2,
            -0.2646,
            43.42,
        ),
    ],
)
def test_brock_has_its_reference_values(age, female, family, emphysema, nodule, upper, count, logit, percent):
    risk = brock(
        nodule,
        age_years=age,
        female=female,
        family_history=family,
        emphysema=emphysema,
        upper_lobe=upper,
        nodule_count=count,
    )
    assert (risk.logit, risk.probability) == pytest.approx((logit, percent / 100), abs=1e-4)
    assert not risk.warnings


def test_brock_refuses_no_size_and_warns_outside_its_population():
    person = {"female": True, "family_history": False, "emphysema": False, "upper_lobe": True, "nodule_count": 1}
    assert len(brock(solid(31), age_years=49, new=True, **person).warnings) == 3
    with pytest.raises(Refusal):
        brock(solid(0), age_years=60, **person)


@pytest.mark.parametrize(
    ("before", "after", "days", "doubling"),
    [
        (100, 200, 365, 365.0),
        (100, 150, 90, 153.9),
        (300, 460, 365, 591.9),
        (120, 160, 365, 879.4),
        (100, 125, 90, 279.6),
        (sphere_mm3(6), sphere_mm3(7.6), 365, 356.8),
    ],
)
def test_doubling_times(before, after, days, doubling):
    assert growth(before, after, days).doubling_days == pytest.approx(doubling, abs=0.05)


def test_a_nodule_that_did_not_grow_has_no_doubling_time():
    assert growth(200, 200, 90).doubling_days is growth(200, 100, 90).doubling_days is None
    for impossible in ((100, 200, 0), (0, 200, 90)):
        with pytest.raises(Refusal):
            growth(*impossible)


def test_measurement_noise_follows_the_qiba_profile():
    within, beyond = growth(268, 400, 365), growth(268, 524, 365)
    assert (round(within.noise_mm3), within.exceeds_noise, round(beyond.noise_mm3), beyond.exceeds_noise) == (
        160,
        False,
        175,
        True,
    )
    variations = [volume_noise_mm3(volume) / volume / 1.96 for volume in (113, 179, 180, 268, 382, 524, 697, 905, 5000)]
    assert variations == pytest.approx([0.29, 0.29, 0.23, 0.19, 0.16, 0.14, 0.12, 0.11, 0.11])
    assert volume_noise_mm3(112) is None
