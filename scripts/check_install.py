"""Usage: python -m scripts.check_install [CHECK...]

Builds the wheel, and uses it as a user would, in clean environments outside the checkout. Every check runs,
unless some are named: {checks}.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from packaging.requirements import Requirement
from packaging.version import Version
from uv import find_uv_bin

from scripts.stand_in import serve

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]

MODELS = {
    "anthropic": "anthropic:claude-sonnet-5-5",
    "bedrock": "bedrock:us.anthropic.claude-sonnet-4-6",
    "openai": "openai:gpt-6.1-sol",
    "gemini": "gemini:gemini-3.8-flash",
}
"""By the extra that counts them natively."""
SDK_MODULES = {"anthropic": "anthropic", "bedrock": "boto3", "openai": "openai", "gemini": "google.genai"}

INTEGRATIONS = ("langchain", "openai-agents", "opentelemetry", "pydantic-ai", "strands")
USES = {
    "calibrate": "from tokenport.counting.regression import Observation, learn_constants; "
    "row = Observation(reported=9, baseline=6, uses={'request': 1}, scopes=('all',)); "
    "assert learn_constants([row]) == {'all': {'request': 3}}",
    "fast": "from tokenport.counting import text; o200k = text.TOKENIZERS['o200k']; "
    "count = text.fastest_count(o200k, 10**9); "
    "assert count != o200k.count and count('Hello there') == 2",
    "templates": "import huggingface_hub, minijinja, psutil, tokenizers",
    "redis": "import redis, tokenport; tokenport.RedisStore(redis.Redis())",
    "s3": "import boto3, tokenport; keys = {'aws_access_key_id': 'a', 'aws_secret_access_key': 'b'}; "
    "tokenport.S3Store('bucket', client=boto3.client('s3', 'us-east-1', **keys))",
    **{extra: f"import tokenport.integrations.{extra.replace('-', '_')}" for extra in INTEGRATIONS},
}
"""For each extra that counts nothing natively, a program that needs it. None opens a connection."""

MAX_WHEEL_BYTES = 7_000_000
LICENCES = (
    "dist-info/licenses/LICENSE",
    "catalog/data/LICENSE.litellm",
    "text/data/LICENSE.tiktoken",
    "text/data/LICENSE.open-vocabularies",
)
# tokenport is not on PyPI, so its bare name could fetch a stranger's package.
BY_NAME = re.compile(
    r"(?:pipx? install|uvx|(?:uv|poetry|pdm) add|tool install|: install) (?:-\S+ )*"
    r"""['"]?tokenport(?:\[[\w,]+\])?(?![\w\[./-]| @)"""
)

TESTS_OF_DEPENDENCIES = (
    "tests/adapters",
    "tests/core/cli",
    "tests/core/counting/media",
    "tests/core/counting/text",
    "tests/core/testing",
)
FOREIGN_VARIABLES = (
    *("ANTHROPIC_", "AWS_", "AZURE_", "CLOUDSDK_", "GEMINI_", "GOOGLE_", "OPENAI_"),
    *("PYTEST_", "PYTHON", "TOKENPORT_OFFLINE", "TOKENPORT_RECORD_", "GIT_DIR", "GIT_INDEX", "GIT_WORK"),
)

COUNT = """
import json, sys, tokenport

assert tokenport.__file__.startswith(sys.prefix), tokenport.__file__
request = tokenport.read_request(json.load(open("request.json", encoding="utf-8")))
for name in sys.argv[1:]:
    count = tokenport.get_model(name).count_tokens(request)
    notes = {note.code: note.message for note in count.notes}
    print(json.dumps({"input_tokens": count, "method": count.method, "notes": notes}))
"""
IMPORT_CASSETTES = """
import tokenport
try:
    from tokenport.testing import use_cassette
except tokenport.MissingDependencyError as error:
    print(error)
"""
TEST_WITH_A_CASSETTE = """
import json, os, urllib.request, pytest

@pytest.mark.cassette(recorded_against="stand-in")
def test_a_count():
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages/count_tokens"
    with urllib.request.urlopen(url, b'{"messages": ["Hello"]}') as answer:
        assert json.load(answer)["input_tokens"] > 0
"""


