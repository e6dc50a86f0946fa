"""From the evidence for a read to the probability that it is right."""

import json
import math
from pathlib import Path
from typing import Literal, Self

from platestream_refine.fusion import ScoredText
from platestream_shared.engines import Engine
from platestream_shared.errors import explained
from platestream_shared.messages import Sighting
from platestream_shared.results import Model


def _log_odds(probability: float, sharpest: float = 1e-4) -> float:
    bounded = min(max(probability, sharpest), 1 - sharpest)
    return math.log(bounded / (1 - bounded))


def plate_odds(sighting: Sighting) -> float:
    """The log-odds that it is a plate. The reader, which sees the text, has the larger say."""
    read = 0 if sighting.sequence is None else _log_odds(sighting.sequence_score, 0.02)
    return _log_odds(sighting.score, 0.08) + read


def evidence(best: ScoredText, sighting: Sighting) -> dict[str, float]:
    """A text's probability is no higher than that of its weakest character, so it leads."""
    return {
        "text": _log_odds(best.probability),
        "plate": plate_odds(sighting),
        "reader's plate": _log_odds(sighting.sequence_score),
        "whole": _log_odds(1 - sum(sighting.doubts.values())),
        "uncovered": _log_odds(1 - sighting.hidden, 1e-3),
        "agreement": 0 if best.sequence is None else best.classic or 0,
        "format": best.prior,
        "short": max(0, 6 - len(best.text)),
        "constant": 1,
    }


def _chance(weights: dict[str, float], facts: dict[str, float]) -> float:
    return 1 / (1 + math.exp(-sum(weight * facts[name] for name, weight in weights.items())))


class ConfidenceModel(Model):
    """A read is right if it is a plate, all of it shows, and no character is misread."""

    weights: dict[str, float]
    """For the characters."""
    plate: dict[str, float] = {"reader's plate": 1}
    whole: dict[str, float] = {"whole": 1}
    confirmed_from: float

    def legible(self, facts: dict[str, float]) -> float:
        return _chance(self.weights, facts) * _chance(self.plate, facts)

    def all_shows(self, facts: dict[str, float]) -> float:
        return _chance(self.whole, facts)


class Calibration(Model):
    version: Literal[1] = 1
    engines: dict[Engine, ConfidenceModel]

    @classmethod
    def load(cls, path: Path) -> Self:
        with explained(path):
            return cls.model_validate(json.loads(path.read_bytes()))
