"""What the dialects share."""

from platestream_shared.results import Plate, Result


def whole_plates(result: Result) -> list[Plate]:
    """No dialect can say that a text is only a part, and its clients open barriers by it."""
    return [plate for plate in result.plates if not plate.reason]
