"""The wiki's pages, archives, queries and replies."""

from __future__ import annotations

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
    has,
    same,
    words,
    works,
)
from .client import Client
from .harness import Run, Section
from .mocks import Response, bucket

row = Section("Wiki")


def found(s: Client, query: str, **more: object) -> list[str]:
    return sorted(
        hit["path"] for hit in s.call("search", query=query, **more)["results"]
    )


def prose(size: int) -> str:
    line = "some words that fill a line of a page, and go on for a while\n"
    return (line * (size // len(line) + 1))[:size]


@row("A page")
def page(t: Run) -> None:
    t.write("fits.md", prose(8 * MIB))
    t.write("large.md", prose(8 * MIB + 1))
    s = t.serve("wiki")
    same(found(s, "words"), ["fits.md"])
    has(s.call("context")["warnings"], "large.md")


@row("Front matter")
def front_matter(t: Run) -> None:
    cases = {
        "bytes": (lambda n: "a: ".ljust(n - 15, "x"), 256 * KIB, 256 * KIB + 1),
        "values": (lambda n: "a: [" + "1," * n + "]", 49_990, 50_001),
        "aliases": (
            lambda n: "".join(f"k{i}: [&a{i} 1, *a{i}]\n" for i in range(n)),
            100,
            101,
        ),
        "depth": (lambda n: "a: " + "[" * (n - 1) + "]" * (n - 1), 64, 65),
        "placeholders": (lambda n: "a: [" + "{{x}}," * n + "]", 500, 501),
    }
    for name, (keys, fits, past) in cases.items():
        for kind, n in [("fits", fits), ("past", past)]:
            t.write(f"{name}-{kind}.md", f"---\ntitle: Parsed\n{keys(n)}\n---\ntext\n")
    s = t.serve("wiki")
    for name in cases:
        same(s.call("open", path=f"{name}-fits.md")["title"], "Parsed")
        same(s.call("open", path=f"{name}-past.md")["title"], f"{name}-past")
        has(s.call("read", path=f"{name}-past.md")["body"], "title: Parsed")
        has(s.call("context")["warnings"], f"{name}-past.md")


@row("A path")
def path(t: Run) -> None:
    def of(size: int) -> str:
        return (("d" * 199 + "/") * 9).ljust(size - 3, "p") + ".md"

    for size in (1947, 1948):
        t.write(of(size), "alpha")
    s = t.serve("wiki")
    fails(s.ask("read", path=of(2049)), "too-large")
    fails(s.ask("read", path=of(2048)), "not-found")
    same(found(s, "alpha"), [of(1947)])
    s.call("read", path=of(1947))
    has(s.call("context")["warnings"], "skipped")


@row("Pages in one wiki", seconds=90)
def pages(t: Run) -> None:
    options = bucket(t, 1_000_001, "{:07}.md".format, lambda _: Response(status=404))
    s = t.serve("wiki", "wikibackend=s3", *options)
    fails(s.ask("search", query="alpha"), "unavailable", "1000000 pages")


@row("An archive's pages, unpacked")
def unpacked(t: Run) -> None:
    full = b" " * (8 * MIB)
    archive(t, "w.zip", {f"{n}.md": full for n in range(256)} | {"last.md": b"x"})
    reply = t.serve("wiki", "wikiroot=w.zip").ask("search", query="x")
    fails(reply, "unavailable", "unpack")


@row("An archive's `.gitignore` files")
def ignores(t: Run) -> None:
    def search(count: int, size: int) -> Reply:
        rules = {f"{n}/.gitignore": b"#" * size for n in range(count)}
        name = archive(t, f"{count}-{size}.zip", rules | {"a.md": b"alpha"})
        return t.serve("wiki", f"wikiroot={name}").ask("search", query="alpha")

    edge(1000, "unavailable", lambda n: search(n, 1), ".gitignore")
    edge(MIB, "unavailable", lambda n: search(1, n))


@row("An archive's `.gitignore` files", seconds=60)
def full_ignores(t: Run) -> None:
    """Both limits at once, which an archive may be refused for."""
    rules = "".join(f"{word}\n" for word in words(100_000)).encode()
    members = {f"{n}/.gitignore": rules for n in range(1000)}
    archive(t, "w.zip", members | {"a.md": b"alpha"})
    reply = t.serve("wiki", "wikiroot=w.zip").ask("search", query="alpha")
    check(reply.get("error") == "unavailable" or reply["results"], reply)


@row("A page as a resource")
def resource(t: Run) -> None:
    t.write("fits.md", prose(MIB))
    t.write("large.md", prose(MIB + 1))
    s = t.serve("wiki")
    reply = s.request("resources/read", uri="wiki:large.md").result()
    check("error" in reply, reply)
    has(reply, "too-large")
    reply = works(s.request("resources/read", uri="wiki:fits.md").result())
    same(len(reply["contents"][0]["text"]), MIB)
    s.call("read", **s.call("read", path="large.md")["next"])


@row("Mounts")
def mounts(t: Run) -> None:
    archive(t, "w.zip", {"a.md": b"alpha"})

    def option(count: int) -> str:
        return "wikimounts=" + compact(
            [{"name": f"m{n}", "root": "w.zip"} for n in range(count)]
        )

    fails(t.command("wiki", option(101)), "refused", "100")
    same(t.serve("wiki", option(100)).call("list")["total"], 100)


@row("A synonyms file", seconds=60)
def synonyms(t: Run) -> None:
    def start(rules: str) -> Reply:
        t.write("synonyms.txt", rules)
        return t.command("wiki", "wikilexical=(synonymsFile: synonyms.txt)")

    rules = "".join(f"{word}, {word}x\n" for word in words(400_000))
    edge(8 * MIB, "refused", lambda n: start(rules.ljust(n, "\n")))
    edge(64, "refused", lambda n: start(", ".join(words(n))), "64 synonyms")


@row("A query; a `grep` pattern")
def query(t: Run) -> None:
    t.write("a.md", "alpha")
    s, many = t.serve("wiki"), " ".join(words(2000))
    edge(8000, INVALID, lambda n: s.ask("search", query=many[:n]))
    edge(1000, INVALID, lambda n: s.ask("grep", pattern="é" * n))


@row("A query, as the reply repeats it")
def echo(t: Run) -> None:
    s = t.serve("wiki")
    same(s.call("search", query="x" * 2000)["query"], "x" * 2000)
    between(1990, len(s.call("search", query="x" * 3000)["query"].encode()), 2003)


@row("A quoted phrase; a word")
def phrase(t: Run) -> None:
    t.write("phrase.md", " ".join(words(64)))
    t.write("word.md", "k" * 128 + "bbbb")
    s = t.serve("wiki")
    same(found(s, f'"{" ".join(words(64))} other"'), ["phrase.md"])
    same(found(s, f'"{" ".join(words(63))} other"'), [])
    same(found(s, f'"{"k" * 128}cccc"'), ["word.md"])
    same(found(s, f'"{"k" * 127}ccccc"'), [])


@row("Words of a query that get near matches")
def near(t: Run) -> None:
    known = [letter * 3 + "plok" for letter in "bcdfghjkmnpqrtvwxz"]
    t.write("a.md", " ".join(known))
    query = " ".join(word[:-1] + "m" for word in known)
    same(len(t.serve("wiki").call("search", query=query)["nearMatches"]), 16)


row.untried("A scan or `grep`", "the default; `wikisearchscanmaxms` is lowered")


@row("A scan or `grep`")
def scan(t: Run) -> None:
    for n in range(200):
        t.write(f"{n}.md", prose(50 * KIB))
    hasty, patient = t.serve("wiki", "wikisearchscanmaxms=1"), t.serve("wiki")
    for tool, key in [("grep", "pattern"), ("search", "query")]:
        arguments = {key: r"\w+\s\w{30}", "regex": True}
        same(patient.call(tool, **arguments)["scanned"], 200)
        reply = hasty.call(tool, **arguments)
        check(reply["scanned"] < 200 and reply["warnings"], reply)


@row("Hits of `search`; matches of `grep`")
def hits(t: Run) -> None:
    for n in range(60):
        t.write(f"{n}.md", f"alpha {n}")
    s = t.serve("wiki")
    same(len(found(s, "alpha", limit=60)), 20)
    same(len(s.call("grep", pattern="alpha", limit=60)["matches"]), 50)


@row("`maxChars`")
def max_chars(t: Run) -> None:
    t.write("a.md", prose(100_000))
    reply = t.serve("wiki").call("read", path="a.md", maxChars=100_000)
    between(31_900, len(reply["body"]), 32_000)


@row("`contextLines`; `maxHeadings`; `depth`")
def lowered(t: Run) -> None:
    t.write("d/" * 20 + "deep.md")
    t.write("a.md", "".join(f"## h{n}\n" for n in range(150)))
    s = t.serve("wiki")
    match = s.call("grep", pattern="h77", contextLines=9)["matches"][0]
    same((len(match["contextBefore"]), len(match["contextAfter"])), (5, 5))
    same(len(s.call("open", path="a.md", maxHeadings=150)["headings"]), 100)
    folders = s.call("tree", depth=20)
    check(
        "d/" * 15 + "d" in compact(folders) and "d/" * 18 not in compact(folders),
        folders,
    )
    same(folders["depth"], 16)


@row("A title or heading; a description")
def title(t: Run) -> None:
    long = "x" * 900
    t.write("a.md", f"---\ntitle: {long}\ndescription: {long}\n---\n## {long}\n")
    page = t.serve("wiki").call("open", path="a.md")
    heading = page["headings"][0]["title"]
    for shown, most in [
        (page["title"], 300),
        (heading, 300),
        (page["description"], 600),
    ]:
        between(most - 3, shown.count("x"), most)


row.untried("Nested blocks in `wikisourceurl`", "all")


@row("Indented prose within indented prose, as in admonitions")
def indented(t: Run) -> None:
    t.write("a.md", "")
    for depth in (8, 9):
        lines = ["!!! note\n\n" + "    " * (n + 1) for n in range(depth)]
        t.write(f"{depth}.md", "".join(lines) + "[a](a.md)")
    same(t.serve("wiki").call("backlinks", path="a.md")["count"], 1)
