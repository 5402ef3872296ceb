"""What the data allow, in plain words. The reader never chooses an algorithm."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from greyzone.domain.calls import Call
from greyzone.training.cases import Case

LEAST_TO_TRAIN = 10
LEAST_TO_JUDGE, LEAST_OF_A_CLASS = 100, 5
_LEAST_POSITIVES, _LEAST_UNLABELLED, _LEAST_PAIRS, _LEAST_AT_A_SITE = 10, 30, 5, 10


@dataclass(frozen=True, slots=True)
class Plan:
    labels: dict[Call, int]
    judging: dict[Call, int]
    unlabelled: int
    pairs: int
    sites: int

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Plan":
        training = [case for case in cases if case.trains]
        at_sites = Counter(case.site for case in training if case.label is not None and case.site)
        return cls(
            labels={call: sum(case.label is call for case in training) for call in Call},
            judging={call: sum(case.label is call and case.judges for case in cases) for call in Call},
            unlabelled=sum(case.label is None for case in training),
            pairs=sum(bool(case.earlier) for case in training),
            sites=sum(count >= _LEAST_AT_A_SITE for count in at_sites.values()),
        )

    @property
    def can_train(self) -> bool:
        return sum(self.labels.values()) >= LEAST_TO_TRAIN

    @property
    def has_every_class(self) -> bool:
        return min(self.labels.values()) >= LEAST_OF_A_CLASS

    @property
    def uses_unlabelled(self) -> bool:
        return self.labels[Call.POSITIVE] >= _LEAST_POSITIVES and self.unlabelled >= _LEAST_UNLABELLED

    @property
    def uses_follow_up(self) -> bool:
        return self.pairs >= _LEAST_PAIRS

    @property
    def uses_sites(self) -> bool:
        return self.sites >= 2

    @property
    def still_needed(self) -> str:
        """What a verdict on a new model lacks; blank where nothing."""
        scarce = {call: LEAST_OF_A_CLASS - count for call, count in self.judging.items() if count < LEAST_OF_A_CLASS}
        if not (more := max(LEAST_TO_JUDGE - sum(self.judging.values()), sum(scarce.values()))):
            return ""
        among = ", with at least " + " and ".join(f"{n} {call.word}" for call, n in scarce.items()) if scarce else ""
        return f"Label {more} more case{'s' * (more > 1)} on the Label screen{among}."

    def lines(self, unmarked_studies: int) -> list[str]:
        counts = ", ".join(f"{count:,} {call.word}" for call, count in self.labels.items())
        steps = {
            # Whether it applies: what is done, and what would unlock it
            "labels": (
                self.can_train,
                f"Learn from your labels ({counts}), staying close to the base model.",
                f"There are too few labels to learn from ({counts}); it takes {LEAST_TO_TRAIN}.",
            ),
            "unlabelled": (
                self.uses_unlabelled,
                f"Look for likely positives among {self.unlabelled:,} unlabelled findings (PU learning).",
                f"{_LEAST_POSITIVES} positives and {_LEAST_UNLABELLED} unlabelled findings would unlock PU learning.",
            ),
            "follow-up": (
                self.uses_follow_up,
                f"Let earlier visits guide {self.pairs:,} follow-up findings (distillation).",
                f"{_LEAST_PAIRS} lesions with accepted matches across dated visits would unlock follow-up "
                "distillation.",
            ),
            "sites": (
                self.uses_sites,
                f"Weaken what is peculiar to each of {self.sites} sites or scanner makes (stable learning).",
                f"{_LEAST_AT_A_SITE} labels from each of two sites or scanner makes would unlock stable learning.",
            ),
            "gate": (
                not self.still_needed,
                f"Compare old and new on {sum(self.judging.values()):,} held-out labels, and switch only "
                "if the new one is better.",
                f"A new model cannot be judged yet: only blind, imported and outcome labels count. {self.still_needed}",
            ),
        }
        doing = [done for applies, done, _ in steps.values() if applies and self.can_train]
        lacking = [unlock for applies, _, unlock in steps.values() if not applies]
        return (
            doing
            + lacking
            + [f"{unmarked_studies:,} studies need marking, and contribute nothing yet."] * bool(unmarked_studies)
        )
