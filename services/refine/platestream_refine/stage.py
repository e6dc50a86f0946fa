"""The `refine` stage: look-alikes, plate formats, and the fusion of the readers."""

import math
from dataclasses import dataclass

import numpy as np

from platestream_refine.confidence import Calibration, evidence, plate_odds
from platestream_refine.formats import Formats
from platestream_refine.fusion import Fusion, Weighed
from platestream_refine.harris import LookAlikes
from platestream_refine.lattice import combined, read_lattice
from platestream_shared.arrays import Floats, shared_area
from platestream_shared.engines import Engine
from platestream_shared.errors import SetupError
from platestream_shared.messages import Frame, Options, Sighting, array_of, sightings_of
from platestream_shared.results import Candidate, Plate
from platestream_shared.stages import Resources

LOWEST_CONFIDENCE = 0.1
LOWEST_PLATE_ODDS = 0.5
WORTH_OF_A_CHARACTER, SAME_PLACE = 1.3, 0.8
MOST_CANDIDATES, LEAST_CANDIDATE = 5, 0.005
_SPENT: dict[str, object] = {
    "rows": [],
    "glyphs": None,
    "tree": None,
    "svm": None,
    "sequence": None,
}


@dataclass(frozen=True)
class Verdict:
    ranking: list[Weighed]
    plate: Plate | None
    reason: str


class Refine:
    def __init__(self, resources: Resources) -> None:
        self.formats = Formats(resources.formats)
        self.look_alikes = LookAlikes.load(resources.model("harris.json", __file__))
        self.calibration = Calibration.load(resources.model("confidence.json", __file__))

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        scores = iter(self.glyph_scores(sightings_of(frames)))
        for frame in frames:
            own = [(sighting, next(scores)) for sighting in frame.sightings]
            try:
                verdicts = one_for_each_place([self.judge(frame, *pair) for pair in own])
            except SetupError as error:  # the sender knows a region that this worker does not
                frame.fail(str(error))
                continue
            read = [(v.plate, s) for v, s in zip(verdicts, frame.sightings, strict=True) if v.plate]
            read.sort(key=lambda pair: -pair[0].confidence)
            frame.plates = [plate for plate, _ in read]
            if frame.options.engine == Engine.FUSED:
                frame.agreed = [(v.ranking[0].classic or 0) > 0.5 for v in verdicts if v.plate]
            frame.sightings = [s.model_copy(update=_SPENT) for _, s in read if frame.camera]
        return frames

    def glyph_scores(self, sightings: list[Sighting]) -> list[Floats | None]:
        """Tree and SVM as one, after Harris. None where the engine has no glyphs."""
        segmented = [sighting for sighting in sightings if sighting.svm]
        if not segmented:
            return [None] * len(sightings)
        svm, tree, glyphs = (
            np.concatenate([array_of(getattr(sighting, name)) for sighting in segmented])
            for name in ("svm", "tree", "glyphs")
        )
        scores = combined(svm, tree)
        self.look_alikes.settle(glyphs, scores)
        shares: list[Floats | None] = []
        for sighting in sightings:
            count = sighting.svm.shape[0] if sighting.svm else 0
            shares.append(scores[:count] if sighting.svm else None)
            scores = scores[count:]
        return shares

    def fusion(self, options: Options) -> Fusion:
        shapes = self.formats.of_region(options.region)
        return Fusion(self.formats, shapes, options.region is not None, options.strict)

    @staticmethod
    def ranking(fusion: Fusion, sighting: Sighting, glyph_scores: Floats | None) -> list[Weighed]:
        classic = None if glyph_scores is None else read_lattice(sighting.rows, glyph_scores)
        return fusion.rank(sighting.sequence, classic)

    @staticmethod
    def plate_like(sighting: Sighting) -> bool:
        return plate_odds(sighting) >= LOWEST_PLATE_ODDS

    def judge(self, frame: Frame, sighting: Sighting, glyph_scores: Floats | None) -> Verdict:
        fusion = self.fusion(frame.options)
        ranking = self.ranking(fusion, sighting, glyph_scores)
        if not self.plate_like(sighting):
            return Verdict(ranking, None, "It does not look enough like a plate.")
        if not ranking:
            return Verdict(ranking, None, "No text was read that could be a plate's.")
        scale = self.calibration.engines[frame.options.engine]
        confidence = scale.confidence(evidence(ranking[0], sighting))
        if confidence < LOWEST_CONFIDENCE:
            return Verdict(ranking, None, f"The best text is too doubtful ({confidence:.3f}).")
        rest = min(1 - confidence, confidence) / max(1e-9, 1 - ranking[0].probability)
        chances = [confidence, *(rest * other.probability for other in ranking[1:MOST_CANDIDATES])]
        candidates = [
            Candidate(
                text=fusion.spell(weighed.text, sighting.sequence), confidence=round(chance, 4)
            )
            for weighed, chance in zip(ranking, chances, strict=False)
            if chance >= LEAST_CANDIDATE
        ]
        shapes = self.formats.fitting(candidates[0].text, fusion.shapes)
        sure = confidence >= scale.confirmed_from
        plate = Plate(
            text=candidates[0].text,
            confidence=candidates[0].confidence,
            confirmed=sure and not sighting.cut_off,
            box=_box(sighting, frame),
            quad=sighting.quad,
            region=self.formats.region(shapes if fusion.hinted else shapes & self.formats.telling),
            candidates=candidates,
        )
        if sighting.cut_off:
            return Verdict(ranking, plate, "Not confirmed: the frame's edge may hide a part of it.")
        state = (
            "Confirmed: the confidence reaches"
            if sure
            else "Not confirmed: the confidence is below"
        )
        return Verdict(ranking, plate, f"{state} {scale.confirmed_from:g}.")


def one_for_each_place(verdicts: list[Verdict]) -> list[Verdict]:
    """A part of a plate reads as well as the whole, so length counts between rival views."""
    read = {index: verdict.plate for index, verdict in enumerate(verdicts) if verdict.plate}
    worth = {i: p.confidence * math.pow(WORTH_OF_A_CHARACTER, len(p.text)) for i, p in read.items()}
    settled, kept = list(verdicts), list[Plate]()
    for index in sorted(read, key=lambda index: -worth[index]):
        if all(shared_area(read[index].box, other.box) < SAME_PLACE for other in kept):
            kept.append(read[index])
        else:
            reason = "Another view of the same place was read better."
            settled[index] = Verdict(verdicts[index].ranking, None, reason)
    return settled


def _box(sighting: Sighting, frame: Frame) -> tuple[int, int, int, int]:
    xs, ys = zip(*sighting.quad, strict=True)
    right, bottom = (
        min(math.ceil(max(xs)), frame.width or 0),
        min(math.ceil(max(ys)), frame.height or 0),
    )
    return max(0, int(min(xs))), max(0, int(min(ys))), right, bottom
