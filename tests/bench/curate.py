"""Ingestion, and the search of 10,000 skills.

    curate.py EXECUTABLE MDN QUERIES

It needs Linux.
"""

from __future__ import annotations

import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stdio import Server

SKILLS = 10_000


def timed(*words: str | Path) -> tuple[float, str]:
    began = time.perf_counter()
    printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - began, printed


def ingest(executable: str, source: Path, wiki: Path) -> tuple[float, int]:
    seconds, printed = timed(
        executable, "ingest", f"ingestsource={source}", f"wikiroot={wiki}"
    )
    return seconds, json.loads(printed)["counts"]["written"]


def ingestion(executable: str, source: Path, wiki: Path) -> None:
    first, pages = ingest(executable, source, wiki)
    again = [ingest(executable, source, wiki) for _ in range(3)]
    assert not any(written for _, written in again)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    unchanged = statistics.median(seconds for seconds, _ in again)
    print(
        f"{pages} pages: {first:.1f} s, unchanged {unchanged:.2f} s, at most {peak} MiB"
    )


def skills(executable: str, mdn: Path, queries: list[str], library: Path) -> None:
    for number, page in enumerate(sorted(mdn.rglob("*.md"))[:SKILLS]):
        (library / f"skill-{number}").mkdir(parents=True)
        shutil.copy(page, library / f"skill-{number}/SKILL.md")
    with Server(executable, "skills", f"wikiroot={library}") as server:
        assert server.call("context")["skills"] == SKILLS
        for tool, key in (("search", "query"), ("recommend", "task")):
            times = sorted(server.timed(tool, **{key: query})[0] for query in queries)
            print(
                f"{tool}: {statistics.median(times):.2f} ms, p99 {times[len(times) * 99 // 100]:.2f} ms"
            )


def main(executable: str, mdn: Path, queries: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ingestion(executable, mdn, scratch / "wiki")
        skills(executable, mdn, queries.read_text().splitlines(), scratch / "skills")
        for copy in range(10):
            shutil.copytree(mdn, scratch / f"ten/{copy}")
        ingestion(executable, scratch / "ten", scratch / "wiki-ten")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    _, program, pages, lines = sys.argv
    main(program, Path(pages), Path(lines))
