"""The papers' classifiers as a model folder: learned from the corpus, or adapted to a site."""

import logging
from pathlib import Path
from random import Random

from platestream_classify.glyph_stages import load_tree, svm_file
from platestream_classify.svm import Machines
from platestream_locate.stage import Locate
from platestream_shared.errors import SetupError
from platestream_shared.stages import Resources
from platestream_training.classic.database import GlyphDatabase
from platestream_training.classic.harris_learning import learn_look_alikes
from platestream_training.classic.harvest import KnownPlate, cut_up, harvest
from platestream_training.classic.known_plates import in_corpus, in_folder, rendered
from platestream_training.classic.svm_learning import adapt_machine, examples, learn_machines
from platestream_training.classic.tree_learning import adapt_tree, learn_tree
from platestream_training.corpus import Corpus
from platestream_training.labels import Labelled
from platestream_training.render.camera import Camera

log = logging.getLogger(__name__)

RENDERED_PLATES = 12_000
FIRST_ROUND_ONE_IN = 3


def train_classic(data: Path, out: Path, seed: int, resources: Resources) -> None:
    """A first round on plates that cut cleanly gives classifiers that can align all the others."""
    corpus = Corpus(data)
    random = Random(seed)
    plates = in_corpus(corpus, Locate(resources)) + rendered(
        corpus, Camera(random), RENDERED_PLATES
    )
    random.shuffle(plates)
    cut_up(plates)
    machines = learn_machines(harvest(plates[::FIRST_ROUND_ONE_IN], None), seed, rounds=20)
    machines = learn_machines(harvest(plates[::FIRST_ROUND_ONE_IN], machines), seed, rounds=20)
    database = harvest(plates, machines)
    log.info("%d glyphs from %d plates", len(database), len(plates))
    learn_machines(database, seed).save(out / "svm.npz")
    learn_tree(database).save(out / "tree.json")
    (out / "harris.json").write_text(learn_look_alikes(database).model_dump_json() + "\n")


def glyphs_of(plates: list[KnownPlate], resources: Resources) -> GlyphDatabase:
    cut_up(plates)
    database = harvest(plates, Machines.load(svm_file(resources)))
    if not len(database):
        raise SetupError("no labelled text could be matched to characters in the pictures")
    return database


def adapt_classic(labels: list[Labelled], out: Path, seed: int, resources: Resources) -> int:
    """Write a tree and an SVM that also know a site's plates. Returns the number of glyphs."""
    database = glyphs_of(in_folder(labels, Locate(resources)), resources)
    adapted = Machines.load(svm_file(resources))
    for name, machine in adapted.items():
        glyphs, classes = examples(database, name)
        if len(classes):
            adapted[name] = adapt_machine(machine, glyphs, classes, seed)
    tree = adapt_tree(load_tree(resources), database)
    adapted.save(out / "svm.npz")
    tree.save(out / "tree.json")
    return len(database)
