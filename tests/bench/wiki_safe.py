"""Searches a second, added latency and memory of `wiki-safe` over HTTP, beside `wiki` in the same run.

    wiki_safe.py EXECUTABLE WIKI QUERIES [OPTION...]

QUERIES is a file with one query a line. The options go to `wiki-safe`, whose default ledger is in a temporary home.
It needs Linux, and only the standard library.
"""

from __future__ import annotations

import itertools
import json
import re
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TENANTS = 32
CALLS = 100_000
ROUNDS = 5
CEILINGS = {
    "searchlimit": 10,
    "metachars": 2000,
    "readlines": 100,
    "readchars": 16_000,
    "refttl": 3600,
    "maxsearches": 200,
    "maxreads": 100,
    "maxchars": 500_000,
    "window": 1,
    "pagecooldown": 0,
    "minquerychars": 1,
    "rate": 1_000_000,
    "sendtimeout": 3600,
}


def token(tenant: int) -> str:
    return f"benchmark-token-{tenant:04}"


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stderr is not None
        line = next(line for line in process.stderr if "listening on" in line)
        self.pid = process.pid
        self.port = int(line.rsplit(":", 1)[1].split("/")[0])

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return round(int(status.split("VmRSS:")[1].split()[0]) / 1024, 1)


@contextmanager
def serve(command: list[str]) -> Iterator[Server]:
    process = subprocess.Popen(
        [*command, "onport=0"], stderr=subprocess.PIPE, text=True
    )
    try:
        yield Server(process)
    finally:
        process.terminate()
        process.wait()


class Connection:
    """One tenant's keep-alive connection. Any reply but a success ends the run."""

    def __init__(self, server: Server, tenant: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", server.port))
        self.head = (
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {token(tenant)}\r\nContent-Length: "
        ).encode()

    def send(self, body: bytes) -> None:
        self.socket.sendall(b"%s%d\r\n\r\n%s" % (self.head, len(body), body))

    def receive(self) -> bytes:
        reply = b""
        while not is_whole(reply):
            more = self.socket.recv(1 << 16)
            if not more:
                raise ConnectionError("the server closed the connection")
            reply += more
        if b'"isError":false' not in reply:
            raise RuntimeError(reply[:600])
        return reply


def is_whole(reply: bytes) -> bool:
    head, _, body = reply.partition(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)\r\n", head)
    return length is not None and len(body) >= int(length[1])


def latencies_ms(connections: list[Connection], bodies: list[bytes]) -> list[float]:
    """One call at a time, from each tenant in turn."""
    times = []
    for connection, body in zip(itertools.cycle(connections), bodies):
        began = time.perf_counter()
        connection.send(body)
        connection.receive()
        times.append((time.perf_counter() - began) * 1000)
    return times


def per_second(connections: list[Connection], bodies: list[bytes], calls: int) -> float:
    """Every tenant has one call under way at all times."""
    pending = itertools.islice(itertools.cycle(bodies), calls)
    selector = selectors.DefaultSelector()
    began = time.perf_counter()
    for connection, body in zip(connections, pending):
        selector.register(connection.socket, selectors.EVENT_READ, connection)
        connection.send(body)
    while selector.get_map():
        for ready, _ in selector.select():
            ready.data.receive()
            if following := next(pending, None):
                ready.data.send(following)
            else:
                selector.unregister(ready.fileobj)
    return calls / (time.perf_counter() - began)


def request(query: str) -> bytes:
    call = {"name": "search", "arguments": {"query": query, "limit": 10}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    return json.dumps(message).encode()


def main(executable: str, wiki: str, queries: str, *options: str) -> None:
    bodies = [request(query) for query in Path(queries).read_text().splitlines()]
    tenants = [{"name": f"t{n}", "token": token(n)} for n in range(TENANTS)]
    with (
        tempfile.NamedTemporaryFile("w") as tokens,
        tempfile.TemporaryDirectory() as home,
    ):
        json.dump(tenants, tokens)
        tokens.flush()
        limits = [f"wikirestrict{name}={value}" for name, value in CEILINGS.items()]
        places = [f"apitokens={tokens.name}", f"homedir={home}"]
        restricted = ["wiki-safe", *places, *limits, *options]
        with (
            serve([executable, "wiki", f"wikiroot={wiki}"]) as plain,
            serve([executable, *restricted, f"wikiroot={wiki}"]) as safe,
        ):
            print(json.dumps(measure(plain, safe, bodies)))


def measure(plain: Server, safe: Server, bodies: list[bytes]) -> dict[str, object]:
    to_plain, to_safe = (
        [Connection(s, n) for n in range(TENANTS)] for s in (plain, safe)
    )
    # The first calls wait for the indexes.
    for connections in (to_plain, to_safe):
        latencies_ms(connections, bodies)
    plain_ms, safe_ms = [], []
    for _ in range(ROUNDS):
        plain_ms += latencies_ms(to_plain, bodies)
        safe_ms += latencies_ms(to_safe, bodies)
    plain_rate = per_second(to_plain, bodies, CALLS // 10)
    rates, resident = [], [safe.resident_mib()]
    for _ in range(10):
        rates.append(per_second(to_safe, bodies, CALLS // 10))
        resident.append(safe.resident_mib())
    return {
        "wiki_p50_ms": round(statistics.median(plain_ms), 2),
        "safe_p50_ms": round(statistics.median(safe_ms), 2),
        "wiki_per_second": round(plain_rate),
        "safe_per_second": round(statistics.harmonic_mean(rates)),
        "safe_resident_mib_each_10000_calls": resident,
    }


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
