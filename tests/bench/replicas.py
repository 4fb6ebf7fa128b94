"""Replicas of a wiki in S3: the first answer, requests for each search, and swaps of the bundle under load.

    replicas.py EXECUTABLE WIKI QUERIES ENDPOINT BUCKET

BUCKET is an empty bucket at ENDPOINT, an http:// address. The keys come from AWS's variables.
QUERIES is a file with one query a line. It needs Linux, and only the standard library.
"""

from __future__ import annotations

import itertools
import json
import socket
import socketserver
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from stdio import Server
from wiki_safe import Connection, latencies_ms, request, serve

STARTS = 5
SWAPS = 5
CLIENTS = 8
BUNDLE = "wikis3artifactprefix=index/"


class Relay(socketserver.ThreadingTCPServer):
    """Stands in front of the endpoint, and counts the requests to it."""

    daemon_threads = True

    def __init__(self, endpoint: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        address = urlsplit(endpoint)
        self.behind = (address.hostname, address.port or 80)
        self.requests = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: socket.socket, _: object) -> None:
        with socket.create_connection(self.behind) as behind:
            threading.Thread(
                target=self.copy, args=(behind, request), daemon=True
            ).start()
            self.copy(request, behind)

    def copy(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while part := source.recv(1 << 16):
                self.requests += part.startswith((b"GET /", b"HEAD /"))
                target.sendall(part)


def first_answer(command: list[str], queries: list[str]) -> dict[str, float]:
    firsts, searches = [], []
    for _ in range(STARTS):
        began = time.perf_counter()
        with Server(*command) as server:
            found = server.call("search", query=queries[0], limit=10)
            firsts.append((time.perf_counter() - began) * 1000)
            if not found["results"] or "warnings" in found:
                raise RuntimeError(found)
            searches += [server.timed("search", query=q, limit=10)[0] for q in queries]
            peak = server.peak_mib()
    return {
        "first_answer_ms": round(statistics.median(firsts)),
        "search_ms": round(statistics.median(searches), 2),
        "peak_mib": peak,
    }


def requests(command: list[str], endpoint: str, queries: list[str]) -> dict[str, int]:
    relay = Relay(endpoint)
    url = f"wikiurl=http://127.0.0.1:{relay.server_address[1]}"
    with Server(*command, url) as server:
        server.call("search", query=queries[0])
        at_start = relay.requests
        for query in queries:
            server.call("search", query=query)
            time.sleep(0.02)
    return {"at_start": at_start, "for_all_searches": relay.requests - at_start}


def swaps(command: list[str], writer: Server, queries: list[str]) -> dict[str, float]:
    """A call that fails ends the run."""
    bodies, is_done = [request(query) for query in queries], threading.Event()

    def load(connection: Connection) -> list[float]:
        times = []
        for body in itertools.takewhile(
            lambda _: not is_done.is_set(), itertools.cycle(bodies)
        ):
            times += latencies_ms([connection], [body])
        return times

    with serve([*command, "wikiartifactrefreshsecs=1"]) as replica:
        watcher = Connection(replica, 0)
        latencies_ms([watcher], bodies)
        with ThreadPoolExecutor(CLIENTS) as pool:
            loads = [pool.submit(load, Connection(replica, 0)) for _ in range(CLIENTS)]
            try:
                delays = [swap(number, writer, watcher) for number in range(SWAPS)]
            finally:
                is_done.set()
            times = [taken for one in loads for taken in one.result()]
        return {
            "calls": len(times),
            "median_ms": round(statistics.median(times), 1),
            "slowest_ms": round(max(times)),
            "published_to_served_ms": round(statistics.median(delays)),
            "resident_mib": replica.resident_mib(),
        }


def swap(number: int, writer: Server, watcher: Connection) -> float:
    page = f"swap-{number}.md"
    writer.call("edit", path=page, content=f"# Swapped{number}\n")
    writer.call("reindex")
    began = time.perf_counter()
    while time.perf_counter() - began < 60:
        watcher.send(request(f"swapped{number}"))
        if page.encode() in watcher.receive():
            return (time.perf_counter() - began) * 1000
        time.sleep(0.02)
    raise RuntimeError("the new bundle was not served")


def main(executable: str, wiki: str, listed: str, endpoint: str, bucket: str) -> None:
    queries = Path(listed).read_text().splitlines()
    place = ["wikibackend=s3", f"wikibucket={bucket}", f"wikiurl={endpoint}"]
    reader = [executable, "wiki", *place, "loglevel=warn"]
    mount = "wikimounts=" + json.dumps([{"name": "source", "root": wiki}])
    with Server(executable, "wiki-ops", *place, mount) as writer:
        copy_ms, copied = writer.timed("maintain", op="copy", path="@source")
    with Server(executable, "wiki-ops", *place, BUNDLE) as writer:
        writer.call("context")
        publish_ms, published = writer.timed("reindex")
        figures = {
            "copy": {"pages": copied["pages_copied"], "ms": round(copy_ms)},
            "reindex": {"bytes": published["bundle"]["bytes"], "ms": round(publish_ms)},
            "folder": first_answer([executable, "wiki", f"wikiroot={wiki}"], queries),
            "bucket": first_answer(reader, queries),
            "bundle": first_answer([*reader, BUNDLE], queries),
            "requests": requests([*reader, BUNDLE], endpoint, queries),
            "swaps": swaps([executable, "wiki", *place, BUNDLE], writer, queries),
        }
        edits = [
            writer.timed("edit", path="swap-0.md", content="More", append=True)[0]
            for _ in range(20)
        ]
    print(json.dumps({**figures, "edit_ms": round(statistics.median(edits))}, indent=1))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
