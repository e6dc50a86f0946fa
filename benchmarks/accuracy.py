"""Every engine on the dev sets; confidence; countries and states; provinces; the hardships."""

from itertools import pairwise
from random import Random

import numpy as np

from benchmarks.measure import show
from benchmarks.trusted_labels import contradicted, tells_twins
from platestream import Reader
from platestream_shared.alphabet import PROVINCES
from platestream_training.evaluation import Score, ScoredPhoto
from platestream_training.labels import load_labels
from platestream_training.states import state_code
from tests.support import hardships
from tests.support.basics import DATA

SETS = ("eu us br cn two-row crops-latin crops-cn crops-us crops-world uz unseen negatives").split()


def marks(engine):
    reader, labelled = Reader(engine, threads=2), {n: load_labels(DATA / "dev" / n) for n in SETS}
    return {
        n: list(map(ScoredPhoto, own, reader.read_many(x.file for x in own), strict=True))
        for n, own in labelled.items()
    }


def accuracy(runs):
    scores = {engine: list(map(Score.of, run.values())) for engine, run in runs.items()}
    fused = scores["fused"]
    show(
        ["Set", "Photos", *runs, "fused, unfolded", "% of right reads confirmed"],
        [
            [
                name,
                fused[row].photos,
                *(own[row].accuracy for own in scores.values()),
                fused[row].unfolded,
                fused[row].right_confirmed,
            ]
            for row, name in enumerate(SETS)
        ],
    )


def confirmations(everything):
    def row(name, marked, same=None):
        reads = [(one, plate, right) for one in marked for plate, right in one.judged()]
        confirmed = [
            right and (not same or same(one, plate))
            for one, plate, right in reads
            if plate.confirmed
        ]
        share = np.mean([plate.confirmed for _, plate, right in reads if right])
        return [
            name,
            len(confirmed),
            confirmed.count(False),
            f"{100 * np.mean(confirmed):.2f}",
            100 * share,
        ]

    trusted = {
        engine: [m for m in own if not contradicted(m.label)] for engine, own in everything.items()
    }
    spelled = [one for one in trusted["fused"] if tells_twins(one.label)]
    show(
        ["", "Confirmed", "Of those wrong", "% right", "% of right reads confirmed"],
        [
            row("fused, all labels", everything["fused"]),
            *(row(engine, own) for engine, own in trusted.items()),
            row("fused, O is not 0", spelled, lambda one, plate: plate.text in one.label.texts),
        ],
    )
    reads = np.array(
        [(plate.confidence, right) for one in trusted["fused"] for plate, right in one.judged()]
    )
    bands = {
        f"{a} to {min(b, 1)}": reads[(a <= reads[:, 0]) & (reads[:, 0] < b)]
        for a, b in pairwise([0, 0.5, 0.8, 0.95, 0.99, 2])
    }
    show(
        ["Confidence", "Reads", "Mean, %", "Right, %"],
        [[name, len(own), *(100 * own.mean(0)).tolist()] for name, own in bands.items()],
    )


def places(marked):
    """The sources without a region are named after theirs. `eu` names no country."""
    reads = [(one.label, plate) for one in marked for plate, right in one.judged() if right]
    countries = [(own.region or own.source[:2], plate.region) for own, plate in reads]
    pairs = {
        "Country": [pair for pair in countries if pair[0] != "eu"],
        "Country, unseen sources": [
            (own.source[:2], p.region) for own, p in reads if not own.region
        ],
        "State": [(state_code(own.state), plate.state) for own, plate in reads if own.state],
    }
    rows = []
    for name, own in pairs.items():
        named = [truth == answer for truth, answer in own if answer]
        rows.append([name, len(own), 100 * len(named) / len(own), 100 * np.mean(named)])
    show(["", "Plates", "% that get one", "% of those right"], rows)


def main():
    runs = {engine: marks(engine) for engine in ("fused", "neural", "classic")}
    everything = {
        engine: [one for own in run.values() for one in own] for engine, run in runs.items()
    }
    accuracy(runs)
    confirmations(everything)
    places(everything["fused"])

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
