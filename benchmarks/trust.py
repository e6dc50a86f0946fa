"""What must not be confirmed: hidden plates, other scripts and signs. And what a hint does."""

import numpy as np

from benchmarks.measure import show
from platestream import Reader
from platestream_shared.alphabet import fold
from platestream_training.evaluation import Score, ScoredPhoto
from platestream_training.labels import load_labels
from tests.support import field, hardships, hidden, kinds, lorries
from tests.support.basics import DATA

DRAWN = 200
HINTS = [("de", "us br uz unseen"), ("us", "us crops-us"), ("br", "br"), ("uz", "uz")]


def percent(marks):
    return 100 * float(np.mean(list(marks)))


def hidden_plates(reader):
    labels, rows = hardships.read_when_clean(reader), []
    for cover in hidden.COVERS:
        reads = hidden.reads_of_hidden(reader, labels, cover)
        wrong = percent(map(hidden.confirmed_as_another, reads, labels, strict=True))
        partial = percent(any(plate.reason == "partial" for plate in own) for own in reads)
        rows.append([cover.__name__, wrong, partial])
    rows.append(["all", *np.mean([row[1:] for row in rows], 0).tolist()])
    show(
        [f"Cover, on {len(labels)} plates", "% confirmed as another text", "% reported as partial"],
        rows,
    )


def field_and_foreign(reader):
    outcomes = list(field.outcomes(reader))
    legible = sum(len(outcome.legible) for outcome in outcomes)
    print("Field, wrongly confirmed:", [o.name for o in outcomes if o.wrongly_confirmed])
    print(f"Field, missed of {legible}:", [(o.name, text) for o in outcomes for text in o.missed])
    foreign = [reader.read(label.file) for label in load_labels(DATA / "dev" / "crops-foreign")]
    facts = {
        "Confirmed": lambda plate: plate.confirmed,
        "With a text": lambda plate: plate.text,
        "Unknown script": lambda plate: plate.reason == "unknown script",
    }
    counts = [sum(any(map(holds, own)) for own in foreign) for holds in facts.values()]
    show(["Iranian plates", *facts], [[len(foreign), *counts]])


def drawn_kinds(reader):
    rows = []
    for name, kind in kinds.LEGIBLE.items():
        reads = [(reader.read(pixels), plate.text) for pixels, plate in kinds.drawn(kind, DRAWN)]
        right = percent(text in [plate.text for plate in own] for own, text in reads)
        wrong = percent(
            any(p.confirmed and fold(p.text) != fold(text) for p in own) for own, text in reads
        )
        rows.append([name, right, wrong])
    gaps = [
        ([plate.printed for plate in reader.read(pixels)], drawn.line.replace("@", "-"))
        for pixels, drawn in kinds.drawn(kinds.GERMAN, DRAWN)
    ]
    rows.append(["German, with its gap", percent(line in own for own, line in gaps), None])
    show([f"{DRAWN} drawn plates", "% read, unfolded", "% confirmed wrongly"], rows)


def without_a_car(reader):
    rows = [[place, percent(lorries.read_there(reader, place, DRAWN))] for place in lorries.PLACES]
    show([f"{DRAWN} real plates, pasted into streets", "% read"], rows)


def hints(reader):
    rows = []
    for hint, sets in HINTS:
        labels = [label for name in sets.split() for label in load_labels(DATA / "dev" / name)]
        runs = [
            list(
                map(ScoredPhoto, labels, own.read_many(label.file for label in labels), strict=True)
            )
            for own in (reader, Reader(region=hint))
        ]
        plain, hinted = map(Score.of, runs)
        figures = ("accuracy", "unfolded", "confirmed", "confirmed_wrong")
        rows.append(
            [hint, sets, *(f"{getattr(plain, f)} to {getattr(hinted, f)}" for f in figures)]
        )
    show(["Hint", "Sets", "% read", "Unfolded", "Confirmed", "Of those wrong"], rows)


def main():
    reader = Reader()
    for part in (hidden_plates, field_and_foreign, drawn_kinds, without_a_car, hints):
        part(reader)


if __name__ == "__main__":
    main()
