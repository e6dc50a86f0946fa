"""Teaching the reader a site's plates, and finding out whether that helped."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch

from platestream.reader import Reader
from platestream_classify import sequence
from platestream_shared.alphabet import fold
from platestream_shared.arrays import Pixels
from platestream_shared.errors import SetupError
from platestream_shared.inference import Network
from platestream_shared.stages import Resources, copy_models
from platestream_training.drawn import drawn_plates
from platestream_training.evaluation import ScoredPhoto
from platestream_training.labels import Labelled
from platestream_training.neural.sequence_task import OUTPUTS
from platestream_training.neural.site_task import SiteTask, fine_tune
from platestream_training.render.plates import RenderedPlate
from platestream_training.site_plates import site_plates

READER = "sequence.onnx"
MIN_PLATES = 20
STEPS_PER_PLATE, MAX_STEPS, SECONDS = 12, 4000, 480
DRAWN_PLATES, MAX_FORGOTTEN = 600, 0.015


@dataclass(frozen=True)
class TestScores:
    """How one reader did on the site's pictures that were kept aside, and on drawn plates."""

    right: int
    confirmed_right: int
    confirmed_wrong: list[tuple[Path, str]]
    """Each picture whose label is not the text that was confirmed, and that text."""
    drawn_right: int

    def fault_against(self, old: TestScores) -> str | None:
        if len(self.confirmed_wrong) > len(old.confirmed_wrong):
            return "it confirms more wrong texts"
        if self.drawn_right < old.drawn_right - MAX_FORGOTTEN * DRAWN_PLATES:
            return "it reads other plates worse"
        if (self.right, self.confirmed_right) <= (old.right, old.confirmed_right):
            return "it reads this site's plates no better"
        return None


def teach(
    learned: list[Labelled],
    aside: list[Labelled],
    models: Path | None,
    out: Path,
    *,
    steps: int | None,
    seed: int,
    threads: int,
) -> tuple[TestScores, TestScores]:
    """The old and the new reader's scores. `out` is written only if the new one has no fault."""
    start = Resources(models).model(READER, sequence.__file__)
    if Network(start, Resources.provider).outputs != OUTPUTS:
        raise SetupError(f"{start}: this reader is of an earlier kind; start from the shipped one")
    site = site_plates(learned, Reader("neural", models=models).read)
    if len(site.photos) < MIN_PLATES:
        raise SetupError(
            f"{MIN_PLATES} plates are needed to learn from, and {len(site.photos)} were found"
        )
    drawn = list(drawn_plates(DRAWN_PLATES, seed=0))
    old = scores_of(aside, drawn, models)
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder)
        copy_models(models, trial)
        task = SiteTask(site.photos, site.backdrops, start, seed)
        if steps:
            fine_tune(task, trial / READER, steps)
        else:
            fine_tune(
                task, trial / READER, min(MAX_STEPS, STEPS_PER_PLATE * len(site.photos)), SECONDS
            )
        new = scores_of(aside, drawn, trial)
        if not new.fault_against(old):
            copy_models(trial, out)
    return old, new


def scores_of(
    aside: list[Labelled], drawn: list[tuple[Pixels, RenderedPlate]], models: Path | None
) -> TestScores:
    reader = Reader(models=models)
    marked = list(
        map(ScoredPhoto, aside, reader.read_many(label.file for label in aside), strict=True)
    )
    confirmed = [
        (one.label.file, plate.text, right)
        for one in marked
        for plate, right in one.judged()
        if plate.confirmed
    ]
    return TestScores(
        right=sum(one.right for one in marked),
        confirmed_right=sum(right for _, _, right in confirmed),
        confirmed_wrong=[(file, text) for file, text, right in confirmed if not right],
        drawn_right=sum(
            fold(plate.text) in [fold(read.text) for read in reader.read(pixels)]
            for pixels, plate in drawn
        ),
    )
