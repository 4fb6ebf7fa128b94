"""Tries each row of docs/limits.md on the executable, under caps on memory and time.

Usage: limits.py EXECUTABLE [WORD...]

Words keep the rows whose section and text have them all. It needs Linux's /proc.
"""

from __future__ import annotations

import resource
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from limits.harness import TRIALS, UNTRIED, Outcome, Row, attempt

DOCUMENT = Path(__file__).resolve().parents[2] / "docs/limits.md"
TOPICS = "serving wiki meaning wiki_ops curate backends wiki_safe memory shell files web proxy agent service views"


def documented() -> list[Row]:
    rows, section = [], ""
    for line in DOCUMENT.read_text().splitlines():
        if line.startswith("## "):
            section = line[3:]
        elif line.startswith("| ") and not line.startswith("| What |"):
            rows.append((section, line[2:].split(" | ")[0]))
    return rows


def report(row: Row, outcomes: list[Outcome]) -> str:
    """Prints the row's line, with the most that any of its trials took."""
    faults = [outcome.fault for outcome in outcomes if outcome.fault]
    result = "FAILED" if faults else "ok" if outcomes else "untried"
    seconds = max((outcome.seconds for outcome in outcomes), default=0)
    mib = max((outcome.mib for outcome in outcomes), default=0)
    note = f" [not tried: {UNTRIED[row]}]" if row in UNTRIED else ""
    line = f"{result:7} {seconds:6.1f} s {mib:5.0f} MiB  {': '.join(row)}{note}"
    print(line, *faults, sep="\n        ", flush=True)
    return result


def main(executable: str, *words: str) -> int:
    for topic in TOPICS.split():
        import_module(f"limits.{topic}")
    rows, known = documented(), TRIALS.keys() | UNTRIED.keys()
    strays = [f"No trial and no reason: {row}" for row in rows if row not in known]
    strays += [f"Not in {DOCUMENT.name}: {row}" for row in known - set(rows)]
    chosen = [
        row
        for row in rows
        if row in known and all(word.lower() in " ".join(row).lower() for word in words)
    ]
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    program = str(Path(executable).resolve(strict=True))
    futures: dict[Row, list[Future[Outcome]]] = {row: [] for row in chosen}
    with ThreadPoolExecutor(len(rows)) as waiting, ThreadPoolExecutor(1) as working:
        for row in chosen:
            for trial in TRIALS.get(row, []):
                pool = waiting if trial.waits else working
                futures[row].append(pool.submit(attempt, program, trial))
                # Servers that start all at once would slow one another.
                time.sleep(0.2 if trial.waits else 0)
        results = [report(row, [f.result() for f in futures[row]]) for row in chosen]
    counts = (f"{results.count(kind)} {kind}" for kind in ("ok", "FAILED", "untried"))
    print(", ".join(counts), *strays, sep="\n")
    return int("FAILED" in results or bool(strays) or not chosen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
