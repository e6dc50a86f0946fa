"""Labelled folders: pictures beside a `labels.jsonl`, or a `labels.csv` of file and text."""

import csv
import zlib
from pathlib import Path

import numpy as np
from platestream_locate.geometry import box_quad
from platestream_shared.alphabet import fold
from platestream_shared.arrays import Pixels, Quad
from platestream_shared.pictures import decode
from platestream_shared.errors import InputError, SetupError, explained
from pydantic import BaseModel, field_validator


class LabelledPlate(BaseModel):
    text: str | None = None
    box: tuple[float, float, float, float] | None = None
    quad: list[tuple[float, float]] | None = None

    @field_validator("text")
    @classmethod
    def _as_read(cls, text: str | None) -> str | None:
        return text and "".join(filter(str.isalnum, text.upper()))

    def outline(self, width: int, height: int) -> Quad:
        """The best outline known. Without one, the picture is the plate."""
        if self.quad:
            return np.array(self.quad, np.float32)
        return box_quad(self.box or (0, 0, width, height))


class Labelled(BaseModel):
    file: Path
    source: str = ""
    plates: list[LabelledPlate]

    @property
    def texts(self) -> list[str]:
        return [plate.text for plate in self.plates if plate.text]

    def pixels(self) -> Pixels:
        try:
            with explained(self.file):
                return decode(self.file.read_bytes())
        except InputError as error:
            raise InputError(f"{self.file}: {error}") from None

    def held_out(self, one_in: int = 16) -> bool:
        """Whether to keep this picture from training. All pictures of a plate share one fate."""
        return is_held_out(self.texts[0] if self.texts else self.file.name, one_in)


def is_held_out(text: str, one_in: int) -> bool:
    return zlib.crc32(fold(text).encode()) % one_in == 0


def load_labels(folder: Path) -> list[Labelled]:
    path = next((p for p in (folder / "labels.jsonl", folder / "labels.csv") if p.exists()), None)
    if path is None:
        raise SetupError(f"{folder}: there is no labels.jsonl or labels.csv")
    with explained(path):
        try:
            lines = path.read_text("utf-8-sig").split("\n")
        except UnicodeDecodeError:
            raise SetupError(f"{path}: not UTF-8; save it as UTF-8") from None
    rows = _from_csv(lines, path) if path.suffix == ".csv" else _from_json(lines, path)
    if not rows:
        raise SetupError(f"{path}: it labels no pictures")
    for row in rows:
        row.file = folder / row.file
    return rows


def _from_json(lines: list[str], path: Path) -> list[Labelled]:
    rows = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            with explained(f"{path}:{number}"):
                rows.append(Labelled.model_validate_json(line))
    return rows


def _from_csv(lines: list[str], path: Path) -> list[Labelled]:
    """Rows above the header are titles. An empty text means that the picture shows no plate."""
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            heads = [
                head.strip().lower() for head in next(csv.reader([line], delimiter=delimiter), [])
            ]
            if "file" in heads and "text" in heads:
                with explained(path):
                    table = list(
                        csv.DictReader(
                            lines[start + 1 :],
                            heads,
                            restval="",
                            delimiter=delimiter,
                            skipinitialspace=True,
                        )
                    )
                return _grouped(table)
    raise SetupError(f"{path}: no row names the columns file and text")


def _grouped(table: list[dict[str, str]]) -> list[Labelled]:
    rows: dict[str, Labelled] = {}
    for entry in table:
        if name := entry["file"].strip():
            row = rows.setdefault(name, Labelled(file=Path(name), plates=[]))
            if (plate := LabelledPlate(text=entry["text"])).text:
                row.plates.append(plate)
    return list(rows.values())
