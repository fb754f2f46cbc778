"""The `tokenport` command: each command's arguments and help, and the program around them.

This package only parses arguments and draws. A command below hands its arguments to `tokenport.recordings`,
and what comes back to a module that shows it. It imports both when it runs, so that `--help` is quick.
"""

import atexit
import gc
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import tokenport
from tokenport import recordings
from tokenport.cli import new_adapter, output
from tokenport.errors import InputError, TokenportError
from tokenport.files import write_atomically
from tokenport.recordings.sources import Listener, check_replaceable, find_sources, reporting


def _number(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(text.strip().removesuffix("%"))) < float("inf"):
            return number
    raise typer.BadParameter(f"expected a number of 0 or more, got {text!r}")


def _percent(text: str) -> float:
    return _number(text) / 100


def _ratio(text: str) -> float:
    ratio = _percent(text) if "%" in text else _number(text)
    if ratio > 2 and "%" not in text:  # a gate at 80 windows would never close
        advice = f"write {ratio / 100:g} or {text}%"
        raise typer.BadParameter(f"{text} would be {ratio:.0%} of the window; {advice}")
    return ratio


def _argument(name: str) -> Any:
    """Each command's own help describes it, as Typer's list of arguments would show its Python type."""
    return Argument(metavar=name, hidden=True)


