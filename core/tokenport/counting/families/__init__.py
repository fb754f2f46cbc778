"""Which family counts a model: the registry, and the two families for a model that tokenport does not know.

A family is found by name, and imported only when it is first needed.
"""

import math
from importlib import import_module
from importlib.util import find_spec

from tokenport.counting.families.generations import FamilyGeneration, LearnedFamily, rule_book
from tokenport.counting.family import Family, Profile
from tokenport.counting.tally import Tally
from tokenport.counting.text.tokenizer import Tokenizer, before_any_fork, utf8_length
from tokenport.errors import InputTypeError
from tokenport.json_values import compact_json
from tokenport.messages import ModelInfo, Request, Target

GENERIC = LearnedFamily("generic", rule_book(FamilyGeneration, "generic"))
"""A plain chat template with assumed constants, for a model whose tokenizer the user supplies."""

_registered: dict[str, Family] = {GENERIC.name: GENERIC}


def register_family(family: Family) -> None:
    """Make a family available under its `name`, to the models that are created from now on.

    It replaces a built-in or installed family of that name. A package can instead list the family under
    the entry point group `tokenport.families`.

    Args:
        family: An instance, with a `name`.

    Raises:
        InputTypeError: If it is not a `Family`, or has no name.
    """
    _registered[_checked(family, "register_family").name] = family


def find_family(name: str) -> Family | None:
    """The registered, built-in or installed family of this name, looked for in that order."""
    return _registered.get(name) or _built_in(name) or _installed(name)


def family_of(info: ModelInfo) -> Family | None:
    return find_family(info.family) if info.family else None


@before_any_fork()
def _built_in(name: str) -> Family | None:
    """A built-in family is the `FAMILY` of the module that has its name. The open models share a module."""
    if (stem := name.replace("-", "_")).isidentifier() and find_spec(f"{__name__}.{stem}"):
        return getattr(import_module(f"{__name__}.{stem}"), "FAMILY", None)
    family: Family | None = import_module(f"{__name__}.open").OPEN_FAMILIES.get(name)
    return family


@before_any_fork()
def _installed(name: str) -> Family | None:
    from importlib.metadata import entry_points

    found = entry_points(group="tokenport.families", name=name)
    try:
        return next((_checked(entry.load(), entry.value) for entry in found), None)
    except ImportError as error:
        return _Unimportable(name, error)


class _Unimportable(Family):
    """An installed family whose package is missing. Its first count raises, and the heuristic takes over."""

    def __init__(self, name: str, error: ImportError) -> None:
        self.name, self._error = name, error

    def profile(self, target: Target) -> Profile:
        raise self._error


def _checked(family: object, origin: str) -> Family:
    if not isinstance(family, Family) or not getattr(family, "name", None):
        raise InputTypeError(f"{origin}: expected an instance of Family that has a name")
    return family


# --- For a model whose tokenizer is not known ---


class Heuristic(Family):
    """Needs no tokenizer: four characters make a token of text, and two of JSON. Only `high` has framing.

    Some providers enforce a schema while decoding, and show the model little or none of it. So `low` leaves
    out the tools and the response schema.
    """

    name = "heuristic"

    def profile(self, target: Target) -> Profile:
        # The most that recorded providers add to each part.
        most = {"request": 100, "message": 8, "tools": 850, "tool_call": 40, "tool_result": 40}
        return Profile(tokenizer=_CHARACTERS, bounds={name: (0, tokens) for name, tokens in most.items()})

    def tally_text(self, tally: Tally, text: str) -> None:
        _tally_characters(tally, text, per_token=4, sparsest=6.5)

    def tally_json(self, tally: Tally, value: object) -> None:
        _tally_characters(tally, compact_json(value), per_token=2, sparsest=10)

    def tally_tools(self, tally: Tally, request: Request) -> None:
        super().tally_tools(tally, request)
        tally.below = tally.known_tokens

    def tally_framing(self, tally: Tally, request: Request) -> None:
        super().tally_framing(tally, request)
        # A response schema may bring a preamble too, of up to a quarter of that for tools.
        tally.add("tools", 0.25 if request.response_schema else 0)
        tally.below = tally.known_tokens


def _tally_characters(tally: Tally, text: str, *, per_token: int, sparsest: float) -> None:
    # Dense ASCII, such as numbers or code, nears two characters a token; other scripts near two bytes.
    most = math.ceil(utf8_length(text) / 2)
    tally.tokens(math.ceil(len(text) / per_token), low=len(text) // sparsest, high=most)


_CHARACTERS = Tokenizer("characters", lambda text: math.ceil(len(text) / 4))
HEURISTIC = Heuristic()
