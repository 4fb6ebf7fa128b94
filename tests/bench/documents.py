"""Conversion by a running `files` server, beside a loaded markitdown and `pdftotext`.

    PEER_PYTHON documents.py EXECUTABLE FOLDER...

PEER_PYTHON has markitdown with its Office and PDF extras. Each side takes each file in turn
in every round, and a file counts with its median. A file that any side refuses is named, and
counts for none. Our time runs from the first request to the last part of the text.
"""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from markitdown import MarkItDown, MarkItDownException
from stdio import Server

ROUNDS = 5
FORMATS = [".docx", ".xlsx", ".xls", ".pptx", ".epub", ".pdf"]
# The server keeps its last few conversions, and would answer from them. This many displace all.
DISPLACING_FILES = 8
OURS, MARKITDOWN, PDFTOTEXT = "mini-a", "markitdown", "pdftotext"

Seconds = dict[str, float]


def read_whole(server: Server, file: Path) -> None:
    arguments = {"path": file.name}
    while arguments:
        arguments = server.call("read-file", **arguments).get("next")


def displace_conversions(server: Server, root: Path) -> None:
    for number in range(DISPLACING_FILES):
        (root / "other.csv").write_text(f"time,number\n{time.time_ns()},{number}\n")
        assert server.call("read-file", path="other.csv", markdown=True)["converted"]


def pdftotext(file: Path) -> None:
    subprocess.run(["pdftotext", file, "-"], capture_output=True, check=True)


def measure(server: Server, peer: MarkItDown, file: Path) -> Seconds:
    sides: dict[str, Callable[[], object]] = {
        OURS: lambda: read_whole(server, file),
        MARKITDOWN: lambda: peer.convert_local(file),
    }
    if file.suffix == ".pdf":
        sides[PDFTOTEXT] = lambda: pdftotext(file)
    times = defaultdict(list)
    for _ in range(1 + ROUNDS):
        displace_conversions(server, file.parent)
        for side, convert in sides.items():
            began = time.perf_counter()
            convert()
            times[side].append(time.perf_counter() - began)
    # The first round loads what each side loads only on demand.
    return {side: statistics.median(seconds[1:]) for side, seconds in times.items()}


def report(name: str, files: list[Seconds]) -> None:
    def total(side: str) -> float:
        return sum(seconds[side] for seconds in files)

    least = min(seconds[MARKITDOWN] / seconds[OURS] for seconds in files)
    line = f"{name}, {len(files)} files: {total(OURS) * 1000:.1f} ms; markitdown takes "
    line += (
        f"{total(MARKITDOWN) / total(OURS):.1f}x that (at least {least:.1f}x on each)"
    )
    if all(PDFTOTEXT in seconds for seconds in files):
        most = max(seconds[OURS] / seconds[PDFTOTEXT] for seconds in files)
        line += f"; we take {total(OURS) / total(PDFTOTEXT):.2f}x pdftotext's time"
        line += f" (at most {most:.2f}x on each)"
    print(line)


def main(executable: str, folders: list[Path]) -> None:
    found = sorted(file for folder in folders for file in folder.rglob("*"))
    peer = MarkItDown()
    by_format: dict[str, list[Seconds]] = {suffix: [] for suffix in FORMATS}
    with (
        tempfile.TemporaryDirectory() as root,
        Server(executable, "files", f"root={root}") as server,
    ):
        for file in found:
            suffix = file.suffix.lower()
            if suffix not in FORMATS:
                continue
            copy = shutil.copyfile(file, Path(root, f"document{suffix}"))
            try:
                by_format[suffix].append(measure(server, peer, copy))
            except (
                RuntimeError,
                MarkItDownException,
                subprocess.CalledProcessError,
            ) as error:
                print(f"{file.name} is left out: {' '.join(str(error).split())[:200]}")
    for suffix, files in by_format.items():
        if files:
            report(suffix, files)
    report("All", [seconds for files in by_format.values() for seconds in files])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], [Path(folder) for folder in sys.argv[2:]])
