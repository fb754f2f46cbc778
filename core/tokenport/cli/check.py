"""`tokenport cassettes check`: run the search for secrets on each file, and list what it finds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tokenport.cli.output import Problems, literal, write, write_json
from tokenport.errors import InputError
from tokenport.files import decode_text
from tokenport.recordings.cassettes import SUFFIXES, errors_at, read_file
from tokenport.recordings.scrub_files import FoundSecret, find_secrets, remove_secrets
from tokenport.recordings.sources import find_sources, plural, some_of
from tokenport.secrets import SEVERITIES

_MOST_LISTED = 5  # of one kind, below high severity


def run(
    paths: Sequence[str],
    allow: Sequence[str],
    allow_file: str | None,
    *,
    fail_on: str,
    fix: bool,
    list_all: bool,
    as_json: bool,
) -> int:
    if fail_on not in SEVERITIES:
        raise InputError(f"--fail-on must be high, medium or low, not {fail_on!r}")
    allow = [*allow, *(_read_allow_list(allow_file) if allow_file is not None else ())]
    problems = Problems()
    sources = {each.name: each for each in find_sources(paths, problems)}.values()  # each file once
    others = [each.name for each in sources if each.in_folder and each.suffix not in SUFFIXES]
    if others and len(others) == len(sources):
        raise InputError(f"the folder has no files that end in {', '.join(SUFFIXES)}")
    for names, reason in ((others, "no cassette's suffix"), (problems.hidden, "hidden")):
        if names:
            problems.skip(f"{some_of(names)}: {reason}; name one to have it searched")

    checked: dict[str, list[FoundSecret]] = {}
    fixed: dict[str, bool] = {}  # whether that changed a request
    for source in (each for each in sources if each.suffix in SUFFIXES or not each.in_folder):
        if source.path is None:
            raise InputError("cassettes check reads files, not standard input")
        try:
            checked[source.name] = find_secrets(source.path, allow)
            if fix and checked[source.name]:
                fixed[source.name] = remove_secrets(source.path, allow)
        except InputError as error:
            problems.report(error)

    found = [(file, finding) for file, findings in checked.items() for finding in findings]
    found.sort(key=lambda each: SEVERITIES.index(each[1].severity))
    if as_json:
        for file, finding in found:
            write_json({"file": file, **asdict(finding), "fixed": file in fixed})
    elif checked:
        _list(found, list_all)
        _sum_up(found, plural(len(checked), "file"), fixed)
        if passed_over := len(sources) + len(problems.hidden) - len(checked):
            write(f"Not searched: {plural(passed_over, 'other file')}.")
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    return problems.exit_code(any(each.severity in failing for file, each in found if file not in fixed))


def _read_allow_list(name: str) -> list[str]:
    data = read_file(Path(name))
    with errors_at(name):
        lines = [" ".join(line.split()) for line in decode_text(data).splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def _list(found: Sequence[tuple[str, FoundSecret]], list_all: bool) -> None:
    """Slight findings of one kind stand together, and only their number is given if they are many."""
    groups: dict[tuple[str, str], list[tuple[str, FoundSecret]]] = {}
    for file, each in found:
        kind = "" if list_all or each.severity == "high" else each.kind
        groups.setdefault((each.severity, kind), []).append((file, each))
    for (severity, kind), group in groups.items():
        if kind and len(group) > _MOST_LISTED:
            files = plural(len({file for file, _ in group}), "file")
            write(f"{kind}: {len(group):,} in {files} ({severity}); --all lists them")
            continue
        for file, each in group:
            where = f", in {each.header}" if each.header else ""
            write(literal(f"{file}:{each.line}: {each.kind}: {each.excerpt} ({severity}{where})"))


def _sum_up(found: Sequence[tuple[str, FoundSecret]], files: str, fixed: dict[str, bool]) -> None:
    severities = Counter(each.severity for _, each in found)
    shares = ", ".join(f"{number:,} {severity}" for severity, number in severities.items())
    advice = "" if set(severities) == {"low"} else " Revoke any credential that was ever pushed."
    total = f"Found {plural(len(found), 'secret')} in {files}. Severity: {shares}.{advice}"
    write(total if found else f"Found no secrets in {files}.")
    if fixed:
        write(f"Removed {sum(file in fixed for file, _ in found):,} from {plural(len(fixed), 'file')}.")
    if changed := sum(fixed.values()):
        write(
            f"A request's URL or body changed in {plural(changed, 'file')}. tokenport still matches it; "
            "another recorder needs a filter that makes the same change."
        )