class CheckFailedError(Exception):
    pass


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise CheckFailedError(complaint)


def run(*command: str | Path, cwd: Path = ROOT, **variables: str) -> str:
    """Run a command with none of the shell's keys or endpoints, and return its output."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_VARIABLES)
    }
    environment |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", **variables}
    environment |= dict.fromkeys(("ANTHROPIC_CONFIG_DIR", "AWS_CONFIG_FILE", "CLOUDSDK_CONFIG"), os.devnull)
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    expect(done.returncode == 0, f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


class Environment:
    """A new virtual environment, and a folder to work in."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.bin = folder, folder / "env" / "bin"
        self.uv("venv", folder / "env", python=sys.executable)

    def uv(self, *arguments: str | Path, python: str | None = None) -> str:
        return run(find_uv_bin(), *arguments, "--python", python or self.bin / "python")

    def run(self, program: str, *arguments: str, **variables: str) -> str:
        return run(self.bin / program, *arguments, cwd=self.folder, **variables)

    def json_lines(self, program: str, *arguments: str, **variables: str) -> list[dict]:
        return [json.loads(line) for line in self.run(program, *arguments, **variables).splitlines()]


@dataclass(frozen=True)
class Build:
    wheel: Path
    sdist: Path


def build(folder: Path) -> Build:
    run(find_uv_bin(), "build", "--sdist", "--wheel", "--python", sys.executable, "--out-dir", folder)
    return Build(next(folder.glob("*.whl")), next(folder.glob("*.tar.gz")))


