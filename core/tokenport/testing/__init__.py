"""Test code that calls a model, offline and without keys.

Every pytest run imports this package for its plug-in, so each name is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokenport.errors import require

if TYPE_CHECKING:
    from tokenport.testing.cassettes import use_cassette
    from tokenport.testing.conformance import AdapterConformance
    from tokenport.testing.fake import FakeModel
    from tokenport.testing.plugin import CassetteMiss

__all__ = ["AdapterConformance", "CassetteMiss", "FakeModel", "use_cassette"]

# Each name's module, and the packages that it needs.
_MODULES = {
    "AdapterConformance": ("conformance", "pytest"),
    "CassetteMiss": ("plugin", "pytest"),
    "FakeModel": ("fake",),
    "use_cassette": ("cassettes", "pytest", "vcr"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, *needs = _MODULES[name]
    for package in needs:
        require(package, install="pytest pytest-recording vcrpy", extra="tokenport[testing]")
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
