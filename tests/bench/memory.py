"""`memory` at a given size, beside the reference memory server at 10,000.

    memory.py EXECUTABLE WIKI REFERENCE [SIZE...]

The memories are sentences of the Markdown pages under WIKI. REFERENCE is the command of
@modelcontextprotocol/server-memory. It needs Linux, and only the standard library.
"""

from __future__ import annotations

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stdio import Server

CALLS = 300
REFERENCE_SIZE = 10_000


def sentences(wiki: Path) -> list[str]:
    found = {
        sentence
        for page in sorted(wiki.rglob("*.md"))
        for sentence in re.findall(r"[A-Z][\w ,'`-]{40,300}\.", page.read_text())
    }
    return random.Random(1).sample(sorted(found), len(found))


def query(text: str, chance: random.Random) -> str:
    """A question with four of a memory's words, common ones included."""
    words = text.split()
    return f"what about {' '.join(chance.sample(words, min(4, len(words))))}?"


def fill(executable: str, folder: str, texts: list[str]) -> float:
    """One memory a minute, so that each has neighbours. Gives the import's seconds."""
    path, start = f"{folder}/pack.zip", datetime(2020, 1, 1, tzinfo=UTC)
    records = (
        {
            "record": "entry",
            "id": f"{at:016x}",
            "value": text,
            "at": (start + timedelta(minutes=at)).isoformat(),
        }
        for at, text in enumerate(texts)
    )
    manifest = {"format": "mini-a-memory-pack", "version": 1, "records": len(texts)}
    with zipfile.ZipFile(path, "w") as pack:
        pack.writestr("manifest.json", json.dumps(manifest))
        pack.writestr("records.jsonl", "\n".join(map(json.dumps, records)))
    words = ["memory", f"datadir={folder}", "--", "memory_pack", "op=import"]
    began = time.perf_counter()
    subprocess.run(
        [executable, *words, f"file={path}"], check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - began


def fsync_ms(folder: str) -> float:
    with open(f"{folder}/probe", "wb", buffering=0) as file:
        times = []
        for _ in range(CALLS):
            file.write(bytes(4096))
            began = time.perf_counter()
            os.fsync(file.fileno())
            times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def spread(calls: Iterable[tuple[float, object]]) -> tuple[float, float]:
    times = [ms for ms, _ in calls]
    return statistics.median(times), statistics.quantiles(times, n=100)[-1]


def ours(executable: str, texts: list[str], fresh: list[str]) -> tuple[float, float]:
    chance = random.Random(2)
    queries = [query(chance.choice(texts), chance) for _ in range(CALLS)]
    with tempfile.TemporaryDirectory() as folder:
        seconds = fill(executable, folder, texts)
        megabytes = Path(folder, "memory.sqlite").stat().st_size / 1e6
        command, starts = (executable, "memory", f"datadir={folder}"), []
        for text in queries[:5]:
            began = time.perf_counter()
            with Server(*command) as server:
                server.call("memory_search", query=text)
                starts.append((time.perf_counter() - began) * 1000)
        with Server(*command) as server:
            search = spread(server.timed("memory_search", query=q) for q in queries)
            writes = [server.timed("memory_write", value=text) for text in fresh]
            forget = spread(
                server.timed("memory_forget", id=reply["id"])
                for _, reply in writes[:20]
            )
            write, memory = spread(writes), server.peak_mib()
        print(
            f"{len(texts)}: first answer {statistics.median(starts):.1f} ms, search {search[0]:.2f} ms"
            f" (p99 {search[1]:.1f}), write {write[0]:.2f} ms (first {writes[0][0]:.0f}, bare fsync"
            f" {fsync_ms(folder):.2f}), forget {forget[0]:.1f} ms, {memory} MiB, {megabytes:.0f} MB,"
            f" import {seconds:.1f} s"
        )
    return search[0], write[0]


def fill_reference(folder: Path, texts: list[str]) -> Path:
    entities = (
        {"type": "entity", "name": str(at), "entityType": "", "observations": [text]}
        for at, text in enumerate(texts)
    )
    path = folder / "memory.jsonl"
    path.write_text("\n".join(map(json.dumps, entities)))
    return path


def reference(command: str, texts: list[str], fresh: list[str]) -> tuple[float, float]:
    chance = random.Random(2)
    queries = [query(chance.choice(texts), chance) for _ in range(CALLS)]
    with tempfile.TemporaryDirectory() as folder:
        path = fill_reference(Path(folder), texts)
        with Server("env", f"MEMORY_FILE_PATH={path}", command) as server:
            search = spread(server.timed("search_nodes", query=q) for q in queries)
            write = spread(
                server.timed(
                    "add_observations",
                    observations=[{"entityName": "1", "contents": [text]}],
                )
                for text in fresh
            )
            memory = server.peak_mib()
    print(
        f"reference: search {search[0]:.1f} ms, write {write[0]:.1f} ms, {memory} MiB"
    )
    return search[0], write[0]


def main() -> None:
    executable, wiki, command, *sizes = sys.argv[1:]
    pool = sentences(Path(wiki))
    fresh, pool = pool[:CALLS], pool[CALLS:]
    print(f"{len(pool)} different sentences")
    own = ours(executable, pool[:REFERENCE_SIZE], fresh)
    theirs = reference(command, pool[:REFERENCE_SIZE], fresh)
    print(f"search {theirs[0] / own[0]:.1f}x, write {theirs[1] / own[1]:.1f}x")
    for size in map(int, sizes):
        ours(executable, [pool[at % len(pool)] for at in range(size)], fresh)


if __name__ == "__main__":
    main()