def files_in(wheel: Path) -> dict[str, bytes]:
    with ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def check_contents(built: Build, folder: Path) -> str:
    files = files_in(built.wheel)
    shipped = {name for name in files if ".dist-info/" not in name}
    sources = {
        path.relative_to(top).as_posix()
        for top in (ROOT / "core", ROOT / "adapters")
        for path in top.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    expect(shipped == sources, f"missing: {sorted(sources - shipped)}, stray: {sorted(shipped - sources)}")

    packages = {name.partition("/")[0] for name in shipped}
    needed = [*LICENCES, *(f"{package}/py.typed" for package in packages), "pyproject.toml.template"]
    missing = [end for end in needed if not any(name.endswith(end) for name in files)]
    expect(not missing, f"missing: {missing}")
    # The starter package's own tests and cassettes are a template, and the probes are our own prompts.
    own = [name for name in shipped if not re.search(r"/new_adapter_templates/|/probes\.jsonl$", name)]
    strays = [name for name in own if re.search(r"(^|/)(tests?[/_]|conftest)|\.(ya?ml|jsonl)$", name)]
    expect(not strays, f"tests or recordings: {strays}")

    size = built.wheel.stat().st_size
    expect(size <= MAX_WHEEL_BYTES, f"the wheel takes {size:,} bytes, above {MAX_WHEEL_BYTES:,}")
    run(find_uv_bin(), "build", "--wheel", built.sdist, "--python", sys.executable, "--out-dir", folder)
    expect(files_in(folder / built.wheel.name) == files, "the sdist builds another wheel")
    return f"{len(packages)} packages, {len(files)} files, {size / 1e6:.1f} MB; the sdist builds the same"


def check_advice(built: Build, folder: Path) -> str:
    texts = {name: data.decode(errors="replace") for name, data in files_in(built.wheel).items()}
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")):
        texts[str(path.relative_to(ROOT))] = path.read_text("utf-8")
    found = [
        f"{name}: {match[0]}"
        for name, text in texts.items()
        for match in (*BY_NAME.finditer(text), *re.finditer(r"Requires-Dist: tokenport\b.*", text))
    ]
    expect(not found, "\n".join(["these would look for tokenport on PyPI:", *found]))
    return "no page, template or requirement asks for tokenport by name"


def check_extra(extra: str | None, built: Build, folder: Path) -> str:
    return install_and_use(extra, built.wheel.as_uri(), folder)


def check_git_url(built: Build, folder: Path) -> str:
    """The repository is made from the sdist, so that it holds what is not committed yet."""
    run("tar", "-xzf", built.sdist, cwd=folder)
    (repository,) = folder.iterdir()
    git = partial(run, "git", "-c", "user.name=check", "-c", "user.email=check@example.com", cwd=repository)
    git("init")
    git("add", ".")
    git("commit", "--no-gpg-sign", "--no-verify", "--message", "Check the install")
    url = f"git+{repository.as_uri()}"
    for extra in USES:
        (folder / extra).mkdir()
        install_and_use(extra, url, folder / extra)
    return f"{', '.join(USES)}; and for openai, {install_and_use('openai', url, folder)}"


def install_and_use(extra: str | None, url: str, folder: Path) -> str:
    environment = Environment(folder)
    environment.uv("pip", "install", f"tokenport[{extra or ''}] @ {url}")
    if extra in USES:
        environment.run("python", "-c", USES[extra])
        return "it installs alone, and loads"
    shutil.copy(ROOT / "examples" / "agent_request.json", folder / "request.json")
    native = [name for name in MODELS if extra in (name, "all")]

    offline = count_offline(environment, with_prices=extra == "prices")
    messages = count_natively(environment, native, offline)
    if extra == "testing":
        replay_a_cassette(environment)
    if extra is None:  # here, every extra is missing
        check_messages(messages | {"testing": environment.run("python", "-c", IMPORT_CASSETTES)})
    return f"offline counts of {', '.join(map(str, offline))}; native: {', '.join(native) or 'none'}"


def count_offline(environment: Environment, *, with_prices: bool) -> list[int]:
    command = ("tokenport", "count", "request.json", "--offline", *(f"-m{name}" for name in MODELS.values()))
    printed = environment.json_lines(*command, "--json")
    counted = environment.json_lines("python", "-c", COUNT, *MODELS.values(), TOKENPORT_OFFLINE="1")
    tokens = [line["input_tokens"] for line in counted]
    expect([line["method"] for line in counted] == ["local"] * len(MODELS), f"not all local: {counted}")
    expect([line["input_tokens"] for line in printed] == tokens, f"the library counts {tokens}: {printed}")
    expect({bool(line.get("input_cost_usd")) for line in printed} == {with_prices}, f"costs: {printed}")
    table = environment.run(*command)
    expect(all(f"{each:,}" in table for each in tokens), f"the table lacks one of {tokens}:\n{table}")
    return tokens


def count_natively(environment: Environment, native: list[str], offline: list[int]) -> dict[str, str]:
    """Return what each fallback said, by the extra that it lacks."""
    for extra in native:  # on a busy machine, compiling an SDK outlasts the first count's deadline
        environment.run("python", "-c", f"import {SDK_MODULES[extra]}")
    with serve() as stand_in:
        counts = environment.json_lines("python", "-c", COUNT, *MODELS.values(), **stand_in.environment())
    messages = {}
    for extra, count, local in zip(MODELS, counts, offline, strict=True):
        if extra in native:
            expect(count["method"] == "native", f"{extra} did not count natively: {count}")
            continue
        is_labelled = count["method"] == "local" and "native_sdk_missing" in count["notes"]
        expect(is_labelled and count["input_tokens"] == local, f"{extra} did not fall back: {count}")
        messages[extra] = count["notes"]["native_sdk_missing"]
    expect(len(stand_in.requests) == len(native), f"the stand-in got {len(stand_in.requests)} requests")
    return messages


def check_messages(messages: dict[str, str]) -> None:
    for extra, message in messages.items():
        names = [f"[{extra}]", *(Requirement(each).name for each in EXTRAS[extra])]
        advice = message.partition("install ")[2]
        expect(any(name in advice for name in names), f"without {extra}, no package is named: {message}")
    by_name = list(filter(BY_NAME.search, messages.values()))
    expect(not by_name, "\n".join(["these would look for tokenport on PyPI:", *by_name]))


def replay_a_cassette(environment: Environment) -> None:
    (environment.folder / "test_app.py").write_text(TEST_WITH_A_CASSETTE)
    with serve() as stand_in:
        environment.run("pytest", "test_app.py", "--record-mode=once", **stand_in.environment())
    environment.run("pytest", "test_app.py", **stand_in.environment())  # the server is gone
    environment.run("tokenport", "cassettes", "check", "cassettes")


def check_new_adapter(built: Build, folder: Path) -> str:
    run(sys.executable, "-m", "scripts.check_new_adapter", built.wheel)
    return "a generated adapter installs, passes its tests and counts"


def check_lower_bounds(built: Build, folder: Path) -> str:
    """The frameworks are checked apart, since they need newer SDKs than the adapters do."""
    environment = Environment(folder)
    install_oldest(environment, built, [extra for extra in EXTRAS if extra not in INTEGRATIONS], "test")
    return run_tests(environment, *TESTS_OF_DEPENDENCIES)


def check_framework_bounds(built: Build, folder: Path) -> str:
    environment = Environment(folder)
    install_oldest(environment, built, INTEGRATIONS, "frameworks")
    environment.uv("pip", "install", f"{built.wheel}[all,testing]", "--group", "test")
    # The walks of a framework's types are there to catch new ones, so only `make test-slow` runs them.
    walks = ("--ignore-glob=*_types.py", "--ignore-glob=*_sends.py")
    return run_tests(environment, "-m", "not live", *walks, "tests/integrations")


def install_oldest(environment: Environment, built: Build, extras: Sequence[str], group: str) -> None:
    options = [f"--extra={extra}" for extra in extras]
    environment.uv("pip", "install", "--resolution=lowest-direct", "-r", "pyproject.toml", *options)
    environment.uv("pip", "install", built.wheel, "--group", group)  # this keeps what is installed

    listed = json.loads(environment.uv("pip", "list", "--format=json"))
    installed = {each["name"]: Version(each["version"]) for each in listed}
    declared = [*PROJECT["dependencies"], *(each for extra in extras for each in EXTRAS[extra])]
    for requirement in map(Requirement, declared):
        if requirement.name != "tokenport" and (not requirement.marker or requirement.marker.evaluate()):
            bounds = [Version(each.version) for each in requirement.specifier if each.operator == ">="]
            version = installed[requirement.name]
            expect(bounds == [version], f"{requirement}: the oldest that installs is {version}")


def run_tests(environment: Environment, *arguments: str) -> str:
    pytest = (environment.bin / "pytest", "-q", "-p", "no:cacheprovider", "--tb=short")
    return run(*pytest, *arguments).splitlines()[-1]


CHECKS: dict[str, Callable[[Build, Path], str]] = {
    "lower-bounds": check_lower_bounds,  # the slowest starts first
    "framework-bounds": check_framework_bounds,
    "contents": check_contents,
    "advice": check_advice,
    "no-extras": partial(check_extra, None),
    **{extra: partial(check_extra, extra) for extra in EXTRAS},
    "git-url": check_git_url,
    "new-adapter": check_new_adapter,
}


def passes(built: Build, name: str) -> bool:
    with TemporaryDirectory() as folder:
        try:
            print(f"ok      {name}: {CHECKS[name](built, Path(folder).resolve())}", flush=True)
        except CheckFailedError as failure:
            print(f"FAILED  {name}: {failure}", flush=True)
            return False
    return True


def main(names: list[str]) -> int:
    if set(names) - CHECKS.keys():
        print(__doc__.format(checks=", ".join(CHECKS)))
        return 0 if names in (["-h"], ["--help"]) else 2
    with TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        results = list(pool.map(partial(passes, build(Path(folder))), names or CHECKS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
