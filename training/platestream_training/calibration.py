"""Fitting each engine's confidence to how often it is right on held-out pictures."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from platestream_locate.geometry import bounds
from platestream_refine.confidence import Calibration, ConfidenceModel
from platestream_refine.rivals import one_for_each_place
from platestream_refine.stage import Refine
from platestream_shared.alphabet import fold
from platestream_shared.arrays import Floats, shared_area
from platestream_shared.engines import Engine
from platestream_shared.messages import Frame, Options, Raster, Sighting
from platestream_shared.stages import Stage, advance
from platestream_training.calibration_views import View, held_out_views

log = logging.getLogger(__name__)

# The facts that each part of the confidence may use, and whether they can only raise or lower it.
CHARACTERS = {"text": 1, "agreement": 1, "format": 1, "short": -1, "whole": 1, "constant": 0}
PLATE = {"plate": 1, "reader's plate": 1, "format": 1, "short": -1, "text": 1, "constant": 0}
WHOLE = {"whole": 1, "uncovered": 1, "format": 1, "short": -1, "text": 1, "constant": 0}
CONFIRMED_RIGHT, HIDDEN_CONFIRMED = 0.997, 0.015
"""As the labels have it, wrong ones included."""
MIN_CONFIRMED = 0.2
"""An engine that is never so sure, as `classic`, still confirms up to this share of right reads."""
WRONG_LABELS = 0.003
"""So many clear reads disagree with their labels because the labels are wrong."""
RARE = 0.15
"""The weight of what is no plate or not whole. The views hold far more of it than a road does."""
THRESHOLDS = (0.9, 0.92, 0.94, 0.95, 0.96, 0.97, 0.98, 0.985, 0.99)
_NO_NETWORK = {
    name: Sighting.model_fields[name].default
    for name in ("sequence", "sequence_score", "doubts", "layout", "countries", "states")
}


@dataclass(frozen=True)
class Example:
    facts: dict[str, float]
    is_plate: bool
    whole: bool
    spelled: bool

    @property
    def right(self) -> bool:
        return self.is_plate and self.whole and self.spelled

    @property
    def weight(self) -> float:
        return 1 if self.is_plate and self.whole else RARE


def calibrate(data: Path, stages: Mapping[str, Stage], refine: Refine, seed: int) -> Calibration:
    cases = cases_of(held_out_views(data, seed), stages, refine)
    return Calibration(engines={engine: fitted(own, engine) for engine, own in cases.items()})


def cases_of(
    views: Iterable[View], stages: Mapping[str, Stage], refine: Refine
) -> dict[Engine, list[Example]]:
    readers = {name: stage for name, stage in stages.items() if stage is not refine}
    cases: dict[Engine, list[Example]] = {engine: [] for engine in Engine}
    for view in views:
        frame = Frame(source="", captured_at=0, options=Options(), route=Engine.FUSED.stages)
        frame.picture = Raster.of(view.pixels)
        (frame,) = advance([frame], readers)
        for engine in Engine:
            frame.options = Options(engine=engine)
            cases[engine] += _judged(frame, view, refine)
    return cases


def _judged(frame: Frame, view: View, refine: Refine) -> Iterator[Example]:
    """The frame has every reader's answers; an engine is given only its own."""
    engine, sightings = frame.options.engine, frame.sightings
    if engine == Engine.CLASSIC:
        sightings = [sighting.model_copy(update=_NO_NETWORK) for sighting in sightings]
    scores = [None] * len(sightings) if engine == Engine.NEURAL else refine.glyph_scores(sightings)
    verdicts = [refine.judge(frame, *pair) for pair in zip(sightings, scores, strict=True)]
    for sighting, own, settled in zip(
        sightings, verdicts, one_for_each_place(verdicts), strict=True
    ):
        elsewhere = view.box and shared_area(view.box, bounds(np.array(sighting.quad))) < 0.7
        outdone = not settled.plate and any(verdict.plate for verdict in verdicts)
        if own.facts and not elsewhere and not outdone:
            spelled = bool(own.ranking) and own.ranking[0].text == fold(view.text or "")
            # A cover that leaves the text readable is neither a fault nor a clear view.
            if view.whole or not spelled:
                yield Example(own.facts, view.text is not None, view.whole, spelled)


def fitted(cases: list[Example], engine: Engine) -> ConfidenceModel:
    plates = [case for case in cases if case.is_plate]
    whole = [case for case in plates if case.whole]
    scale = ConfidenceModel(
        plate=_weights(PLATE, cases, [case.is_plate for case in cases]),
        whole=_weights(WHOLE, plates, [case.whole for case in plates]),
        weights=_weights(CHARACTERS, whole, [case.spelled for case in whole], WRONG_LABELS),
        confirmed_from=THRESHOLDS[-1],
    )
    confidence = np.array([scale.legible(c.facts) * scale.all_shows(c.facts) for c in cases])
    right = np.array([case.right for case in cases])
    not_whole = np.array([case.is_plate and not case.whole for case in cases])
    weights = np.array([case.weight for case in cases])
    for threshold in reversed(THRESHOLDS):
        if not (confirmed := confidence >= threshold).any():
            continue
        precision = np.average(right[confirmed], weights=weights[confirmed])
        slipped = confirmed[not_whole].mean()
        log.info(
            "%s from %g: %.2f%% right, %.1f%% of right reads, %.1f%% of those not whole",
            *(engine, threshold, 100 * precision, 100 * confirmed[right].mean(), 100 * slipped),
        )
        good = precision >= CONFIRMED_RIGHT and slipped <= HIDDEN_CONFIRMED
        if good or confirmed[right].mean() < MIN_CONFIRMED:
            scale.confirmed_from = threshold
    return scale


def _weights(
    signs: dict[str, int], cases: list[Example], truth: list[bool], mislabelled: float = 0
) -> dict[str, float]:
    """A logistic regression, which allows for `mislabelled` cases and keeps to the `signs`."""
    # An engine's facts that never vary belong to a reader which it does not have.
    names = [n for n in signs if n == "constant" or len({case.facts[n] for case in cases}) > 1]
    table = np.array([[case.facts[name] for name in names] for case in cases])
    counts = np.array([case.weight for case in cases])

    def surprise(weights: Floats) -> float:
        chance = expit(table @ weights) * (1 - mislabelled)
        likelihood = np.where(truth, chance, 1 - chance) + 1e-12
        return float(weights @ weights / 2 - counts @ np.log(likelihood))

    limits = [{1: (0, None), -1: (None, 0), 0: (None, None)}[signs[name]] for name in names]
    best = minimize(surprise, np.zeros(len(names)), bounds=limits).x.round(3).tolist()
    return {name: weight for name, weight in zip(names, best, strict=True) if weight}
