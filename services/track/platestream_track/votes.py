"""A track's reads, and the text that they vote for character by character."""

from collections import defaultdict

from platestream_shared.alphabet import fold
from platestream_shared.results import Model, Plate

MOST_TEXTS = 24
MEMORY = 60.0
"""The most weight that is kept, so that an hour of one doubtful view cannot outvote a clear one."""
CLEAR_MAJORITY = 0.7
SUPPORT = 1.75
"""Two confirmed reads reach this, and so does one with two likely ones beside it."""


def is_end_of(part: str, whole: str) -> bool:
    """Whether `part` is what shows of `whole` while something hides its other end."""
    part, whole = fold(part), fold(whole)
    return len(part) < len(whole) and (whole.startswith(part) or whole.endswith(part))


class Tally(Model):
    weight: float = 0
    reads: int = 0
    confirmed: int = 0
    support: float = 0
    confidence: float = 0


class Votes(Model):
    tallies: dict[str, Tally] = {}
    text: str = ""
    majority: float = 0
    """The winner's share of the weight, at its weakest character."""

    def add(self, plate: Plate, weight: float) -> None:
        tally = self.tallies.setdefault(plate.text, Tally())
        tally.weight += weight
        tally.reads += 1
        tally.confirmed += plate.confirmed
        tally.support += 1 if plate.confirmed else plate.confidence / 2
        tally.confidence = max(tally.confidence, plate.confidence)
        if len(self.tallies) > MOST_TEXTS:
            del self.tallies[min(self.tallies, key=lambda text: self.tallies[text].weight)]
        total = sum(tally.weight for tally in self.tallies.values())
        if total > MEMORY:
            for tally in self.tallies.values():
                tally.weight *= MEMORY / total
        self._count()

    @property
    def agreeing(self) -> Tally:
        """The reads of the winning text, taken together."""
        own = [tally for text, tally in self.tallies.items() if fold(text) == fold(self.text)]
        return Tally(
            reads=sum(tally.reads for tally in own),
            confirmed=sum(tally.confirmed for tally in own),
            support=sum(tally.support for tally in own),
            confidence=max((tally.confidence for tally in own), default=self.majority / 2),
        )

    def sure(self, *, one_is_enough: bool) -> bool:
        agreeing = self.agreeing
        enough = one_is_enough or agreeing.support >= SUPPORT
        return enough and agreeing.confirmed > 0 and self.majority >= CLEAR_MAJORITY

    def _count(self) -> None:
        # However long a plate stands half hidden, a few clear views of all of it decide.
        wholes = [text for text, t in self.tallies.items() if t.confirmed and t.support >= SUPPORT]
        voters = {
            text: tally
            for text, tally in self.tallies.items()
            if not any(is_end_of(text, whole) for whole in wholes)
        }
        lengths: dict[int, float] = defaultdict(float)
        for text, tally in voters.items():
            lengths[len(text)] += tally.weight
        length = max(lengths, key=lengths.__getitem__)
        self.text, self.majority = "", lengths[length] / sum(lengths.values())
        for place in range(length):
            seen: dict[str, float] = defaultdict(float)
            folded: dict[str, float] = defaultdict(float)
            for text, tally in voters.items():
                if len(text) == length:
                    seen[text[place]] += tally.weight
                    folded[fold(text[place])] += tally.weight
            winner = max(seen, key=lambda character: (folded[fold(character)], seen[character]))
            self.text += winner
            self.majority = min(self.majority, folded[fold(winner)] / lengths[length])
