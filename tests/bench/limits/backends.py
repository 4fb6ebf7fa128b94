"""Buckets, clusters, static hosts and bundles."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from .checks import (
    KIB,
    MIB,
    Reply,
    check,
    compact,
    edge,
    fails,
    has,
    same,
    takes,
    words,
    works,
)
from .harness import Run, Section
from .mocks import Gauge, Response, bucket, silence, site
from .wiki import prose

row = Section("Backends")


@row("A request", waits=30)
def silent(t: Run) -> None:
    url = site(
        t, lambda path, _: silence(t) if "slow" in path else Response(status=404)
    )
    s = t.serve("wiki", "wikibackend=http", f"wikiurl={url}")
    with takes(30):
        fails(s.ask("read", path="slow.md"), "unavailable")


@row("A request", waits=12)
def trickle(t: Run) -> None:
    def parts(size: int) -> Iterator[bytes]:
        for _ in range(7):
            yield prose(size).encode()
            time.sleep(0.8)

    sizes = {"/brisk.md": MIB, "/slack.md": KIB}
    url = site(
        t,
        lambda p, _: Response(parts(sizes[p])) if p in sizes else Response(status=404),
    )
    s = t.serve("wiki", "wikibackend=http", f"wikiurl={url}", "wikihttptimeout=4000")
    s.call("read", path="brisk.md")
    fails(s.ask("read", path="slack.md"), "unavailable")


@row("Requests at once, for each thread", waits=4)
def at_once(t: Run) -> None:
    gauge = Gauge(1)
    # So few pages are one thread's batch.
    options = bucket(
        t, 60, "{}.md".format, lambda _: gauge.hold() or Response(b"alpha\n")
    )
    same(t.serve("wiki", "wikibackend=s3", *options).call("list")["total"], 60)
    same(gauge.peak, 16)


row.untried("Objects below a prefix; its `.gitignore` files", "11,000,000 objects")


@row("Objects below a prefix; its `.gitignore` files", seconds=60)
def ignores(t: Run) -> None:
    def listed(count: int) -> Reply:
        options = bucket(
            t, count, "{}/.gitignore".format, lambda _: Response(b"*.tmp\n")
        )
        return t.serve("wiki", "wikibackend=s3", *options).ask("list")

    edge(1000, "unavailable", listed, ".gitignore")


row.untried("A bundle", "100,000 files; `maxArtifactFiles` is lowered")


@row("A bundle")
def bundle(t: Run) -> None:
    def publish(bound: str) -> Reply:
        config = f"wikiretrievalconfig=(bundlePath: out.zip, {bound})"
        return t.serve("wiki-ops", config).ask("reindex")

    def take_up(reply: Response, *options: str) -> Reply:
        url = site(t, lambda path, _: reply if ".zip" in path else Response(status=404))
        s = t.serve("wiki", "wikibackend=http", f"wikiurl={url}", *options)
        return s.ask("search", query="alpha")

    t.write("a.md", "alpha")
    bounds, out = ["maxArtifactBytes: 200", "maxArtifactFiles: 1"], t.folder / "out.zip"
    works(publish("maxArtifactFiles: 100000"))
    published = Response(out.read_bytes())
    has(take_up(published)["results"], "a.md")
    for bound in bounds:
        fails(take_up(published, f"wikiretrievalconfig=({bound})"), "unavailable")
    vast = Response(iter([bytes(MIB)] * 257))
    fails(take_up(vast), "unavailable", str(256 * MIB))
    out.unlink()
    for bound in bounds:
        has(publish(bound), bound.split(":")[0])
        check(not out.exists(), f"it is published despite {bound}")


@row("Words of a search in the cluster; synonyms of each")
def cluster(t: Run) -> None:
    asked: list[str] = []

    def answer(_: str, request: object) -> Reply:
        asked.append(compact(request))
        return {
            "timed_out": False,
            "_shards": {"total": 1, "successful": 1},
            "hits": {"hits": []},
        }

    lexical = "wikilexical=" + compact(
        {"synonyms": [", ".join(["alpha", *words(9, "syn")])]}
    )
    url = f"wikiurl={site(t, answer)}"
    s = t.serve("wiki", "wikibackend=es", "wikiessearch=native", url, lexical)
    for query, start, most in [(" ".join(words(80)), "zq", 64), ("alpha", "syn", 5)]:
        s.call("search", query=query)
        same(len(set(re.findall(rf'"raw":"({start}\w{{5}})"', "".join(asked)))), most)


@row("An attachment for `op=copy` or `s3fs`", seconds=60)
def attachment(t: Run) -> None:
    t.write("new/b.md", "beta")
    t.write("old/a.md", "alpha")
    t.write("old/fits.bin", size=64 * MIB)
    t.write("old/large.bin", size=64 * MIB + 1)
    s = t.serve("wiki-ops", "wikiroot=new", "wikimounts=[(name: old, root: old)]")
    has(s.call("maintain", op="copy", path="@old")["warnings"], "large.bin")
    same([path.name for path in t.folder.glob("new/*.bin")], ["fits.bin"])

    large = Response(bytes(64 * MIB + 1))
    options = bucket(t, 1, lambda _: "large.bin", lambda _: large, size=64 * MIB + 1)
    s = t.serve("wiki", "wikibackend=s3fs", "wikiroot=new", *options)
    has(s.call("context").get("warnings"), "large.bin")
    check(not (t.folder / "new/large.bin").exists(), "it was copied")
