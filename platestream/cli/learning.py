"""`platestream train` and `platestream dataset`."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from platestream.cli import flags, options
from platestream.cli.output import print_table
from platestream_shared.errors import SetupError, explained

if TYPE_CHECKING:
    from platestream_training.labels import Labelled

app = typer.Typer()
dataset = typer.Typer(help="Build and inspect data sets.", no_args_is_help=True)

TEST_ONE_IN = 5
MAX_SITE_PHOTOS = 5000


class ShippedModel(StrEnum):
    FINDER = "finder"
    SEQUENCE = "sequence"
    CORNERS = "corners"
    DESCRIBER = "describer"
    CLASSIC = "classic"
    CONFIDENCE = "confidence"


@app.command()
@flags.takes("threads", "models", site_file=False)
def train(
    context: typer.Context,
    wanted: Annotated[
        list[ShippedModel] | None, typer.Argument(help="Models to train from --data.")
    ] = None,
    site: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Teach the default engine these plates.")
    ] = None,
    classic: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Fit the tree and SVM to these plates.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="A folder with train/ and fonts/.")] = None,
    out: Annotated[Path, typer.Option(help="The model folder to write.")] = Path("models"),
    seed: int = 0,
    steps: Annotated[int | None, typer.Option(min=1, help="A network's training steps.")] = None,
) -> None:
    """Teach the readers a site's plates, or train the shipped models further."""
    if sum(map(bool, [site, classic, wanted])) != 1 or (wanted and not data):
        raise SetupError(
            "give one of --site FOLDER, --classic FOLDER, or models to train and --data FOLDER"
        )
    options.log_to_stderr()
    models = flags.settings_of(context).models
    with explained(out):
        out.mkdir(parents=True, exist_ok=True)
    if site:
        _teach(site, out, seed, steps, models, options.cores_of(context))
    if classic:
        _adapt(classic, out, seed, models, options.cores_of(context))
    for name in sorted(wanted or [], key=list(ShippedModel).index):
        assert data
        _train(name, data, out, seed, steps, models, options.cores_of(context))


def _train(
    name: ShippedModel,
    data: Path,
    out: Path,
    seed: int,
    steps: int | None,
    models: Path | None,
    threads: int,
) -> None:
    from platestream.reader import Reader
    from platestream_shared.stages import Resources

    so_far = Resources.with_any_in(out)
    if name == ShippedModel.CLASSIC:
        from platestream_training.classic.train import train_classic

        train_classic(data, out, seed, so_far)
    elif name == ShippedModel.CONFIDENCE:
        from platestream_training.calibration import calibrate

        reader = Reader(models=so_far.models)
        calibration = calibrate(data, reader.stages, reader.refine, seed)
        (out / "confidence.json").write_text(calibration.model_dump_json(indent=1) + "\n")
    else:
        _need_pytorch()
        from platestream_training.neural.train import train_network

        train_network(name, data, out, steps, seed, threads, Resources(models))


def _need_pytorch() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise SetupError("training a network needs PyTorch: install platestream's `train` extra")


def _split(folder: Path, seed: int) -> tuple[list[Labelled], list[Labelled]]:
    """A site's pictures to learn from, and those kept aside. No plate is in both."""
    from random import Random

    from platestream_training.labels import load_labels

    labels = load_labels(folder)
    Random(seed).shuffle(labels)
    labels.sort(key=lambda label: all(p.labelled_by != "correction" for p in label.plates))
    aside = [label for label in labels[:MAX_SITE_PHOTOS] if label.held_out(TEST_ONE_IN)]
    learned = [label for label in labels[:MAX_SITE_PHOTOS] if not label.held_out(TEST_ONE_IN)]
    if not aside or not learned:
        raise SetupError(f"{folder}: too few different plates to keep some aside for the test")
    return learned, aside


def _teach(
    folder: Path, out: Path, seed: int, steps: int | None, models: Path | None, threads: int
) -> None:
    _need_pytorch()
    from platestream.site_training import DRAWN_PLATES, teach

    learned, aside = _split(folder, seed)
    old, new = teach(learned, aside, models, out, steps=steps, seed=seed, threads=threads)
    print(f"Learned from {len(learned)} photos, and tested on {len(aside)} that were kept aside.")
    print_table(
        [
            ("", "OLD", "NEW"),
            ("Read rightly", old.right, new.right),
            ("Confirmed, and right", old.confirmed_right, new.confirmed_right),
            ("Confirmed, but wrong", len(old.confirmed_wrong), len(new.confirmed_wrong)),
            (f"Right, of {DRAWN_PLATES} drawn plates", old.drawn_right, new.drawn_right),
        ]
    )
    for file, text in new.confirmed_wrong:
        print(f"Check the label of {file}: the new reader confirms {text}.")
    if fault := new.fault_against(old):
        print(f"The new reader was not kept: {fault}.")
    else:
        print(f"To use the new reader: --models {out}")


