"""Draw docs/images/report.png from the real page of `tokenport compare`: python -m scripts.draw_report

It needs Pillow, the `prices` extra, and Chromium on the PATH.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

ROOT = Path(__file__).parents[1]
OPTIONS = "-m claude-sonnet-5-5 -m claude-haiku-4-5 -m gpt-5.6 -m gemini-3.8-flash --html report.html"
WIDTH, HEIGHT = 1120, 1325
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)


def screenshot(page: Path, picture: Path, width: int, height: int) -> None:
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        raise SystemExit("Chromium is not on the PATH")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with TemporaryDirectory() as profile:
        options = [f"--user-data-dir={profile}", f"--window-size={width},{height}", f"--screenshot={picture}"]
        subprocess.run(
            [browser, *QUIET.split(), *as_root, *options, page.as_uri()], check=True, capture_output=True
        )


def main() -> None:
    with TemporaryDirectory() as name:
        subprocess.run([sys.executable, ROOT / "examples/made_up_traffic.py"], cwd=name, check=True)
        command = [sys.executable, "-m", "tokenport", "compare", "made_up.har", *OPTIONS.split()]
        subprocess.run(command, cwd=name, check=True)
        screenshot(Path(name, "report.html"), Path(name, "report.png"), WIDTH, HEIGHT)
        with Image.open(Path(name, "report.png")) as picture:
            few_colours = picture.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
            few_colours.save(ROOT / "docs/images/report.png", optimize=True)


if __name__ == "__main__":
    main()
