"""What is said of one sighting: a plate with its confidence, or why there is none."""

from dataclasses import dataclass, field

from platestream_refine.confidence import ConfidenceModel, evidence
from platestream_refine.fusion import ScoredText, rank
from platestream_refine.layouts import MAYBE, gap_seen, in_registration_order, with_gap
from platestream_refine.origin import SURE_COUNTRY, SURE_STATE, Origin, surest
from platestream_refine.spelling import spell
from platestream_shared.messages import Hypotheses, Sighting
from platestream_shared.results import Candidate, Plate, Reason

LOWEST_CONFIDENCE = 0.1
NOT_WHOLE, PLAINLY_NOT_WHOLE = 0.5, 0.95
"""For the calibrated chance, and for the reader's own doubts."""
LEGIBLE_PART = 0.5
SURE_WITHOUT_TEXT, READER_SURE_WITHOUT_TEXT = 0.9, 0.999
MAX_CANDIDATES, MIN_CANDIDATE = 5, 0.005
NO_TEXT = ScoredText("", 0, None, 0, 0)
WHY_NOT_WHOLE: dict[Reason, str] = {
    "partial": "a part of it may be hidden",
    "unknown script": "it has characters of another script",
    "mirrored": "it is seen in a mirror",
}


@dataclass(frozen=True)
class Verdict:
    ranking: list[ScoredText]
    plate: Plate | None
    reason: str
    """In a sentence."""
    facts: dict[str, float] = field(default_factory=dict)
    """What the confidence rests on. Empty for what is no plate."""
    legible: float = 0
    """The chance that the characters which show are read rightly."""


def verdict_on(
    sighting: Sighting,
    classic: Hypotheses | None,
    origin: Origin,
    only: int | None,
    scale: ConfidenceModel,
    box: tuple[int, int, int, int],
) -> Verdict:
    sequence, classic = (
        texts and in_registration_order(texts, sighting.layout, origin)
        for texts in (sighting.sequence, classic)
    )
    ranking = rank(sequence, classic, origin, only)
    facts = evidence(ranking[0] if ranking else NO_TEXT, sighting)
    legible = scale.legible(facts) * bool(ranking)
    # That nothing covers it says nothing about its script.
    latin = 1 - sighting.doubts.get("unknown script", 0) - sighting.doubts.get("mirrored", 0)
    whole = min(scale.all_shows(facts), latin)
    reason = _reason(sighting, whole)
    plate = Plate(
        text="",
        confidence=0,
        confirmed=False,
        box=box,
        quad=sighting.quad,
        region=None,
        candidates=[],
        reason=reason,
    )
    needed = LEGIBLE_PART if reason else LOWEST_CONFIDENCE
    if reason == "unknown script" or legible < needed:
        if reason and only is None and _clearly_unreadable(sighting, reason):
            return Verdict(ranking, plate, f"Not read: {WHY_NOT_WHOLE[reason]}.", facts)
        return Verdict(ranking, None, f"The best text is too doubtful ({legible:.3f}).", facts)

    confidence = legible * whole
    plate.candidates = _candidates(ranking, confidence, sequence, origin)
    plate.text, plate.confidence = plate.candidates[0].text, plate.candidates[0].confidence
    if reason:
        why = f"Not confirmed: {WHY_NOT_WHOLE[reason]}."
    elif not _place(plate, sighting, origin):
        why = "Not confirmed: its gap was not seen, and another car has it elsewhere."
    elif confidence < scale.confirmed_from:
        why = f"Not confirmed: the confidence is below {scale.confirmed_from:g}."
    else:
        plate.confirmed, why = True, f"Confirmed: the confidence reaches {scale.confirmed_from:g}."
    return Verdict(ranking, plate, why, facts, legible)


def _reason(sighting: Sighting, whole: float) -> Reason | None:
    if whole < NOT_WHOLE or sum(sighting.doubts.values()) > PLAINLY_NOT_WHOLE:
        return max(sighting.doubts, key=sighting.doubts.__getitem__, default="partial")
    return "partial" if sighting.cut_off else None


def _clearly_unreadable(sighting: Sighting, reason: Reason) -> bool:
    """With no text to vouch for a plate, both networks have to."""
    return (
        min(sighting.score, sighting.doubts.get(reason, 0)) > SURE_WITHOUT_TEXT
        and sighting.sequence_score > READER_SURE_WITHOUT_TEXT
    )


def _candidates(
    ranking: list[ScoredText], confidence: float, sequence: Hypotheses | None, origin: Origin
) -> list[Candidate]:
    rest = min(1 - confidence, confidence) / max(1e-9, 1 - ranking[0].probability)
    chances = [confidence, *(rest * other.probability for other in ranking[1:MAX_CANDIDATES])]
    return [
        Candidate(text=spell(weighed.text, sequence, origin), confidence=round(chance, 4))
        for weighed, chance in zip(ranking, chances, strict=False)
        if chance >= MIN_CANDIDATE or weighed is ranking[0]
    ]


def _place(plate: Plate, sighting: Sighting, origin: Origin) -> bool:
    """Fill in country, state and gap. False if the plate needs a gap that is not known."""
    formats = origin.formats
    countries = origin.countries(plate.text)
    plate.region = surest(countries, SURE_COUNTRY)
    if plate.region == "us":
        plate.state = surest(sighting.states, SURE_STATE)
    gapped = formats.likelihoods(formats.fitting(plate.text, formats.gapped))
    chance = sum(countries.get(country, 0) for country in gapped)
    if chance < MAYBE:
        return True
    gap = gap_seen(plate.text, sighting.layout, formats)
    possible = formats.gaps(plate.text)
    if not gap and chance >= SURE_COUNTRY and len(possible) == 1:
        (gap,) = possible
    if gap:
        plate.printed = with_gap(plate.text, gap)
    return gap is not None or chance < SURE_COUNTRY
