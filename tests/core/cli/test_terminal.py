import logging
import os
import subprocess
import sys
import warnings
from importlib.metadata import version

import pytest

from tokenport.cli import output
from tokenport.formats import FORMATS

TRICK = "[red]:smile:\x1b]0;x\x07\x9b\u202e"
SHOWN = r"[red]:smile:\x1b]0;x\x07\x9b\u202e"
BODY = {
    "model": "gpt-4",
    "messages": [{"role": "user", "content": "日本語 \ud83d"}],
    "tools": [{"type": "function", "function": {"name": TRICK}}],
}
COUNT = ("-m", "tokenport", "count", "--offline", "--breakdown")


def python(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **variables):
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | variables
    return subprocess.run([sys.executable, *arguments], stdout=stdout, stderr=stderr, env=environment)


def is_inert(text):
    return all(line.isprintable() for line in text.split("\n"))


def test_text_from_a_request_shows_literally(cli, save):
    run = cli("count", "--offline", "--breakdown", save("in", BODY), "-m", f"openai-chat:{TRICK}")
    assert f"openai-chat:{SHOWN}" in run.out
    assert f"  {SHOWN[:25]}" in run.out
    assert is_inert(run.out)


def test_a_file_s_name_shows_literally_in_errors(cli):
    assert cli("count", f"{TRICK}\n").error == rf"{SHOWN}\n: No such file or directory"
    assert is_inert(cli("count", f"--{TRICK}").error)


@pytest.mark.parametrize("name", ["runs/tokenizer=bpe/in.json", "base_model=gpt-5.json"])
def test_a_file_s_name_is_not_taken_for_a_keyword_argument(cli, name):
    assert cli("count", name).error == f"{name}: No such file or directory"


def test_json_is_inert_and_loses_nothing(cli, save):
    run = cli("count", "--offline", "--breakdown", "--json", save("in", BODY))
    assert is_inert(run.out)
    assert run.lines[0]["largest_tools"][0]["label"] == TRICK


def test_logs_and_warnings_show_literally(capsys):
    with output.literal_logs():
        warnings.simplefilter("always")
        logging.getLogger("some.sdk").warning("%s", TRICK)
        warnings.warn(TRICK, stacklevel=1)
    assert capsys.readouterr().err == f"warning: {SHOWN}\n" * 2


@pytest.mark.slow
def test_a_terminal_without_unicode_gets_ascii(cli, save):
    done = python(*COUNT, save("in", BODY), PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (0, b"")
    assert "###" in done.stdout.decode("ascii")


@pytest.mark.slow
def test_a_closed_pipe_ends_the_run_quietly(cli, save):
    reader, writer = os.pipe()
    os.close(reader)
    done = python(*COUNT, "--json", save("in", BODY), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.slow
def test_progress_goes_to_the_terminal_and_leaves_piped_output_whole(cli, save):
    pty = pytest.importorskip("pty")
    save("in", {"model": "gpt-4", "messages": [{"role": "user", "content": " word" * 30_000}]})
    screen, terminal = pty.openpty()
    done = python(*COUNT, "in", stderr=terminal, TERM="xterm")
    os.close(terminal)
    assert b"Counting" in os.read(screen, 4096)
    os.close(screen)
    assert done.stdout.decode() == cli(*COUNT[2:], "in").out


def test_no_color_turns_colour_off(cli, save, monkeypatch):
    green = "\x1b[32m"
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert green in cli("count", "--offline", save("in", BODY)).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert green not in cli("count", "--offline", "in").out


def test_help_and_version_load_neither_the_library_nor_rich():
    code = (
        "import sys, tokenport.cli as c; c.main(['count', '-h']); c.main(['--version']); print(*sys.modules)"
    )
    *help_lines, version_line, modules = python("-c", code).stdout.decode().splitlines()
    assert help_lines[0].startswith("Usage: tokenport count")
    assert version_line == f"tokenport {version('tokenport')}"
    assert not {"rich", "tokenport.messages", "tokenport.registry"} & set(modules.split())


@pytest.mark.parametrize("command", ["count", "convert"])
def test_the_help_lists_every_format(cli, command):
    unwrapped = "".join(cli(command, "--help").out.split())
    listed = unwrapped.partition("arewritten:")[2].partition("oraninstalled")[0]
    assert listed.split(",") == sorted(FORMATS)


def test_no_command_shows_the_commands(cli):
    run = cli()
    assert run.code == 0
    assert {"count", "models", "convert", "audit", "cassettes"} <= set(run.out.split())
    assert "check" in cli("cassettes").out.split()
