import os
import subprocess
import sys
import textwrap

import pytest

from scripts.stand_in import Answer, serve
from tokenport.testing import use_cassette


@pytest.fixture(scope="module")
def running_server():
    with serve() as stand_in:
        yield stand_in


@pytest.fixture
def server(running_server):
    running_server.reset()
    vars(running_server).pop("answer", None)  # an earlier test's own
    return running_server


@pytest.fixture(autouse=True)
def quick_clients_and_files(monkeypatch):
    """A new client spends its time on loading certificates, and a recording on waiting for the disk."""
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cassettes" / "cassette.yaml"


@pytest.fixture
def recording(path):
    return lambda **options: use_cassette(path, record=True, recorded_against="stand-in", **options)


PRELUDE = """
import json, os, sys, urllib.request
import pytest

def ask(text):
    url = os.environ["SERVER"] + "/v1/count"
    with urllib.request.urlopen(url, json.dumps({"text": text}).encode()) as response:
        return json.load(response)["input_tokens"]
"""


@pytest.fixture
def project(tmp_path, server):
    def count_bytes(request):
        server.requests.append(request)
        return Answer.json({"input_tokens": len(request.body)})

    server.answer = count_bytes

    class Project:
        def write(self, code, name="test_app.py", prelude=PRELUDE):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(prelude + textwrap.dedent(code))

        def run(self, *options, plugins=("pytest_recording.plugin",)):
            loaded = [f"-p{plugin}" for plugin in ("tokenport.testing.plugin", *plugins)]
            command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", *loaded, *options]
            environment = {**os.environ, "SERVER": server.url, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            self.code = run.returncode
            return run.stdout + run.stderr

        def cassettes(self):
            return sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.yaml"))

    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    return Project()
