"""What `tokenport cassettes check` finds: the secrets in some files and folders of recorded traffic.

This module chooses the files and collects the findings. `scrub_files` searches and repairs one file.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tokenport.errors import InputError
from tokenport.recordings.cassettes import SUFFIXES
from tokenport.recordings.scrub_files import FoundSecret, find_secrets, remove_secrets
from tokenport.recordings.sources import Listener, Source, find_sources, some_of
from tokenport.secrets import SEVERITIES


class Leaks(NamedTuple):
    found: list[tuple[str, FoundSecret]]
    """Each with its file, the most severe first."""
    fixed: dict[str, bool]
    """The files from which they were removed, and whether that changed a request."""
    searched: int
    passed_over: int
    """How many files were hidden, bad, or of another kind."""

    def remain(self, least_severity: str) -> bool:
        """Whether a secret of this severity, or a higher one, is still in its file."""
        severities = SEVERITIES[: SEVERITIES.index(least_severity) + 1]
        return any(each.severity in severities for file, each in self.found if file not in self.fixed)


def find_leaks(paths: Sequence[str], allow: Sequence[str], listener: Listener, *, fix: bool) -> Leaks:
    """Search each file once. `allow` is as for `find_secrets`, and `fix` removes what is found."""
    sources = {each.name: each for each in find_sources(paths, listener)}
    chosen = {name: each for name, each in sources.items() if each.suffix in SUFFIXES or not each.in_folder}
    others = [name for name in sources if name not in chosen]
    if others and not chosen:
        raise InputError(f"the folder has no files that end in {', '.join(SUFFIXES)}")
    for names, reason in ((others, "no cassette's suffix"), (listener.hidden, "hidden")):
        if names:
            listener.skip(f"{some_of(names)}: {reason}; name one to have it searched")

    by_file, fixed = {}, {}
    for name, source in chosen.items():
        if source.path is None:
            raise InputError("cassettes check reads files, not standard input")
        try:
            by_file[name] = find_secrets(source.path, allow)
            if fix and by_file[name]:
                fixed[name] = remove_secrets(source.path, allow)
        except InputError as error:
            listener.report(error)
    found = [(file, each) for file, secrets in by_file.items() for each in secrets]
    found.sort(key=lambda each: SEVERITIES.index(each[1].severity))
    return Leaks(found, fixed, len(by_file), len(sources) + len(listener.hidden) - len(by_file))


def read_allow_list(name: str) -> list[str]:
    """The lines of a file, but for blank ones and comments."""
    with Source(name, Path(name)).open() as file:
        lines = [" ".join(line.split()) for line in file.lines()]
    return [line for line in lines if line and not line.startswith("#")]
