"""The memory's entries, searches, packs and stores."""

from __future__ import annotations

import sqlite3
from contextlib import closing

from .archives import archive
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
    same,
    takes,
    words,
    works,
)
from .client import Client
from .harness import Run, Section
from .mocks import redis
from .wiki import prose

row = Section("Memory")
FILES = "A channel's file or a graph; a pack's records"
WAITS = "Waiting for other writers; for Redis"
LINKS = "Ids to forget at once; links that `memory_related` follows"


def filled(t: Run, facts: list[str], *options: str) -> Client:
    """Each fact is linked to the entry `hub`."""
    t.write(
        "graph.jsonl", compact({"type": "entity", "name": "hub", "observations": facts})
    )
    s = t.serve("memory", "packdir=.", *options)
    s.call("memory_pack", op="import", file="graph.jsonl")
    return s


@row("A value; a document")
def sizes(t: Run) -> None:
    s, page = t.serve("memory"), {"op": "write", "title": "Notes"}
    edge(
        64 * KIB, "too-large", lambda n: s.ask("memory_write", value=prose(n - 1) + ".")
    )
    edge(
        MIB,
        "too-large",
        lambda n: s.ask("memory_document", **page, text=prose(n - 1) + "."),
    )


@row("A key, a session or a run; a title; a space's name")
def names(t: Run) -> None:
    s = t.serve("memory")
    for tool, others, key, limit, letter in [
        ("memory_write", {"value": "one"}, "key", 500, "é"),
        ("memory_write", {"value": "two"}, "session", 500, "é"),
        ("memory_write", {"value": "three"}, "run", 500, "é"),
        ("memory_document", {"op": "write", "text": "four"}, "title", 200, "é"),
        ("memory_spaces", {"op": "create"}, "name", 64, "n"),
    ]:
        fails(s.ask(tool, **others, **{key: letter * (limit + 1)}), INVALID)
        s.call(tool, **others, **{key: letter * limit})


@row("Tags")
def tags(t: Run) -> None:
    s = t.serve("memory")
    edge(50, INVALID, lambda n: s.ask("memory_write", value="one", tags=words(n)))
    edge(200, INVALID, lambda n: s.ask("memory_write", value="two", tags=["t" * n]))


@row("A query")
def query(t: Run) -> None:
    s = t.serve("memory")
    s.call("memory_write", value="zebra")
    edge(10_000, INVALID, lambda n: s.ask("memory_search", query="é" * n))
    for before, hits in [(63, 1), (64, 0)]:
        query = " ".join([*words(before), "zebra"])
        same(
            len(
                s.call("memory_search", query=query, policy="exhaustive-v1")["results"]
            ),
            hits,
        )


@row("Results")
def results(t: Run) -> None:
    s = filled(t, [f"alpha {word}" for word in words(1100)] + ["omega " + prose(9000)])
    search = {"query": "alpha", "policy": "exhaustive-v1"}
    reply = s.call("memory_search", **search, limit=500)
    between(50, len(reply["results"]), 100)
    check(reply["truncated"], reply)
    between(
        1,
        len(s.call("memory_search", query="omega")["results"][0]["value"].encode()),
        2000,
    )
    edge(1000, INVALID, lambda n: s.ask("memory_search", **search, offset=n))


@row("`memory_context`")
def context(t: Run) -> None:
    s = filled(
        t, [f"{word} {prose(1100)}" for word in words(100)], "memoryrelevantcap=100"
    )
    for asked, most in [({}, 18_000), ({"maxChars": 500_000}, 100_000)]:
        reply = s.call("memory_context", **asked)
        between(most - 2000, len(reply["text"]), most)
        check(reply["truncated"], reply)


@row(LINKS)
def forget(t: Run) -> None:
    s = t.serve("memory")
    known = s.call("memory_write", value="alpha")["id"]
    edge(
        1000, "too-large", lambda n: s.ask("memory_forget", ids=[known, *words(n - 1)])
    )


@row(LINKS, seconds=60)
def related(t: Run) -> None:
    s = filled(t, words(10_500))
    last = s.call("memory_related", id="hub", offset=9999)
    same((len(last["results"]), last["truncated"], last.get("next")), (1, True, None))


@row(FILES, seconds=60)
def files(t: Run) -> None:
    t.write("large.json", "{}", size=256 * MIB + 1)
    reply = t.serve("memory", "memorych=large.json").ask("memory_search")
    fails(reply, "unavailable", "larger")
    reply = t.serve("memory", "packdir=.").ask(
        "memory_pack", op="import", file="large.json"
    )
    fails(reply, "unreadable", "larger")


@row(FILES, seconds=90)
def packs(t: Run) -> None:
    def imported(count: int, size: int) -> Reply:
        times = dict.fromkeys(
            ["at", "createdAt", "updatedAt", "confirmedAt"], "2026-01-01T00:00:00Z"
        )
        entry = {"record": "entry", "id": "a" * 16, "tier": "durable", "value": "alpha"}
        line = (
            compact(entry | times | {"confirmCount": 1})[:-1].ljust(size - 1).encode()
            + b"}"
        )
        manifest = {"format": "mini-a-memory-pack", "version": 1, "records": count}
        parts = {
            "manifest.json": compact(manifest).encode(),
            "records.jsonl": [line, b"\n"] * count,
        }
        return s.ask("memory_pack", op="import", file=archive(t, "pack.zip", parts))

    s = t.serve("memory", "packdir=.")
    fails(imported(1, 16 * MIB + 1), "unreadable")
    works(imported(1, 16 * MIB - 1))
    fails(imported(129, 16 * MIB - 1), "unreadable", "128")


@row(WAITS, waits=140)
def writers(t: Run) -> None:
    s = t.serve("memory", "datadir=store")
    s.call("memory_write", value="first")
    with (
        closing(sqlite3.connect(t.folder / "store/memory.sqlite")) as other,
        takes(120),
    ):
        other.execute("BEGIN IMMEDIATE")
        fails(s.ask("memory_write", value="second"), "busy")
    s.call("memory_write", value="third")


@row(WAITS, waits=20)
def silent_redis(t: Run) -> None:
    channel = (
        f"(type: redis, options: (host: 127.0.0.1, port: {redis(t, lambda _: None)}))"
    )
    s = t.serve("memory", f"memorych={channel}")
    with takes(20):
        fails(s.ask("memory_search"), "unavailable")
