"""Reads the package's data files, and applies the rules in them to a model.

A rule is a TOML table: some conditions on a model, and the values to `set` where they hold. The head of
`data/traits.toml` lists the conditions.
"""

import re
from collections import ChainMap
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from tokenport.json_values import as_list
from tokenport.messages import ModelInfo, Target

T = TypeVar("T")

CATALOG = "tokenport.catalog"


@cache  # parsing a file takes up to 11 ms, and each count reads several
def load(name: str, package: str = CATALOG) -> dict[str, Any]:
    """A JSON or TOML file of a package, read on first use. The catalog's own are in `data/`."""
    import json
    import tomllib
    from importlib.resources import files

    text = (files(package) / (f"data/{name}" if package == CATALOG else name)).read_text(encoding="utf-8")
    content: dict[str, Any] = tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
    return content


@cache  # it lists the folders, and reading a reply's usage asks for it
def format_tables(name: str) -> dict[str, Any]:
    """What the file of this name in each format's folder says, by the format's name."""
    # The formats import the catalog, so their folders are read as data, and not imported.
    folders = sorted(file.parent.name for file in Path(__file__).parents[1].glob(f"formats/*/{name}"))
    return dict(ChainMap(*(load(f"formats/{folder}/{name}", "tokenport") for folder in folders)))


class RuleBook(Generic[T]):
    """The rules in one TOML file of `package`. They give the keyword arguments of `kind`."""

    def __init__(self, kind: Callable[..., T], package: str, name: str) -> None:
        self._kind, self._package, self._name = kind, package, name
        # Going through a file's rules takes up to 0.2 ms, and a count asks for them at every block.
        self.apply = lru_cache(maxsize=1024)(self._apply)

    def of(self, target: Target) -> T:
        return self.apply(target.info, target.platform, target.format)

    def _apply(self, info: ModelInfo, platform: str | None, format: str | None = None) -> T:
        facts = vars(info) | vars(info.traits)
        facts |= {"platform": platform, "format": format, "listed": info.limits is not None}
        values: dict[str, Any] = {}
        for rule in load(self._name, self._package)["rules"]:
            if (
                all(facts[key] in as_list(rule[key]) for key in facts.keys() & rule.keys())
                and info.version >= tuple(rule.get("since", ()))
                and ("before" not in rule or info.version < tuple(rule["before"]))
                and re.search(rule.get("name", ""), info.id, re.IGNORECASE)
            ):
                values |= rule["set"]
        return self._kind(**with_tuples(values))


def with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    """A TOML table as the fields of a frozen object."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
