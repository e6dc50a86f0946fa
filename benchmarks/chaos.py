"""The long chaos run: a standalone Redis, then one under Sentinel."""

from benchmarks.measure import scratch, show
from tests.support.chaos import chaos

if __name__ == "__main__":
    with scratch() as folder:
        reports = [
            chaos(folder, 20_000, 105, seed=0),
            chaos(folder, 2000, 10, seed=0, sentinel=True),
        ]
    names = dict.fromkeys(
        [
            "sent",
            "equal",
            "visible errors",
            "wrong",
            "leftovers",
            "faults",
            *reports[0],
            *reports[1],
        ]
    )
    show(
        ["", "Standalone", "Sentinel"],
        [[name, *(report[name] for report in reports)] for name in names],
    )
