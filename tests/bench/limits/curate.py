"""Ingestion, absorption, dreams and the skill library."""

from __future__ import annotations

from .checks import INVALID, KIB, Reply, compact, edge, fails, has, same
from .client import Client
from .harness import Run, Section
from .mocks import Response, model, silence, site

row = Section("Ingest, absorb, dreams and skills")
DEPTH = "A source's depth; its files"
FETCH = "A fetched page's redirects; its time; a clone's"


def curator(t: Run, allowed: str = ".", *options: str) -> Client:
    t.write("wiki/a.md", "alpha\n")
    return t.serve("wiki-ops", "wikiroot=wiki", f"ingestallow={allowed}", *options)


@row("A file to ingest")
def size(t: Run) -> None:
    t.write("src/fits.md", "a" * 512 * KIB)
    t.write("src/large.md", "a" * (512 * KIB + 1))
    report = curator(t).call("ingest", source="src")
    same(report["written"], ["src/fits.md"])
    has(report["skipped"], "large.md")


@row("An ingested page's `source_base`")
def base(t: Run) -> None:
    for name, lines in (("fits", 39_900), ("long", 40_000)):
        t.write(f"src/{name}.md", "a\n" * lines)
    s = curator(t)
    s.call("ingest", source="src")
    for name, stored in (("fits", True), ("long", False)):
        top = s.call("read", path=f"src/{name}.md", startLine=1, endLine=20)
        same("source_base" in top["body"], stored)


row.untried(DEPTH, "1,000,000 files")


@row(DEPTH)
def depth(t: Run) -> None:
    for count in (100, 101):
        t.write(f"src/{'d/' * count}{count}.md", "alpha")
    counts = curator(t).call("ingest", source="src")["counts"]
    same((counts["written"], counts["failed"]), (1, 1))


row.untried(FETCH, "a clone's 10 minutes")


@row(FETCH)
def redirects(t: Run) -> None:
    def hop(path: str, _: object) -> Response:
        left = int(path.strip("/"))
        onward = Response(status=302, headers={"Location": f"/{left - 1}"})
        return (
            onward
            if left
            else Response(b"alpha", headers={"Content-Type": "text/plain"})
        )

    url = site(t, hop).rstrip("/")
    s = curator(t, url)
    edge(10, "unavailable", lambda n: s.ask("ingest", source=f"{url}/{n}"))


@row(FETCH, waits=60)
def patience(t: Run) -> None:
    url = site(t, lambda *_: silence(t))
    fails(curator(t, url).ask("ingest", source=url), "unavailable", "60 s")


@row("An absorption's pages; its sources")
def absorption(t: Run) -> None:
    for number in range(101):
        t.write(f"src/{number}.md", f"# {number}\n")
    s = curator(t)

    def plan(count: int, paths: int) -> Reply:
        chosen = [str(number) for number in range(paths)]
        sources = [
            {"root": "src", "name": f"s{n}", "paths": chosen} for n in range(count)
        ]
        return s.ask("absorb", op="plan", spec=compact(sources))

    edge(100, "too-large", lambda n: plan(1, n))
    edge(100, INVALID, lambda n: plan(n, 1))


@row("Proposals in a reply for a wiki; moves in a dream", seconds=60)
def proposals(t: Run) -> None:
    counts = iter([41, 40, 40, 40])

    def answer(request: Reply) -> Reply:
        paths = request["messages"][-1]["content"].split('"path":"')[1:]
        pages = [rest.split('"')[0] for rest in paths][: next(counts)]
        moves = [{"op": "move", "path": page, "to": f"x/{page}"} for page in pages]
        return {"role": "assistant", "content": compact({"proposals": moves})}

    for number in range(399):
        t.write(f"wiki/{number}.md", f"# {number}\n")
    s = curator(
        t, ".", model(t, answer), "dreamwikireorg=true", "dreamwikiapproval=auto"
    )
    report = s.call("dream", mode="reorg")
    has(report["rejected"], "over 40")
    same((len(report["changes"]), report["deferred"]), (80, 100))


@row("Skills in a search's reply")
def skills(t: Run) -> None:
    for number in range(30):
        t.write(f"s{number}/SKILL.md", "alpha")
    same(len(t.serve("skills").call("search", query="alpha", limit=99)["skills"]), 20)
