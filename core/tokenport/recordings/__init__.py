"""Recorded traffic as data: read its calls, compare models on them, audit counts, and calibrate a model.

The modules, in the order that a file passes through them:

- `sources` finds and opens files, and yields their JSON values.
- `reader` tells what kind of file it is, and turns it into the inputs and recorded calls of `calls`.
- For that, `cassettes` and `http` make HTTP exchanges of a recorder's document, `traffic` reads the call in
  each, and `logs` replays an agent's log or OpenTelemetry's spans.
- `auditing` and `calibrating` compare those calls' reported sizes with offline counts.
- `comparing` replays them on other models, with `caching` for the prompt cache, and fills in a `report`.
- `windows` holds each input against a model's window.
- `scrub` makes an exchange safe to commit, and `leaks` finds the secrets in files, with `scrub_files`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Audit",
    "Calibrated",
    "Comparison",
    "Figures",
    "Listener",
    "RecordedCall",
    "Verdict",
    "audit",
    "calibrate",
    "compare",
    "read_calls",
]

if TYPE_CHECKING:
    from tokenport.recordings.auditing import Audit, Figures, Verdict, audit
    from tokenport.recordings.calibrating import Calibrated, calibrate
    from tokenport.recordings.calls import RecordedCall
    from tokenport.recordings.comparing import compare
    from tokenport.recordings.reader import read_calls
    from tokenport.recordings.report import Comparison
    from tokenport.recordings.sources import Listener
else:
    # Imported on first use, as the command line and the pytest plug-in need only a module or two.
    def __getattr__(name):
        modules = "sources", "calls", "reader", "auditing", "report", "comparing", "calibrating"
        for module in modules if name in __all__ else ():
            if name in (names := vars(import_module(f"{__name__}.{module}"))):
                return names[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