def _adapt(folder: Path, out: Path, seed: int, models: Path | None, threads: int) -> None:
    from platestream.reader import Reader
    from platestream_shared.stages import Resources, copy_models
    from platestream_training.classic.train import adapt_classic
    from platestream_training.evaluation import Score, ScoredPhoto

    learned, aside = _split(folder, seed)
    engines = ("classic", "fused")

    def accuracies(used: Path | None) -> list[float | None]:
        readers = [Reader(engine, models=used, threads=threads) for engine in engines]
        runs = [reader.read_many(label.file for label in aside) for reader in readers]
        return [
            Score.of(list(map(ScoredPhoto, aside, results, strict=True))).accuracy
            for results in runs
        ]

    before = accuracies(models)
    copy_models(models, out)
    glyphs = adapt_classic(learned, out, seed, Resources(models))
    print(f"Learned {glyphs} glyphs from {len(learned)} photos. Right, of {len(aside)} kept aside:")
    after = accuracies(out)
    print_table([("ENGINE", "OLD %", "NEW %"), *zip(engines, before, after, strict=True)])
    if sum(filter(None, after)) <= sum(filter(None, before)):
        print("The new models are no better on these plates.")
    print(f"To use them: --models {out}")


@dataset.command()
@flags.takes("models", site_file=False)
def build(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Photos with labels.jsonl or labels.csv.")],
    out: Annotated[Path, typer.Option(help="Where to write learn.npz and test.npz.")],
) -> None:
    """Cut labelled plates into glyph databases. No plate is in both."""
    from platestream_locate.stage import Locate
    from platestream_training.classic.known_plates import in_folder
    from platestream_training.classic.train import glyphs_of
    from platestream_training.labels import is_held_out, load_labels

    resources = options.resources_of(context)
    database = glyphs_of(in_folder(load_labels(folder), Locate(resources)), resources)
    parts = {
        "learn": database.of_plates(lambda text: not is_held_out(text, TEST_ONE_IN)),
        "test": database.of_plates(lambda text: is_held_out(text, TEST_ONE_IN)),
    }
    for name, part in parts.items():
        with explained(out):
            out.mkdir(parents=True, exist_ok=True)
            part.save(out / f"{name}.npz")
        print(f"{out / name}.npz: {len(part)} glyphs of {len(set(part.plates))} plates")


@dataset.command()
def inspect(
    database: Path,
    sheet: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw examples here.")] = None,
) -> None:
    """Count a database's glyphs by class. `~` is the class of what is no character."""
    from PIL import Image

    from platestream_training.classic.database import GlyphDatabase

    known = GlyphDatabase.load(database)
    print_table([("CLASS", "GLYPHS"), *known.counts().items(), ("all", len(known))])
    if sheet:
        with explained(sheet):
            Image.fromarray(known.sheet()).save(sheet)


@dataset.command()
@flags.takes("models", site_file=False)
def attributes(
    context: typer.Context,
    database: Path,
    number: Annotated[int, typer.Argument(min=0, help="The glyph's place in the database.")],
    out: Annotated[Path | None, typer.Option(help="Save the vector as JSON.")] = None,
) -> None:
    """List one glyph's attribute vector."""
    from platestream_classify.attribute_vector import AttributeVector
    from platestream_classify.attributes import on_grid
    from platestream_classify.glyph_stages import load_tree
    from platestream_training.classic.database import GlyphDatabase

    known = GlyphDatabase.load(database)
    if number >= len(known):
        raise SetupError(f"{database}: its glyphs are numbered 0 to {len(known) - 1}")
    (ink,) = on_grid(
        known.glyphs[number : number + 1], load_tree(options.resources_of(context)).grid
    )
    print("\n".join("".join(".#"[int(point)] for point in row) for row in ink))
    vector = AttributeVector.of(ink)
    print_table([("class", known.labels[number]), *((n, f"{v:.4f}") for n, v in vector.items())])
    if out:
        with explained(out):
            vector.save(out)


@dataset.command()
@flags.takes(*flags.STORAGE)
def corrections(
    context: typer.Context,
    out: Annotated[Path, typer.Argument(help="The labelled folder to write.")],
) -> None:
    """Write corrected and confirmed passes as a folder for `train --site`."""
    from platestream_serve.history.corrections import export_corrections

    with explained(out):
        count = export_corrections(options.database_of(context, must_exist=True), out)
    print(f"{out}: {count} labelled pictures")
