"""Embeddings, Qdrant and the graph."""

from __future__ import annotations

import json
import random
from collections.abc import Callable

from .checks import (
    GIB,
    INVALID,
    MIB,
    Reply,
    between,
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
from .mocks import Response, model, redis, silence, site
from .wiki import found

row = Section("Meaning and the graph")
GRAPH = ".mini-a-wiki-graph/graph.json"


def embedding(t: Run, width: int = 32, note: Callable[[str], object] = len) -> str:
    def vector(text: str) -> list[int]:
        note(text)
        return random.Random(text).choices([-1, 1], k=width)

    url = site(
        t, lambda _, request: {"embeddings": list(map(vector, request["input"]))}
    )
    return f"embedding=(type: ollama, model: m, url: '{url}')"


def is_lexical(reply: Reply, why: str) -> None:
    same([hit["path"] for hit in reply["results"]], ["a.md"])
    has(reply.get("warnings"), why)


def settled(t: Run, *options: str, query: str = "alpha") -> Reply:
    """A search from the command line, which waits for every vector."""
    said = works(t.command("wiki", *options, "--", "search", f"query={query}"))
    return json.loads(said["message"].splitlines()[0])


@row("A model's file; a vector")
def sizes(t: Run) -> None:
    def hub(path: str, _: object) -> object:
        if path.endswith("model.safetensors"):
            return Response(
                iter([bytes(MIB)] * 8), headers={"Content-Length": 2 * GIB + 1}
            )
        return {"model_type": "bert"}

    t.write("a.md", "alpha")
    t.env["HF_ENDPOINT"] = site(t, hub)
    is_lexical(settled(t, "embedding=made/up"), str(2 * GIB))
    is_lexical(settled(t, embedding(t, 8193)), "too wide")
    same(settled(t, embedding(t, 8192)).get("warnings"), None)


@row("What is embedded of a query; of one passage")
def embedded(t: Run) -> None:
    texts: list[str] = []
    t.write("a.md", " ".join(words(12_000, "page")) + " alpha")
    query = " ".join(words(500, "ask")) + " alpha"
    reply = settled(t, embedding(t, note=texts.append), query=query)
    same([hit["path"] for hit in reply["results"]], ["a.md"])
    same([text for text in texts if text.startswith("ask")], [query[:2000]])
    same(len({text for text in texts if "pageb" in text or "pagec" in text}), 64)


row.untried(
    "What is embedded of a query; of one passage",
    "the window, which needs a real model",
)


@row("A service's time for a query", waits=5)
def slow_query(t: Run) -> None:
    t.write("a.md", "alpha beta")
    s = t.serve("wiki", embedding(t, note=lambda text: text == "beta" and silence(t)))
    while s.call("search", query="alpha").get("warnings"):
        pass
    with takes(5):
        is_lexical(s.call("search", query="beta"), "too slow")


@row("Points that a Qdrant search passes over for its filter")
def qdrant(t: Run) -> None:
    def finds_behind(strangers: int) -> bool:
        own: list[Reply] = []
        ahead = [{"id": f"{n:032x}", "score": 1} for n in range(strangers)]

        def answer(path: str, request: Reply) -> Reply:
            if path.endswith("/points?wait=true"):
                own.extend(
                    {"id": p["id"], "score": 1} for p in request["points"] if p["id"]
                )
            if path.endswith("/query"):
                points = own if "has_id" in str(request["filter"]) else ahead + own
                return {"result": {"points": points[: request["limit"]]}}
            return {"result": {"points": []} if path.endswith("/scroll") else []}

        store = f"vectorstore=(type: qdrant, url: '{site(t, answer)}')"
        return bool(settled(t, embedding(t), store, query="unrelated")["results"])

    t.write("a.md", "alpha")
    same([finds_behind(16_383), finds_behind(16_384)], [True, False])


@row("`graph.json`")
def graph_file(t: Run) -> None:
    t.write("a.md", "alpha")
    t.write(GRAPH, "{}", size=GIB + 1)
    reply = t.serve("wiki", "usewikigraph=true").call("search", query="alpha")
    is_lexical(reply, "larger")


@row("A page's concepts; their relations; a name")
def concepts(t: Run) -> None:
    names = ["n" * 200, *words(19)]
    pairs = [(a, b) for a in names[1:6] for b in names[6:12]]
    relations = [{"from": a, "type": "USES", "to": b} for a, b in pairs]
    answer = {"content": compact({"concepts": names, "relations": relations})}
    t.write("a.md", "alpha")
    t.serve("wiki-ops", model(t, lambda _: answer)).call("graph_build", semantic=True)
    graph = json.loads((t.folder / GRAPH).read_text())
    kept = [node for node in graph["nodes"] if node.startswith("concept:")]
    same(len(kept), 15)
    same([edge["type"] for edge in graph["edges"]].count("USES"), 20)
    between(117, max(node.removeprefix("concept:").count("n") for node in kept), 120)


@row("Pages that share a tag or concept; edges followed for hints", seconds=40)
def hints(t: Run) -> None:
    for word, count in [("alpha", 100), ("omega", 101)]:
        for n in range(count):
            t.write(f"{word[0]}/{n}.md", f"#tag{count} {'' if n else word}")
    # The filter keeps only the seed and its last link, which shows if that is followed.
    for word, count in [("delta", 4096), ("sigma", 4097)]:
        links = [f"[x](/links/{n}.md)" for n in range(count - 1)] + ["[x](last.md)"]
        t.write(f"z{count}/seed.md", "\n".join([word, *links]))
        t.write(f"z{count}/last.md", "text")
    for n in range(4096):
        t.write(f"links/{n}.md")
    s = t.serve("wiki", "usewikigraph=true")
    same([len(found(s, word)) for word in ("alpha", "omega")], [6, 1])
    same(found(s, "delta", path="z4096"), ["z4096/last.md", "z4096/seed.md"])
    same(found(s, "sigma", path="z4097"), ["z4097/seed.md"])


@row("A Cypher query", waits=62)
def cypher(t: Run) -> None:
    def answer(command: list[bytes]) -> bytes:
        if b"slow" in b"".join(command):
            t.ended.wait(int(command[command.index(b"TIMEOUT") + 1]) / 1000)
            return b"-ERR Query timed out\r\n"
        return b"*1\r\n*0\r\n" if command[0] == b"GRAPH.QUERY" else b":0\r\n"

    t.write("a.md", "alpha")
    port = f"wikigraphfalkorport={redis(t, answer)}"
    s = t.serve("wiki-ops", "wikigraphfalkorhost=127.0.0.1", port)
    with takes(60):
        fails(s.ask("graph_falkor", query="RETURN slow"), INVALID, "timed out")
    edge(
        100_000, INVALID, lambda n: s.ask("graph_falkor", query="RETURN ".ljust(n, "1"))
    )
