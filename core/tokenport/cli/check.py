"""How `tokenport cassettes check` shows the secrets that it found."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from tokenport.cli.output import literal, write, write_json
from tokenport.recordings.leaks import Leaks
from tokenport.recordings.sources import plural

_MOST_LISTED = 5  # of one kind, below high severity


def show(leaks: Leaks, *, list_all: bool, as_json: bool) -> None:
    if as_json:
        for file, secret in leaks.found:
            write_json({"file": file, **asdict(secret), "fixed": file in leaks.fixed})
    elif leaks.searched:
        write("\n".join([*_findings(leaks, list_all), *_summary(leaks)]))


def _findings(leaks: Leaks, list_all: bool) -> Iterator[str]:
    """Slight findings of one kind stand together, and only their number is given if they are many."""
    groups = defaultdict(list)
    for file, each in leaks.found:
        kind = "" if list_all or each.severity == "high" else each.kind
        groups[each.severity, kind].append((file, each))
    for (severity, kind), group in groups.items():
        if kind and len(group) > _MOST_LISTED:
            files = plural(len({file for file, _ in group}), "file")
            yield f"{kind}: {len(group):,} in {files} ({severity}); --all lists them"
            continue
        for file, each in group:
            where = f", in {each.header}" if each.header else ""
            yield literal(f"{file}:{each.line}: {each.kind}: {each.excerpt} ({severity}{where})")


def _summary(leaks: Leaks) -> Iterator[str]:
    found, fixed, files = leaks.found, leaks.fixed, plural(leaks.searched, "file")
    severities = Counter(each.severity for _, each in found)
    shares = ", ".join(f"{number:,} {severity}" for severity, number in severities.items())
    advice = "" if set(severities) == {"low"} else " Revoke any credential that was ever pushed."
    total = f"Found {plural(len(found), 'secret')} in {files}. Severity: {shares}.{advice}"
    yield total if found else f"Found no secrets in {files}."
    if fixed:
        yield f"Removed {sum(file in fixed for file, _ in found):,} from {plural(len(fixed), 'file')}."
    if changed := sum(fixed.values()):
        advice = "tokenport still matches it; another recorder needs a filter that makes the same change."
        yield f"A request's URL or body changed in {plural(changed, 'file')}. {advice}"
    if leaks.passed_over:
        yield f"Not searched: {plural(leaks.passed_over, 'other file')}."
