"""What users get back."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

Point = tuple[float, float]


class Model(BaseModel):
    # Building schemas on first use keeps start-up short.
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Candidate(Model):
    text: str
    confidence: float


class Plate(Model):
    text: str
    confidence: float
    confirmed: bool
    box: tuple[int, int, int, int]
    quad: list[Point]
    region: str | None
    candidates: list[Candidate]


class Result(Model):
    """One input's plates, best first, or the reason why it could not be read."""

    file: str
    width: int | None = None
    height: int | None = None
    plates: list[Plate] = []
    error: str | None = None

    def row(self) -> dict[str, object]:
        """As `--json` prints it."""
        return self.model_dump(exclude={"width", "height"} if self.error else {"error"})


Direction = Literal["approaching", "leaving", "left", "right", "stationary"]


class Pass(Model):
    """One vehicle's time in one camera's view."""

    id: str
    camera: str
    text: str
    confidence: float
    confirmed: bool
    first_seen: datetime
    last_seen: datetime
    direction: Direction
    region: str | None
    box: tuple[int, int, int, int]
    """The plate in the best frame."""
    closed: bool
