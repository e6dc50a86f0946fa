"""Licence-plate recognition: `platestream.read("car.jpg")[0].text`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from platestream.reader import Reader, read
    from platestream_shared.errors import InputError, PlatestreamError, SetupError
    from platestream_shared.results import Plate, Result

__all__ = ["InputError", "Plate", "PlatestreamError", "Reader", "Result", "SetupError", "read"]


def __getattr__(name: str) -> object:
    """Import on first use, so that a command or a worker loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'platestream' has no attribute {name!r}")
    if name.endswith("Error"):
        return getattr(import_module("platestream_shared.errors"), name)
    home = "platestream_shared.results" if name in ("Plate", "Result") else "platestream.reader"
    return getattr(import_module(home), name)
