"""Scoring reads against labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from platestream_shared.alphabet import fold
from platestream_shared.arrays import shared_area
from platestream_shared.results import Model, Plate, Result
from platestream_training.labels import Labelled


@dataclass(frozen=True)
class ScoredPhoto:
    label: Labelled
    result: Result

    @property
    def right(self) -> bool:
        return self.matches(fold)

    def matches(self, spelling: Callable[[str], str]) -> bool:
        """Every labelled text is among the best reads, with one spare for an unlabelled plate."""
        if self.result.error:
            return False
        if not self.label.plates:
            return not self.result.plates
        best = {spelling(plate.text) for plate in self.result.plates[: len(self.label.plates) + 1]}
        return all(spelling(text) in best for text in self.label.texts)

    def judged(self) -> list[tuple[Plate, bool]]:
        """The reads that the label can speak for, and whether each is right.

        Where labels have boxes, a read elsewhere may be of a plate that nobody labelled.
        """
        texts = set(map(fold, self.label.texts))
        boxed = bool(self.label.plates) and all(plate.box for plate in self.label.plates)
        boxes = [plate.box for plate in self.label.plates if plate.box and plate.text]
        return [
            (plate, fold(plate.text) in texts)
            for plate in self.result.plates
            if plate.text
            and (
                fold(plate.text) in texts
                or not boxed
                or any(shared_area(plate.box, box) > 0.3 for box in boxes)
            )
        ]


class Score(Model):
    """Shares are in per cent."""

    photos: int
    accuracy: float | None
    unfolded: float | None
    false_reads: int
    confirmed: int
    confirmed_wrong: int
    right_confirmed: float | None

    @classmethod
    def of(cls, marked: list[ScoredPhoto]) -> Self:
        scored = [one for one in marked if one.label.texts or not one.label.plates]
        reads = [read for one in scored for read in one.judged()]
        return cls(
            photos=len(scored),
            accuracy=_percent([one.right for one in scored]),
            unfolded=_percent([one.matches(str) for one in scored]),
            false_reads=sum(not right for _, right in reads),
            confirmed=sum(plate.confirmed for plate, _ in reads),
            confirmed_wrong=sum(plate.confirmed and not right for plate, right in reads),
            right_confirmed=_percent([plate.confirmed for plate, right in reads if right]),
        )


def _percent(marks: list[bool]) -> float | None:
    return round(100 * sum(marks) / len(marks), 1) if marks else None