class _Command(TyperCommand):
    """Takes the help for each option from the "Args:" of the command's docstring."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.help, _, args = str(self.help).partition("\nArgs:")
        described = dict(re.findall(r"\n {4}(\w+): (.*(?:\n {8}.*)*)", args))
        for option in (each for each in self.params if each.name in described):
            vars(option)["help"] = " ".join(described[option.name].split())

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Lets `--fit` stand alone, as Typer has no option whose value may be left out."""
        for index, (word, after) in enumerate(zip(args, [*args[1:], ""], strict=False)):
            if word == "--fit" and (not after.isalpha() or Path(after).exists()):
                args[index] = "--fit=default"
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
cassettes = typer.Typer(help="Look after recorded HTTP traffic.", rich_markup_mode=None)
app.add_typer(cassettes, name="cassettes")


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Know how full the context window is before you send."""
    if version:
        output.write(f"tokenport {tokenport.__version__}")
        raise typer.Exit
    show_help(context)


@cassettes.callback(invoke_without_command=True)
def show_help(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        output.write(context.get_help())


@app.command(cls=_Command)
def count(
    paths: Annotated[list[str] | None, _argument("FILE")] = None,
    model: Annotated[list[str] | None, Option("--model", "-m", metavar="MODEL")] = None,
    offline: Annotated[bool, Option("--offline")] = False,
    native: Annotated[bool, Option("--native")] = False,
    breakdown: Annotated[bool, Option("--breakdown")] = False,
    as_json: Annotated[bool, Option("--json")] = False,
    max_utilization: Annotated[float | None, Option(parser=_ratio, metavar="RATIO")] = None,
    baseline: Annotated[str | None, Option(metavar="FILE")] = None,
    max_growth: Annotated[float | None, Option(parser=_percent, metavar="PERCENT")] = None,
    output_tokens: Annotated[int | None, Option(min=0, metavar="N")] = None,
    context_window_limit: Annotated[int | None, Option(min=1, metavar="N")] = None,
    base_model: Annotated[str | None, Option(metavar="MODEL")] = None,
    tokenizer: Annotated[str | None, Option(metavar="PATH")] = None,
    calibration: Annotated[str | None, Option(metavar="FILE")] = None,
    format: Annotated[str | None, Option("--format", metavar="NAME")] = None,
    text: Annotated[bool, Option("--text")] = False,
    bare: Annotated[bool, Option("--bare")] = False,
    no_ignore: Annotated[bool, Option("--no-ignore")] = False,
) -> int:
    """Count input tokens, and show how full each window is.

    Give files or folders. With none, or -, standard input is read.

    A file may hold a request in any provider's format, a saved conversation, a batch, an MCP server's
    tools, a HAR file, a cassette, the log of Claude Code or Codex, OpenTelemetry spans, text,
    an image, a PDF, audio, video or an Office document.

    A file that you name goes to the provider's counter. Folders and recorded traffic are counted offline.

    \b
      tokenport count request.json -m claude-sonnet-5-5 -m gemini-3.8-flash
      tokenport count . -m claude-sonnet-5-5
      tokenport count session.har

    Args:
        model: An id, or ADAPTER:ID. Repeat it to compare models. Left out, each request names its own.
        offline: Never send a request to a provider's counter.
        native: Send folders and recorded traffic to the provider's counter too.
        breakdown: Show the parts, down to the largest tools and messages.
        as_json: Write a line of JSON for each input and model.
        max_utilization: Exit 1 above this share of the window: 0.8 or 80%.
        baseline: An earlier --json output. Exit 1 if an input has grown.
        max_growth: The growth to allow: 10 or 10%.
        output_tokens: Room to leave for the reply. Left out, the request's own limit.
        context_window_limit: The window, in place of the catalog's. Exit 1 above it.
        base_model: The model behind an opaque id, such as an ARN or a deployment.
        tokenizer: The model's folder, GGUF or tokenizer file, or hf:ORG/NAME.
        calibration: The model's file from tokenport calibrate.
        format: How the requests are written: anthropic-messages, bedrock-converse, gemini,
            gemini-interactions, openai-chat, openai-responses or an installed adapter's format.
            Detected if left out.
        text: Take each file as plain text, even if it is JSON.
        bare: Count each file as text alone, offline, without a message's framing.
        no_ignore: In folders, count what .gitignore names too.
    """
    from tokenport.cli.count import Report, write_lines
    from tokenport.recordings import reader, windows

    if offline and native:
        raise InputError("--offline and --native contradict each other: give one")
    if max_growth is not None and baseline is None:
        raise InputError("--max-growth needs --baseline FILE, which an earlier --json wrote")
    options = {"base_model": base_model, "tokenizer": tokenizer, "calibration": calibration}
    sends = native if native or offline else None
    targets = windows.Targets(model or (), sends, context_window_limit=context_window_limit, **options)
    files = reader.Reader(format, as_text=text, bare=bare)
    earlier = None if baseline is None else windows.GrowthLimit(baseline, max_growth or 0)
    if not paths and sys.stdin is not None and sys.stdin.isatty():
        raise InputError("nothing to count: give a file or a folder, or pipe text to standard input")

    # Lines of JSON on a terminal show the progress themselves.
    problems = output.Problems("Counting", shows_progress=not (as_json and output.is_terminal()))
    check = windows.WindowCheck(targets, problems, output_tokens, max_utilization)
    report = Report(breakdown, compares=len(targets.named) > 1)
    with problems.progress(sources := find_sources(paths or ["-"], problems, gitignore=not no_ignore)):
        for source in sources:
            counted = check.count(files.read(source, problems), earlier)
            if as_json:
                write_lines(counted, breakdown)
            else:
                report.add_file(source, counted)
    report.show(problems.errors)
    check.finish()
    if earlier:
        earlier.finish(problems)
    return problems.exit_code()


@app.command(cls=_Command)
def compare(
    paths: Annotated[list[str], _argument("PATH")],
    model: Annotated[list[str], Option("--model", "-m", metavar="MODEL")],
    fit: Annotated[str | None, Option(metavar="[PRESET]")] = None,
    as_json: Annotated[bool, Option("--json")] = False,
    markdown: Annotated[bool, Option("--markdown")] = False,
    html: Annotated[Path | None, Option(metavar="FILE")] = None,
) -> int:
    """Show what recorded traffic would cost on other models.

    Give agents' logs, traces, cassettes, HAR files, or folders of them. The report also says which calls
    would overflow, what the hand-over would lose, and why the prompt cache missed. Nothing is sent.

    \b
      tokenport compare ~/.claude/projects -m claude-sonnet-5-5 -m gemini-3.8-flash --html report.html

    Args:
        model: An id, or ADAPTER:ID. Repeat it for more.
        fit: Add the figures after a context manager's defaults, or its preset.
        as_json: Write the report as JSON.
        markdown: Write it as Markdown, for a pull request.
        html: Write it as a page, with charts.
    """
    from tokenport.cli import drawing, recorded
    from tokenport.recordings import comparing, report

    if as_json + markdown + bool(html) > 1:
        raise InputError("give only one of --json, --markdown and --html")
    if html:  # before the work, which may take a minute
        if not html.parent.is_dir():
            raise InputError(f"{html.parent}: no such folder")
        check_replaceable(html, find_sources(filter(os.path.isfile, paths), Listener()), report.is_page)
    found = comparing.compare(paths, model, fit=fit or False, listener=(problems := output.Problems()))
    if as_json:
        output.write_json(asdict(found), indent=2)
    elif markdown:
        encoding = "utf-8" if output.has_unicode() else "ascii"
        output.write(found.markdown().encode(encoding, "xmlcharrefreplace").decode())
    elif html:
        write_atomically(html, found.html())
        drawing.show(recorded.draw_section(next(report.tables(found))), [drawing.styled(f"Wrote {html}")])
    else:
        drawing.show(*map(recorded.draw_section, report.tables(found)))
    return problems.exit_code()


@app.command(cls=_Command)
def models(
    query: Annotated[str, _argument("QUERY")] = "", as_json: Annotated[bool, Option("--json")] = False
) -> None:
    """Show models' limits, and where they come from.

    QUERY is an id in any spelling, or words from one. Left out, the whole catalog is shown.

    Args:
        as_json: Write a line of JSON for each model.
    """
    from tokenport.cli.models import run

    run(query.strip(), as_json=as_json)


@app.command(cls=_Command)
def convert(
    path: Annotated[str, _argument("FILE")],
    to: Annotated[str, Option(metavar="MODEL")],
    base_model: Annotated[str | None, Option(metavar="MODEL")] = None,
    format: Annotated[str | None, Option("--format", metavar="NAME")] = None,
    text: Annotated[bool, Option("--text")] = False,
    unwrap: Annotated[bool, Option("--unwrap")] = False,
) -> int:
    """Rewrite a request for another model.

    FILE holds a request, or is - for standard input. The body goes to standard output, and what was lost or
    changed to standard error. A batch becomes a batch for the new model, with the same ids. Nothing is sent.

    Args:
        to: The model to write it for: an id, or ADAPTER:ID.
        base_model: The model behind an opaque id, such as an ARN or a deployment.
        format: How the requests are written: anthropic-messages, bedrock-converse, gemini,
            gemini-interactions, openai-chat, openai-responses or an installed adapter's format.
            Detected if left out.
        text: Take each file as plain text, even if it is JSON.
        unwrap: Write a batch's bodies alone, without their ids.
    """
    from tokenport.recordings import reader, windows

    targets = windows.Targets([to], native=False, base_model=base_model)
    files, problems = reader.Reader(format, as_text=text, rewrites=True), output.Problems()
    for source in find_sources(path, problems):
        if source.in_folder:
            raise InputError(f"{path}: a folder; convert takes one file")
        for found in files.read(source, problems):
            with reporting(problems, found.place):
                converted, notes = reader.convert(found, targets.for_input(found)[to], unwrap=unwrap)
                is_line = found.position or (found.batch_line and not unwrap)
                output.write_json(converted, indent=None if is_line else 2)
                for note in notes:
                    output.tell(note.code, f"{found.place}: {note}")
    return problems.exit_code()


@app.command(cls=_Command)
def audit(
    paths: Annotated[list[str], _argument("PATH")],
    model: Annotated[str | None, Option("--model", "-m", metavar="MODEL")] = None,
    export: Annotated[str | None, Option(metavar="PATH")] = None,
    max_error: Annotated[float | None, Option(parser=_percent, metavar="PERCENT")] = None,
    worst: Annotated[int, Option(min=0, metavar="N")] = 10,
    as_json: Annotated[bool, Option("--json")] = False,
) -> int:
    """Check offline counts against recorded traffic.

    Give cassettes, HAR files, JSON Lines of counts, OpenTelemetry spans, or folders of them. Each request is
    counted offline, and compared with what its provider reported. Nothing is sent.

    Args:
        model: The model behind calls to a gateway, a local server or an opaque id. An adapter's name alone
            keeps each call's own id.
        export: Write the judged calls as rows of counts, to a folder or a .jsonl file.
        max_error: Exit 1 if the mean error is above this: 2 or 2%.
        worst: How many of the worst requests to list.
        as_json: Write the report as JSON.
    """
    from tokenport.cli import drawing, recorded

    found = recordings.audit(paths, model=model, export=export, listener=(problems := output.Problems()))
    if not (found.overall or found.heuristic):
        if problems.errors and not found.skipped:
            return output.BAD_INPUT
        reasons = "; ".join(f"{n:,} skipped: {recorded.explain(why)}" for why, n in found.skipped.items())
        raise InputError(f"nothing to judge: {reasons or 'no request is recorded there'}")
    del found.worst[worst:]
    if as_json:
        output.write_json(asdict(found), indent=2)
    else:
        drawing.show(*recorded.draw_audit(found))
    if max_error is not None and found.overall is None:
        raise InputError("--max-error has nothing to judge: only the heuristic counts these models")
    if max_error is not None and found.overall and (mean := found.overall.mean_error) > max_error:
        problems.tell("failed", f"the mean error is {mean:.2%}, above --max-error {max_error * 100:g}%")
    return problems.exit_code()


@app.command(cls=_Command)
def calibrate(
    model: Annotated[str, Option("--model", "-m", metavar="MODEL")],
    file: Annotated[str, Option("--output", "-o", metavar="FILE")],
    paths: Annotated[list[str] | None, _argument("PATH")] = None,
    probe: Annotated[bool, Option("--probe")] = False,
    yes: Annotated[bool, Option("--yes", "-y")] = False,
) -> int:
    """Calibrate offline counts for a model that tokenport does not know.

    Give cassettes, HAR files, JSON Lines of counts, or folders of them, with 20 or more varied requests to
    the model. Nothing is sent without --probe. Use the file with count --calibration, or in get_model.

    Args:
        model: The model: an id, or ADAPTER:ID.
        file: Where to write the calibration.
        probe: Send the model some requests, after saying how many and asking.
        yes: Agree to the requests of --probe beforehand.
    """
    from tokenport.cli import drawing, recorded

    problems, consent = output.Problems(), probe and (yes or _ask)
    try:
        found = recordings.calibrate(paths or (), model=model, output=file, probe=consent, listener=problems)
    except InputError:
        if problems.errors:  # each of which has its line already
            return output.BAD_INPUT
        raise
    drawing.show(recorded.draw_calibration(found, file))
    return output.OK


def _ask() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("nothing was sent, as there is no terminal to ask on; add --yes to agree beforehand")
    print("Send them? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


app.command(cls=_Command)(new_adapter.new_adapter)


@cassettes.command(cls=_Command)
def check(
    paths: Annotated[list[str], _argument("PATH")],
    fail_on: Annotated[Literal["high", "medium", "low"], Option(metavar="SEVERITY")] = "low",
    allow: Annotated[list[str] | None, Option(metavar="TEXT")] = None,
    allow_file: Annotated[str | None, Option(metavar="FILE")] = None,
    fix: Annotated[bool, Option("--fix")] = False,
    list_all: Annotated[bool, Option("--all")] = False,
    as_json: Annotated[bool, Option("--json")] = False,
) -> int:
    """Find keys, cookies and account ids in cassettes.

    Give any recorded traffic that audit reads, or folders of it. Exit 1 if there is a finding. Findings
    are masked, so the output is safe in a public log.

    Args:
        fail_on: The least severity that exits 1: high, medium or low.
        allow: A value, a header or a kind that is no secret. It may hold *. Repeatable.
        allow_file: More of the same, one a line.
        fix: Replace each finding with a placeholder, in place.
        list_all: List every finding, not only the severe ones.
        as_json: Write a line of JSON for each finding.
    """
    from tokenport.cli.check import show
    from tokenport.recordings.leaks import find_leaks, read_allow_list

    allowed = [*(allow or ()), *(() if allow_file is None else read_allow_list(allow_file))]
    leaks = find_leaks(paths, allowed, problems := output.Problems(), fix=fix)
    show(leaks, list_all=list_all, as_json=as_json)
    return problems.exit_code(leaks.remain(fail_on))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. A command returns its own, or raises a `TokenportError`."""
    with output.literal_logs():
        try:
            return app(arguments, prog_name="tokenport", standalone_mode=False) or output.OK
        except typer.TyperException as error:
            output.tell("error", error.format_message())
        except TokenportError as error:
            output.tell("error", str(error))
        except OSError as error:
            output.tell("error", f"{error.filename or 'output'}: {error.strerror or error}")
        except MemoryError:
            output.tell("error", "out of memory")
    return output.BAD_INPUT


def run_as_program() -> int:
    """`main`, for a process that ends with it. Without the clean-up at exit, a count takes a fifth less."""
    codes: list[int] = []
    atexit.register(_leave, codes)  # the first to be registered runs last
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    codes.append(main())
    return codes[0]


def _leave(codes: list[int]) -> None:
    """End the process before Python frees the vocabularies, one token at a time."""
    with suppress(OSError, ValueError):  # Python reports an output that fails as it exits
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if codes:
            os._exit(codes[0])
