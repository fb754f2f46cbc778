"""`tokenport new-adapter`: writes a package for a new adapter."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument

from tokenport.cli.output import literal, write
from tokenport.errors import InputError

TEMPLATES = Path(__file__).with_name("new_adapter_templates")

_NAME = r"[a-z][a-z0-9]*(-[a-z0-9]+)*"
_LONGEST_NAME = 40


def new_adapter(name: Annotated[str, Argument(metavar="NAME")], folder: Path | None = None) -> None:
    """Write an installable package for a new adapter, with its tests.

    Args:
        name: The adapter's name, as in NAME:MODEL.
        folder: The folder to create. Left out, tokenport-NAME.
    """
    folder = folder or Path(f"tokenport-{name}")
    write_package(name, folder)

    python = sys.executable  # which is the one that has tokenport
    has_only_uv = not find_spec("pip") and shutil.which("uv")
    install = ["uv", "pip", "install", "-p", python] if has_only_uv else [python, "-m", "pip", "install"]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    write(f"Wrote tokenport-{name}. Install it beside tokenport, and run its tests:\n")
    for command in (["cd", str(folder.absolute())], [*install, "-e", ".[test]"], [python, "-m", "pytest"]):
        write(f"    {literal(join(command))}")
    write(f'\nget_model("{name}:example-model") then uses it. Its starter cassettes come from a stand-in:')
    write("README.md says how to change the adapter for your provider, and record your own.")


def write_package(name: str, folder: Path) -> None:
    """Copy the templates into a new folder, and fill in those whose names end in `.template`."""
    values = _values(name)
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        raise InputError(f"{str(folder)!r} already exists: remove it, or choose another --folder") from None
    try:
        for source in filter(Path.is_file, TEMPLATES.rglob("*")):
            place = str(source.relative_to(TEMPLATES)).replace("PACKAGE", values["package"])
            target, text = folder / place.removesuffix(".template"), source.read_text(encoding="utf-8")
            target.parent.mkdir(parents=True, exist_ok=True)
            filled = Template(text).substitute(values) if source.suffix == ".template" else text
            target.write_text(filled, encoding="utf-8", newline="\n")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise InputError(f"cannot write in {str(folder)!r}: {error.strerror}") from error


def _values(name: str) -> dict[str, str]:
    """What the templates need, if the name is free. It may be a keyword, as it never stands alone."""
    from importlib.metadata import requires

    from tokenport.registry import is_taken

    if not re.fullmatch(_NAME, name) or len(name) > _LONGEST_NAME:
        allowed = f"up to {_LONGEST_NAME} lower-case letters, digits and single hyphens"
        raise InputError(f"NAME: {name!r} must be {allowed}, starting with a letter, such as 'acme-ai'")
    if is_taken(name):
        raise InputError(f"NAME: an adapter called {name!r} is already installed")
    if name in ("arn", "ft"):
        raise InputError(f"NAME: model ids start with '{name}:', so an adapter cannot be called that")
    if find_spec(package := f"tokenport_{name.replace('-', '_')}"):
        raise InputError(f"NAME: a package called {package} is already installed")
    # Spelled out, because asking for `tokenport[testing]` could make pip look for tokenport on PyPI.
    requirements = (each.partition(";") for each in requires("tokenport") or ())
    for_tests = [each.strip() for each, _, when in requirements if "testing" in when]
    return {
        "name": name,
        "package": package,
        "model_class": "".join(word.capitalize() for word in name.split("-")) + "Model",
        "prefix": name.upper().replace("-", "_"),
        "test_requirements": json.dumps(for_tests),
    }
