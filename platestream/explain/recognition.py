"""What the server shows of the reading stages. The models load when they are first wanted."""

import threading
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any

from platestream_refine.formats import Formats
from platestream_serve.api.backend import Recognition
from platestream_shared.errors import SetupError
from platestream_shared.results import Plate
from platestream_shared.stages import Resources

if TYPE_CHECKING:
    from platestream.reader import Reader
    from platestream_describe.describer import Describer


def recognition_with(resources: Resources, make_reader: Callable[[], Reader]) -> Recognition:
    formats = Formats(resources.formats)
    shared_reader = cache(make_reader)
    one_at_a_time = threading.Lock()

    def is_region(region: str) -> bool:
        try:
            formats.of_region(region)
        except SetupError:
            return False
        return True

    def explain(name: str, picture: bytes, region: str | None) -> str:
        from platestream.explain.page import explanation
        from platestream_capture.photos import NamedBytes

        with one_at_a_time:
            reader = copy(shared_reader())
            reader.options = reader.options.model_copy(update={"region": region} if region else {})
            return explanation(reader, NamedBytes(name, picture))

    @cache
    def describer() -> Describer:
        from platestream_describe.describer import Describer

        return Describer(resources)

    def describe(picture: bytes, plates: list[Plate]) -> None:
        describer().describe_plates(picture, plates)

    def tree() -> dict[str, Any]:
        from platestream_classify.glyph_stages import load_tree

        return load_tree(resources).model_dump(mode="json")

    return Recognition(is_region, explain, tree, describe)
