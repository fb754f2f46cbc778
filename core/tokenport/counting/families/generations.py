"""The base of the built-in families, whose figures are data that `scripts/learn_constants.py` keeps current.

`NAME.toml` says which rules hold for which models, and `NAME.json` holds constants by scope. A scope is a set
of models, such as a generation on one host. A model lies in several, from the whole family down to itself.

- `given`: documented or assumed figures, each group with its origin. The narrowest scope wins.
- `bounds`: the least and the most for a constant on which documentation and traffic disagree.
- `exact_scopes`: scopes whose given figures come from a published template, and need nothing learned.
- `plausible`: the least and the most that learning may make of a constant, however odd a few rows are.
- `learned`: what the recordings add to the given figures. A model gets the sum over its scopes.
- `spreads`: how far each constant was off on projects that were left out of the learning, summed likewise.
  A generation that was never recorded using a constant gets a share of its value.

What is only assumed, and so is never learned, is in `../allowances.toml` for all families.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from tokenport.catalog import RuleBook
from tokenport.catalog.rulebook import load
from tokenport.counting.family import Family, Profile
from tokenport.counting.text.vocabularies import TOKENIZERS
from tokenport.messages import Note, Target

ByScope: TypeAlias = Mapping[str, Mapping[str, float]]

# Claude's tokenizer once grew by 30% between two releases.
_NEW_MODEL_MARGIN = 0.3


@dataclass(frozen=True, eq=False)
class FamilyGeneration:
    """Where a model stands in its family. A family adds its own fields, and sets them all by rules.

    A text may hold `{id}`, `{version}`, `{family}`, `{platform}`, `{format}` or another field: see `filled`.
    """

    scopes: tuple[str, ...]
    """From the widest to the narrowest. One that comes out empty is left out."""
    tokenizer: str
    """A key of `TOKENIZERS`."""
    nearest: str = ""
    """For a model newer than any that the family knows: the model that it is counted as."""
    margin: float = 0
    """The share of a count by which to widen its range. A model that has a `nearest` has a default."""
    note: tuple[str, ...] = ()
    """The code and the message of a note for every count."""
    spread_scopes: tuple[str, ...] = ()
    """The scopes that get spreads. By default the two widest, since narrower ones have too few rows."""
    is_evidence: bool = True
    """`False` where a request does not say which of several servers counts it. Learning skips such rows."""


G = TypeVar("G", bound=FamilyGeneration)


class LearnedFamily(Family):
    """A family whose profile comes from its data files."""

    _has_learned_constants = True

    def __init__(self, name: str, generations: RuleBook[Any], data_name: str = "") -> None:
        """`data_name` names its JSON file, if `name` does not. Families that share one learn together."""
        self.name, self.generations, self.data_name = name, generations, data_name or name

    def generation(self, target: Target) -> FamilyGeneration:
        found: FamilyGeneration = self.generations.of(target)
        return filled(found, target)

    def profile(self, target: Target) -> Profile:
        generation, data = self.generation(target), figures_of(self.data_name)
        constants = given_constants(data, generation.scopes)
        for name, offset in summed(data["learned"], generation.scopes).items():
            constants[name] = constants.get(name, 0) + offset
        notes = [Note(*generation.note)] if generation.note else []
        if generation.nearest:
            message = f"{target.info.id} is not yet measured, so it is counted like {generation.nearest}"
            notes.append(Note("nearest_generation", message))
        return Profile(
            tokenizer=TOKENIZERS[generation.tokenizer],
            constants=constants,
            spreads=summed(data["spreads"], generation.spread_scopes or generation.scopes),
            bounds=data.get("bounds", {}),
            doubt=generation.margin or (_NEW_MODEL_MARGIN if generation.nearest else 0),
            notes=tuple(notes),
        )


def filled(generation: G, target: Target) -> G:
    """With each `{name}` filled in. A scope may name a field that names others, as GPT's `variant` does."""
    facts = {"id": target.info.id, "family": target.info.family, "platform": target.platform}
    facts |= {"version": ".".join(map(str, target.info.version)), "format": target.format}
    given = vars(generation)
    fields = {key: given[key].format_map(given | facts) for key in given if isinstance(given[key], str)}
    for key in ("scopes", "spread_scopes", "note"):
        fields[key] = tuple(filter(None, (text.format_map(fields | facts) for text in given[key])))
    return replace(generation, **fields)


def rule_book(kind: type[G], family_name: str) -> RuleBook[G]:
    return RuleBook(kind, "tokenport.counting.families", f"{family_name}.toml")


def figures_of(data_name: str) -> Mapping[str, Any]:
    return load(f"{data_name}.json", "tokenport.counting.families")


def given_constants(data: Mapping[str, Any], scopes: Sequence[str]) -> dict[str, float]:
    groups = (group["constants"].get(scope, {}) for scope in scopes for group in data["given"])
    return {name: value for group in groups for name, value in group.items()}


def summed(by_scope: ByScope, scopes: Sequence[str]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for scope in scopes:
        for name, value in by_scope.get(scope, {}).items():
            totals[name] = totals.get(name, 0) + value
    return totals
