"""Fitting each engine's confidence to how often it is right on held-out pictures."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from random import Random

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from platestream_locate.geometry import bounds
from platestream_refine.confidence import Calibration, Scale, evidence
from platestream_refine.stage import Refine
from platestream_shared.alphabet import fold
from platestream_shared.arrays import Bools, Floats, Pixels, shared_area
from platestream_shared.engines import Engine
from platestream_shared.messages import Frame, Options, Raster, Sighting
from platestream_shared.stages import Stage, advance
from platestream_training.corpus import Corpus
from platestream_training.labels import Labelled
from platestream_training.render.camera import Camera

log = logging.getLogger(__name__)

WORSE_VIEWS = 3
"""Clean pictures give too few errors to learn from."""
SIGNS = {"plate": 1, "agreement": 1, "format": 1, "short": -1}
CONFIRMED_RIGHT = 0.996
THRESHOLDS = (0.9, 0.92, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99)


def calibrate(data: Path, stages: Mapping[str, Stage], refine: Refine, seed: int) -> Calibration:
    views = list(_views(Corpus(data, held_out=True), Camera(Random(seed))))
    readers = {name: stage for name, stage in stages.items() if stage is not refine}
    scales = {}
    for engine in Engine:
        facts, marks = [], []
        for pixels, label in views:
            options = Options(engine=engine)
            frame = Frame(source="", captured_at=0, options=options, route=engine.stages)
            frame.picture = Raster.of(pixels)
            sightings = advance([frame], readers)[0].sightings
            for sighting, scores in zip(sightings, refine.glyph_scores(sightings), strict=True):
                ranking = refine.ranking(refine.fusion(options), sighting, scores)
                if ranking and refine.plate_like(sighting) and _labelled(sighting, label):
                    facts.append(evidence(ranking[0], sighting))
                    marks.append(ranking[0].text in map(fold, label.texts))
        scales[engine] = _fitted(facts, np.array(marks))
        log.info(
            "%s: %d reads, %d wrong: %s", engine, len(marks), marks.count(False), scales[engine]
        )
    return Calibration(engines=scales)


def _views(corpus: Corpus, camera: Camera) -> Iterator[tuple[Pixels, Labelled]]:
    for photo in corpus.negatives + corpus.crops + [p for p in corpus.scenes if p.label.texts]:
        yield photo.pixels, photo.label
        for _ in range(WORSE_VIEWS if max(photo.pixels.shape) < 768 else 0):
            zoom = camera.random.uniform(0.6, 1)
            small = cv2.resize(photo.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            worse = camera.record(camera.light(camera.blur(small, 3)))
            yield cv2.resize(worse, photo.pixels.shape[::-1]), photo.label


def _labelled(sighting: Sighting, label: Labelled) -> bool:
    """Whether the label speaks for this place; a scene may show other plates."""
    box = bounds(np.array(sighting.quad))
    return not label.plates or any(
        plate.text and (not plate.box or shared_area(plate.box, box) > 0.3)
        for plate in label.plates
    )


def _fitted(facts: list[dict[str, float]], right: Bools) -> Scale:
    names = list(facts[0])
    while True:
        table = np.array([[row[name] for name in names] for row in facts])
        model = LogisticRegression(fit_intercept=False, max_iter=1000).fit(table, right)
        weights = dict(zip(names, model.coef_[0].round(3).tolist(), strict=True))
        # These pictures hold few signs and half-hidden plates, so a fit may get a sign wrong.
        backwards = [name for name in names if weights[name] * SIGNS.get(name, 0) < 0]
        if not backwards:
            threshold = _threshold(model.predict_proba(table)[:, 1], right)
            return Scale(weights=weights, confirmed_from=threshold)
        names = [name for name in names if name not in backwards]


def _threshold(confidence: Floats, right: Bools) -> float:
    for threshold in THRESHOLDS:
        if (confirmed := confidence >= threshold).any() and right[
            confirmed
        ].mean() >= CONFIRMED_RIGHT:
            return threshold
    return THRESHOLDS[-1]
