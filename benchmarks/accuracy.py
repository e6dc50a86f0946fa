"""Every engine on the dev sets; confidence; provinces; the hardships."""

from itertools import pairwise
from random import Random

import numpy as np

from benchmarks.measure import show
from platestream import Reader
from platestream_shared.alphabet import PROVINCES
from platestream_training.evaluation import Marked, Score
from platestream_training.labels import load_labels
from tests.support import hardships
from tests.support.basics import DATA

SETS = "eu us br cn two-row crops-latin crops-cn negatives".split()


def marks(engine):
    reader, labelled = Reader(engine, threads=2), {n: load_labels(DATA / "dev" / n) for n in SETS}
    return {
        n: list(map(Marked, own, reader.read_many(x.file for x in own)))
        for n, own in labelled.items()
    }


def main():
    runs = {engine: marks(engine) for engine in ("fused", "neural", "classic")}
    scores = {engine: list(map(Score.of, run.values())) for engine, run in runs.items()}
    show(
        ["", *SETS],
        [
            ["photos", *(score.photos for score in scores["fused"])],
            *([engine, *(s.accuracy for s in own)] for engine, own in scores.items()),
            *(
                [f"{engine}, unfolded", *(s.unfolded for s in own)]
                for engine, own in scores.items()
            ),
        ],
    )
    everything = {
        engine: [one for own in run.values() for one in own] for engine, run in runs.items()
    }
    totals = {engine: Score.of(own) for engine, own in everything.items()}
    show(
        ["Engine", "Confirmed", "Of those wrong", "% right", "% of right reads confirmed"],
        [
            [
                e,
                s.confirmed,
                s.confirmed_wrong,
                f"{100 - 100 * s.confirmed_wrong / s.confirmed:.2f}",
                s.right_confirmed,
            ]
            for e, s in totals.items()
        ],
    )
    reads = np.array(
        [(plate.confidence, right) for one in everything["fused"] for plate, right in one.judged()]
    )
    bands = {
        f"{a} to {min(b, 1)}": reads[(a <= reads[:, 0]) & (reads[:, 0] < b)]
        for a, b in pairwise([0, 0.5, 0.8, 0.95, 0.99, 2])
    }
    show(
        ["Confidence", "Reads", "Mean, %", "Right, %"],
        [[name, len(own), *(100 * own.mean(0)).tolist()] for name, own in bands.items()],
    )

    chinese = runs["fused"]["cn"] + runs["fused"]["crops-cn"]
    by_province = {
        p: [one.right for one in chinese if one.label.texts[0][0] == p] for p in PROVINCES
    }
    print("Provinces:", *(f"{p} {sum(own)}/{len(own)}" for p, own in by_province.items()), "\n")

    reader = Reader()
    labels = hardships.read_when_clean(reader)
    kept = [
        [h.__name__, 100 * float(np.mean(hardships.still_read(reader, labels, h)))]
        for h in hardships.HARDSHIPS
    ]
    show(["Hardship", f"% of {len(labels)} still read"], kept)
    random = Random(1)
    false = [
        [kind, sum(bool(reader.read(hardships.decoy(kind, random))) for _ in range(100))]
        for kind in hardships.DECOYS
    ]
    show(["Decoy", "Pictures of 100 with a read"], false)


if __name__ == "__main__":
    main()
