"""Choosing among several verdicts on the same plate."""

import math
from collections import defaultdict
from dataclasses import replace

from platestream_refine.verdicts import Verdict
from platestream_shared.alphabet import fold
from platestream_shared.arrays import shared_area
from platestream_shared.results import Plate

WORTH_OF_A_CHARACTER, SAME_PLACE = 1.3, 0.8


def better_of(hinted: Verdict, unhinted: Verdict, *, foreign: bool) -> Verdict:
    """A hint never costs a confirmation, nor the text of a plate that is known to be `foreign`."""
    if not (hinted.plate and unhinted.plate):
        return hinted if hinted.plate else unhinted
    if fold(hinted.plate.text) != fold(unhinted.plate.text):
        return unhinted if unhinted.plate.confirmed or foreign else hinted
    return unhinted if unhinted.plate.confirmed > hinted.plate.confirmed else hinted


def one_for_each_place(verdicts: list[Verdict]) -> list[Verdict]:
    read = {index: verdict.plate for index, verdict in enumerate(verdicts) if verdict.plate}
    settled = list(verdicts)
    kept = list[Plate]()
    worth: dict[str, float] = defaultdict(float)
    for index, plate in read.items():
        worth[plate.text] = max(worth[plate.text], _worth(plate, verdicts[index].legible))
    # Of views that agree on the text, the surest speaks.
    for index in sorted(
        read, key=lambda i: (-worth[read[i].text], -read[i].confirmed, -read[i].confidence)
    ):
        if all(shared_area(read[index].box, other.box) < SAME_PLACE for other in kept):
            kept.append(read[index])
        else:
            reason = "Another view of the same place was read better."
            settled[index] = replace(verdicts[index], plate=None, reason=reason)
    return settled


def _worth(plate: Plate, legible: float) -> float:
    """A part of a plate reads as well as the whole, and a slogan on it too, so size counts."""
    height = math.dist(plate.quad[0], plate.quad[3])
    chance = 0.05 + (plate.confidence + legible) / 2
    return chance * math.pow(WORTH_OF_A_CHARACTER, len(plate.text)) * math.sqrt(height)
