"""From a data folder to one shipped network."""

from pathlib import Path

import cv2
import torch

from platestream_shared.stages import Resources
from platestream_training.corpus import Corpus
from platestream_training.neural.corners_task import CornersTask
from platestream_training.neural.export import export
from platestream_training.neural.finder_task import FinderTask
from platestream_training.neural.loop import Task, fit
from platestream_training.neural.mining import false_alarms
from platestream_training.neural.sequence_task import SequenceTask

STEPS = {"finder": 26_000, "corners": 24_000, "sequence": 36_000}


def train_network(
    name: str, data: Path, out: Path, steps: int | None, seed: int, threads: int
) -> Path:
    """Write `NAME.onnx` into `out`. The checkpoint beside it lets a stopped run go on."""
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    out.mkdir(parents=True, exist_ok=True)
    corpus = Corpus(data)
    task: Task
    if name == "corners":
        task = CornersTask(corpus, seed, false_alarms(corpus, Resources.with_any_in(out)))
    else:
        task = FinderTask(corpus, seed) if name == "finder" else SequenceTask(corpus, seed)
    fit(task, steps or STEPS[name], out / f"{name}.pt")
    export(task, out / f"{name}.onnx", any_size=name == "finder")
    return out / f"{name}.onnx"
