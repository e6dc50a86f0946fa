"""One right pass for each vehicle: on rendered traffic, and on the dev videos."""

import json
import sys
from collections import Counter

from benchmarks.measure import scratch, show
from benchmarks.road import Road
from platestream_shared.alphabet import fold
from tests.support.basics import DATA, rows, run, until
from tests.support.pipeline import system


def rendered(folder):
    road = Road(220, seed=0)
    passes = rows(run("watch", road.film(folder / "road.mp4", 5), "--json"))
    truth, seen = (
        Counter(fold(car.text) for car in road.cars),
        Counter(fold(p["text"]) for p in passes),
    )
    right, false = sum(seen[text] == count for text, count in truth.items()), seen - truth
    show(
        ["Vehicles", "With exactly one right pass", "%", "False passes", "%"],
        [
            [
                len(road.cars),
                right,
                100 * right / len(road.cars),
                false.total(),
                100 * false.total() / len(road.cars),
            ]
        ],
    )
    print(
        "Missed:",
        *(truth - seen),
        "\nFalse:",
        *(f"{p['text']} ({p['confidence']})" for p in passes if fold(p["text"]) in false),
        "\n",
    )


def real(folder):
    videos = DATA / "dev" / "videos"
    labels = [json.loads(line) for line in (videos / "labels.jsonl").read_text().splitlines()]
    cameras, table = (
        [{"name": row["file"], "source": str(videos / row["file"])} for row in labels],
        [],
    )
    with system(folder, {"cameras": cameras}) as up:
        until(
            lambda: all(
                (c["health"] or {}).get("state") == "finished"
                for c in up.api.get("/v1/cameras").json()
            ),
            300,
        )
        for row in labels:
            watched = rows(run("watch", videos / row["file"], "--json"))
            stored = up.api.get("/v1/passes", params={"camera": row["file"]}).json()["items"]
            same = {(p["id"], p["text"]) for p in watched} == {(p["id"], p["text"]) for p in stored}
            told = " ".join(p["text"] + ("" if p["confirmed"] else "?") for p in watched)
            table.append(
                [row["file"], " ".join(row["plates"]), told, "the same" if same else "different"]
            )
    show(["Video", "Labels", "`watch` (? is unconfirmed)", "Through workers"], table)


if __name__ == "__main__":
    for part in (rendered, real):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with scratch() as folder:
                part(folder)
