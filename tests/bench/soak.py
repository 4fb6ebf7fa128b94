"""`wiki` at ten times the pages, and under 200 HTTP clients while its pages change.

    soak.py EXECUTABLE WIKI QUERIES [MINUTES]

It works on copies of WIKI. A call that fails, or a change that is not found, ends the run.
It needs Linux, and only the standard library.
"""

from __future__ import annotations

import itertools
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import stdio
from wiki_safe import Connection, Server, per_second, request, serve

CLIENTS = 200
IDLE_SECONDS = 30
FOUND_WITHIN_SECONDS = 10


def growth(executable: str, roots: list[Path], queries: list[str]) -> dict[str, object]:
    def lap(root: Path) -> tuple[float, float, float]:
        began = time.perf_counter()
        with stdio.Server(executable, "wiki", f"wikiroot={root}") as server:
            server.call("search", query=queries[0])
            first = time.perf_counter() - began
            times = [server.timed("search", query=q, limit=10)[0] for q in queries]
            return first, statistics.median(times), server.resident_mib()

    rounds = [[lap(root) for root in roots] for _ in range(3)]
    small, large = (map(statistics.median, zip(*laps)) for laps in zip(*rounds))
    return {
        name: [round(one, 2), round(ten, 2), f"{ten / one:.1f}x"]
        for name, one, ten in zip(["index_s", "search_ms", "mib"], small, large)
    }


def changes(root: Path) -> Iterator[Path]:
    """Edits pages, and adds and removes folders. Each change writes `Change` and its number."""
    chance, pages = random.Random(1), sorted(root.rglob("*.md"))
    for number in itertools.count():
        if number % 2:
            page = chance.choice(pages)
            page.write_text(f"{page.read_text()}\nChange{number}\n")
        else:
            shutil.rmtree(root / f"new-{number - 20}", ignore_errors=True)
            page = root / f"new-{number}/page.md"
            page.parent.mkdir()
            page.write_text(f"# Change{number}\n")
        yield page.relative_to(root)


def keep_changing(server: Server, root: Path, done: threading.Event) -> list[float]:
    """Gives the milliseconds until each change was found."""
    connection, delays = Connection(server, 0), []
    for number, page in enumerate(changes(root)):
        began, reply = time.perf_counter(), b""
        while str(page).encode() not in reply:
            if time.perf_counter() - began > FOUND_WITHIN_SECONDS:
                raise RuntimeError(f"the change of {page} was not found")
            connection.send(request(f"change{number}"))
            reply = connection.receive()
        delays.append((time.perf_counter() - began) * 1000)
        if done.wait(0.1):
            break
    return delays


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def soak(server: Server, root: Path, queries: list[str], minutes: int) -> None:
    def show(**figures: object) -> None:
        held = {
            kind: len(os.listdir(f"/proc/{server.pid}/{kind}"))
            for kind in ("fd", "task")
        }
        print(json.dumps({**figures, "mib": server.resident_mib(), **held}), flush=True)

    bodies, done = [request(query) for query in queries], threading.Event()
    connections = [Connection(server, 0) for _ in range(CLIENTS)]
    per_second(connections, bodies, CLIENTS)
    with ThreadPoolExecutor(1) as pool:
        changer, began = (
            pool.submit(keep_changing, server, root, done),
            time.monotonic(),
        )
        try:
            for minute in range(1, minutes + 1):
                rates = []
                while time.monotonic() - began < minute * 60 and not changer.done():
                    rates.append(per_second(connections, bodies, 2000))
                show(minute=minute, a_second=round(statistics.harmonic_mean(rates)))
        finally:
            done.set()
            delays = changer.result()
    show(
        changes=len(delays),
        found_ms=round(statistics.median(delays)),
        slowest_ms=round(max(delays)),
    )
    for connection in connections:
        connection.socket.close()
    before = cpu_seconds(server.pid)
    time.sleep(IDLE_SECONDS)
    show(
        idle_cpu_percent=round(
            (cpu_seconds(server.pid) - before) / IDLE_SECONDS * 100, 2
        )
    )


def main(executable: str, wiki: str, listed: str, minutes: str = "10") -> None:
    queries = Path(listed).read_text().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(10):
            shutil.copytree(wiki, Path(folder, str(copy)))
        one = Path(folder, "0")
        print(json.dumps(growth(executable, [one, Path(folder)], queries)), flush=True)
        with serve([executable, "wiki", f"wikiroot={one}"]) as server:
            soak(server, one, queries, int(minutes))


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
