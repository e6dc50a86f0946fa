"""`train --site` on plates that the shipped reader was never taught to read, and what it forgets.

They are Iranian, with the digits written as 0 to 9 and a Latin letter for each Persian one.
"""

import json
import subprocess
import time
import unicodedata

from benchmarks.measure import scratch, show
from platestream import Reader
from platestream_shared.alphabet import SERIAL_LETTERS
from platestream_training.evaluation import Score, ScoredPhoto
from platestream_training.labels import load_labels
from tests.support.basics import COMMAND, DATA

OTHERS = "eu us br cn two-row crops-latin crops-cn crops-us crops-world uz unseen".split()
# Of the photos that the command keeps aside, a model found these plainly mislabelled. As its test
# would count them against the reader, they are left out, as a user would mend them.
MISLABELLED = "0049 0122 0140 0249 0280 0415 1017 1048".split()


def in_latin(part, folder):
    labels = load_labels(DATA / part / "crops-foreign")
    if part == "train":
        labels = [label for label in labels if label.file.stem[-4:] not in MISLABELLED]
    known = "".join(label.texts[0] for label in load_labels(DATA / "train" / "crops-foreign"))
    letters = dict(zip(sorted(set(filter(str.isalpha, known))), SERIAL_LETTERS, strict=False))
    folder.mkdir()
    with (folder / "labels.jsonl").open("w") as file:
        for label in labels:
            text = "".join(letters.get(c) or str(unicodedata.digit(c, "X")) for c in label.texts[0])
            print(json.dumps({"file": str(label.file), "plates": [{"text": text}]}), file=file)
    return folder


def score(folders, models):
    labels = [label for folder in folders for label in load_labels(folder)]
    results = Reader(models=models, threads=2).read_many(label.file for label in labels)
    return Score.of(list(map(ScoredPhoto, labels, results, strict=True)))


def main():
    with scratch() as folder:
        site, models, started = (
            in_latin("train", folder / "site"),
            folder / "models",
            time.monotonic(),
        )
        subprocess.run(
            [*COMMAND, "train", "--site", site, "--out", models, "--threads", "1"], check=True
        )
        print(f"\nIt took {(time.monotonic() - started) / 60:.1f} minutes.\n")
        groups = {
            "The site's dev plates": [in_latin("dev", folder / "later")],
            "All other dev plates": [DATA / "dev" / name for name in OTHERS],
        }
        rows = []
        for name, folders in groups.items():
            old, new = score(folders, None), score(folders, models)
            figures = ("accuracy", "confirmed", "confirmed_wrong")
            rows.append(
                [name, old.photos, *(f"{getattr(old, f)} to {getattr(new, f)}" for f in figures)]
            )
        show(["", "Photos", "% read", "Confirmed", "Of those wrong"], rows)


if __name__ == "__main__":
    main()
