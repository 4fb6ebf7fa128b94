"""What holds for every server, and the few rows of `time` and `setup`."""

from __future__ import annotations

import os
import socket
import time
from contextlib import suppress

from .checks import (
    INVALID,
    KIB,
    MIB,
    Reply,
    between,
    check,
    compact,
    edge,
    fails,
    nested,
    same,
    takes,
    works,
)
from .harness import Run, Section
from .mocks import Gauge, Response, site

every, clock, setup = Section("Every server"), Section("Time"), Section("Setup")
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = (
    "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    "Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n"
)


def connect(t: Run, port: int, sent: bytes = b"") -> socket.socket:
    link = t.cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
    with suppress(ConnectionError):
        link.sendall(sent)
    return link


def status(link: socket.socket) -> int | None:
    """`None` if the connection is closed without an answer."""
    with suppress(ConnectionError):
        if reply := link.recv(64 * KIB):
            return int(reply.split()[1])
    return None


def ping(size: int = 0, depth: int = 3) -> str:
    start = f'{{"jsonrpc":"2.0","id":0,"method":"ping","params":{{"_meta":{nested(depth - 2)}}}'
    return start.ljust(size - 1) + "}"


@every("A request")
def request(t: Run) -> None:
    s, port = t.serve("time"), t.listen("time")
    for line, http in [
        (ping(size=16 * MIB + 1), 413),
        (ping(depth=129), 400),
        (ping(depth=10_000), 400),
        (ping(depth=100_000), 413),
        (ping(size=16 * MIB), 200),
        (ping(depth=127), 200),
    ]:
        reply = s.raw(line).result()
        check(
            reply.get("error") in ([None] if http == 200 else [-32600, -32700]), reply
        )
        same(status(connect(t, port, (POST.format(len(line)) + line).encode())), http)


@every("Calls at once", waits=8)
def calls(t: Run) -> None:
    s = t.serve("time")
    sleeps = [s.begin("sleep", milliseconds=8000) for _ in range(1030)]
    same([sleep.result().get("error") for sleep in sleeps].count("busy"), 6)
    s.call("sleep", milliseconds=1)


@every("Calls at once", waits=20)
def blocking_calls(t: Run) -> None:
    gauge = Gauge(8)

    def page(path: str, _: object) -> Response:
        if "/slow" not in path:
            return Response(status=404)
        gauge.hold()
        return Response(b"text")

    s = t.serve("wiki", "wikibackend=http", f"wikiurl={site(t, page)}")
    for read in [s.begin("read", path=f"slow{n}.md") for n in range(80)]:
        works(read.result())
    # Reading STDIO and the like take a few of the threads.
    between(60, gauge.peak, 64)
    # The first calls reach the site late, since they set up its client.
    turns = 59 // len(os.sched_getaffinity(0))
    between(turns * 0.05, gauge.arrivals[59] - gauge.arrivals[0], 8)


@every("HTTP connections", seconds=40)
def connections(t: Run) -> None:
    port, links = t.listen("time"), []
    for _ in range(2048):
        links.append(connect(t, port, HEALTH))
        same(status(links[-1]), 200)
    same(status(connect(t, port, HEALTH)), None)
    links[0].close()
    while status(connect(t, port, HEALTH)) != 200:
        time.sleep(0.1)


@every("Time for HTTP headers, or between requests", waits=75)
def headers(t: Run) -> None:
    port = t.listen("time")
    with takes(75):
        unfinished, idle = connect(t, port, HEALTH[:-2]), connect(t, port, HEALTH)
        same(status(idle), 200)
        with takes(75):
            while idle.recv(KIB):
                pass
        same(status(unfinished), None)
    same(status(connect(t, port, HEALTH)), 200)


@every("Time for an HTTP body", waits=30)
def body(t: Run) -> None:
    port = t.listen("time")
    with takes(30):
        same(status(connect(t, port, POST.format(100).encode() + b"{")), 408)
    same(status(connect(t, port, HEALTH)), 200)


@every("A SLON value, or an option in JSON")
def value(t: Run) -> None:
    s = t.serve("proxy", "mcp=time")
    for limit, spelled in [
        (MIB, lambda n: "(a: " + "x" * (n - 5) + ")"),
        (64, lambda n: "(a: " * n + "1" + ")" * n),
    ]:
        fails(
            s.ask("proxy-dispatch", action="status", meta=spelled(limit + 1)), INVALID
        )
        s.call("proxy-dispatch", action="status", meta=spelled(limit))


@every("A tool's name, with `toolprefix`")
def prefix(t: Run) -> None:
    room = 64 - len("timezone-tools")
    edge(room, "refused", lambda n: t.command("time", "toolprefix=" + "p" * n), "64")


@every("A reply's items")
def items(t: Run) -> None:
    for n in range(600):
        t.write(f"{n:0200}.md")
    s = t.serve("wiki")
    for asked, most in [({}, 16_000), ({"limit": 600}, 64_000)]:
        reply = s.call("list", **asked)
        between(most - 1000, len(compact(reply["pages"])), most)
        same(reply["next"]["offset"], len(reply["pages"]))


@clock("`sleep`", waits=2)
def sleep(t: Run) -> None:
    s = t.serve("time")
    longest = s.begin("sleep", milliseconds=3_600_000)
    fails(s.ask("sleep", milliseconds=3_600_001), INVALID)
    s.call("sleep", milliseconds=2000)
    check(not longest.done(), "a sleep of an hour has ended")


@clock("`ntpTimeoutMs`")
def ntp(t: Run) -> None:
    s = t.serve("time")
    edge(30_000, INVALID, lambda n: s.ask("current-time", ntpTimeoutMs=n))


@clock("A pattern or `datetime`")
def pattern(t: Run) -> None:
    s = t.serve("time")
    edge(200, INVALID, lambda n: s.ask("current-time", format="-" * n), "200")
    convert = {"operation": "convert", "targetTimezone": "UTC"}

    def padded(n: int) -> Reply:
        return s.ask("timezone-tools", **convert, datetime="2027-03-28T09:00".ljust(n))

    edge(200, INVALID, padded, "200")


@setup("A client's file", mib=768, seconds=60)
def client_file(t: Run) -> None:
    def write(size: int) -> Reply:
        path = t.write("client.json", before := "{}".ljust(size))
        reply = t.command("setup", "cursor", "time", f"clientfile={path}", "write=true")
        same(path.read_text() == before, "error" in reply)
        return reply

    edge(64 * MIB, "refused", write)


every.untried("A message, apart from a tool's arguments; `initialize`", "all")
every.untried("Values in all arguments that are given as JSON or SLON texts", "all")
every.untried("All requests together, past the first 64 KiB of each", "all")
every.untried("HTTP headers", "all")
every.untried("HTTP sessions", "all")
