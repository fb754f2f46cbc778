"""What a new process costs, loading included, as ratios of CPU time: python -m benchmarks.starting"""

import os
import random
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.workload import median_ratio, table, text

ROUNDS = 5
MODEL = "openai-chat:gpt-5.4-mini"
PROMPT = "Hello, world"

READ = "import sys; texts = open(sys.argv[1], encoding='utf-8', newline='').read().split(chr(0))\n"
OURS = f"""{READ}
from tokenport import Text, get_model
print(get_model({MODEL!r}, counting=["local"]).count_part(Text("".join(texts))))
"""
TIKTOKEN = f"""{READ}
from benchmarks.workload import stock_o200k
print(sum(len(stock_o200k().encode_ordinary(text)) for text in texts))
"""


def run(*arguments, printed=None):
    """The CPU seconds that Python takes with these arguments. What it prints is added to `printed`."""

    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with_bytecode = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = spent()
    output = subprocess.check_output([sys.executable, *arguments], input=PROMPT.encode(), env=with_bytecode)
    if printed is not None:
        printed.add(int(output))
    return spent() - before


def first_counts():
    count = f"import tokenport; tokenport.get_model({MODEL!r}, counting=['local']).count_tokens({PROMPT!r})"
    library, command = (
        partial(run, "-c", count),
        partial(run, "-m", "tokenport", "count", "--offline", "-m", MODEL),
    )
    command()  # writes the bytecode
    print(f"The library's first count takes {min(library() for _ in range(ROUNDS)):.2f} s")
    yield (
        "The command line's first count, against the library's",
        1.5,
        [median_ratio(command, library, ROUNDS)],
    )
    ours, strands = partial(run, "-c", "import tokenport"), partial(run, "-c", "import strands.models")
    yield "`import tokenport`, against importing Strands' models", 0.1, [median_ratio(ours, strands, ROUNDS)]


def much_text(folder):
    rng, counts = random.Random(0), set()
    # Each piece ends with a word and the next starts with a space, so no token spans two of them.
    pieces = "\0".join(f" {text(rng, 40_000).replace(chr(0), '')} end" for _ in range(2_500))
    (path := folder / "text").write_text(pieces, encoding="utf-8", newline="")
    ours, loop = (partial(run, "-c", script, path, printed=counts) for script in (OURS, TIKTOKEN))
    ratio = median_ratio(ours, loop, 3)
    assert len(counts) == 1, f"the two ways give different counts: {counts}"
    yield "100 MB for GPT with the extra `fast`, against a bare tiktoken loop", 0.5, [ratio]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        raise SystemExit(not table(["Measured"], [*first_counts(), *much_text(Path(scratch))]))
