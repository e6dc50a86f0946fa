"""From a data folder to one shipped network."""

from pathlib import Path

import cv2
import torch

from platestream_classify import sequence
from platestream_describe import describer
from platestream_locate import stage
from platestream_shared.stages import Resources
from platestream_training.corpus import Corpus
from platestream_training.neural.corners_task import CornersTask
from platestream_training.neural.describer_task import DescriberTask
from platestream_training.neural.export import export
from platestream_training.neural.finder_task import FinderTask
from platestream_training.neural.loop import Task, fit
from platestream_training.neural.mining import false_alarms
from platestream_training.neural.restore import restore
from platestream_training.neural.sequence_task import SequenceTask

STEPS = {"finder": 40_000, "corners": 40_000, "sequence": 50_000, "describer": 8_000}
RATE = 2e-3


def train_network(
    name: str, data: Path, out: Path, steps: int | None, seed: int, threads: int, start: Resources
) -> Path:
    """Go on from the network in `start`, and write `NAME.onnx` into `out`.

    The checkpoint beside it lets a stopped run go on.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    out.mkdir(parents=True, exist_ok=True)
    corpus = Corpus(data)
    file = f"{name}.onnx"
    task: Task
    if name == "corners":
        task = CornersTask(corpus, seed, false_alarms(corpus, Resources.with_any_in(out)))
    elif name == "describer":
        task = DescriberTask(data, seed)
    else:
        task = FinderTask(corpus, seed) if name == "finder" else SequenceTask(corpus, seed)
    home = {"sequence": sequence, "describer": describer}.get(name, stage)
    restore(task.network, start.model(file, str(home.__file__)), task.inputs())
    fit(task, steps or STEPS[name], RATE, out / f"{name}.pt")
    export(task, out / file, any_size=name == "finder")
    return out / file
