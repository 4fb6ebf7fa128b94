"""Changes to a wiki, with their lock, history and log."""

from __future__ import annotations

import fcntl
import threading

from .checks import (
    INVALID,
    KIB,
    MIB,
    Reply,
    between,
    check,
    edge,
    fails,
    has,
    same,
    takes,
    words,
)
from .client import Client
from .harness import Run, Section
from .wiki import prose

row = Section("Wiki-ops")


def editor(t: Run, *options: str) -> Client:
    """Of a wiki that has a page, and so is not made a managed one."""
    t.write("a.md", "alpha\n")
    return t.serve("wiki-ops", *options)


@row("A page after an edit")
def page(t: Run) -> None:
    s = editor(t)
    edge(
        8 * MIB,
        "too-large",
        lambda n: s.ask("edit", path="b.md", content=prose(n - 1) + "\n"),
    )
    fails(s.ask("edit", path="b.md", content="more", append=True), "too-large")
    same((t.folder / "b.md").stat().st_size, 8 * MIB)


@row("Replacements; keys in one edit")
def counts(t: Run) -> None:
    s, swap = editor(t), {"oldText": "alpha", "newText": "alpha!"}
    edge(100, INVALID, lambda n: s.ask("edit", path="a.md", edits=[swap] * n))
    edge(
        200,
        INVALID,
        lambda n: s.ask("edit", path="a.md", frontmatter=dict.fromkeys(words(n), 1)),
    )


@row("A name in a path")
def name(t: Run) -> None:
    s = editor(t)
    edge(
        255, "too-large", lambda n: s.ask("edit", path=".md".rjust(n, "n"), content="x")
    )


@row("The wait for another writer", waits=120)
def wait(t: Run) -> None:
    s = editor(t)
    s.call("edit", path="a.md", content="first")
    with (t.folder / ".mini-a-wiki-history/lock").open("w") as lock, takes(120):
        fcntl.flock(lock, fcntl.LOCK_EX)
        fails(s.ask("edit", path="a.md", content="second"), "busy")
    s.call("edit", path="a.md", content="third")


row.untried(
    "Plans of one change that another program overtakes",
    "the count of 8, which no reply shows",
)


@row("Plans of one change that another program overtakes", seconds=60)
def overtaken(t: Run) -> None:
    # A large page takes long enough to plan that every plan is overtaken.
    page, stop = t.write("busy.md", prose(2 * MIB)), threading.Event()

    def meddle() -> None:
        while not stop.wait(0.001):
            with page.open("a") as file:
                file.write("x")

    s, other = editor(t), threading.Thread(target=meddle)
    other.start()
    try:
        reply = s.ask("edit", path="busy.md", content="mine", prepend=True)
    finally:
        stop.set()
        other.join()
    fails(reply, "conflict")
    check("mine" not in page.read_text(), "the edit was made")
    s.call("edit", path="busy.md", content="mine", prepend=True)


row.untried("The history", "256 MiB; `wikihistorymb` is lowered")


@row("The history", seconds=90)
def history(t: Run) -> None:
    for options, size, count, kept in [
        ([], 9, 203, 200),
        (["wikihistorymb=1"], 400 * KIB, 5, 2),
    ]:
        s = editor(t, *options)
        edits = (
            s.call("edit", path="a.md", content=f"{n} {prose(size)}")
            for n in range(count)
        )
        ids = [edit["id"] for edit in edits]
        s.call("maintain", op="history", id=ids[-kept])
        fails(s.ask("maintain", op="history", id=ids[-kept - 1]), "not-found")


@row("`log.md`", seconds=60)
def log(t: Run) -> None:
    s, entry = t.serve("wiki-ops"), "\n## [2026-01-01] edit | ".ljust(KIB, "x")
    s.call("edit", path="a.md", content="first")
    for size, is_archived in [(MIB, False), (MIB + KIB, True)]:
        path = t.write("log.md", entry * (size // KIB))
        s.call("edit", path="a.md", content=str(size))
        same(path.stat().st_size < 100 * KIB, is_archived)
        same(any(t.folder.glob(".mini-a-wiki-log/*.md")), is_archived)

    def edit_beside(size: int) -> Reply:
        t.write("log.md", (entry * (64 * KIB + 1))[:size])
        return s.ask("edit", path="a.md", content=str(size))

    edge(64 * MIB, "unavailable", edit_beside, "log.md")


@row("A diff")
def diff(t: Run) -> None:
    s = editor(t)
    edit = {
        "path": "a.md",
        "content": "z" * 5000 + "\n" + prose(30_000),
        "dryRun": True,
    }
    reply = s.call("edit", **edit)
    between(9000, len(reply["diff"].encode()), 10_000)
    between(1900, reply["diff"].count("z"), 2000)
    has(s.call("edit", **edit, offset=reply["nextOffset"])["diff"], "+some words")


@row("A canvas, base or settings file that a move repairs")
def canvas(t: Run) -> None:
    s, nodes = editor(t), '{"nodes":[{"file":"a.md"}]}'
    over = t.write("over.canvas", nodes.ljust(8 * MIB + 1))
    within = t.write("within.canvas", nodes.ljust(8 * MIB))
    has(s.call("maintain", op="move", path="a.md", to="b.md")["warnings"], over.name)
    same(["b.md" in path.read_text() for path in (within, over)], [True, False])


@row("Admonition blocks within each other that a move repairs")
def admonitions(t: Run) -> None:
    s = editor(t)
    for depth in (6, 7):
        t.write(f"{depth}.md", "```ad-note\n" * depth + "[[a]]\n")
    same(
        s.call("maintain", op="move", path="a.md", to="b.md")["changed_pages"], ["6.md"]
    )


row.untried(
    "Folders above the root in which a move reads a site's configuration",
    "all",
)


@row("The places that a move cannot repair")
def unrepaired(t: Run) -> None:
    s = editor(t)
    t.write(".obsidian/plugins/p/data.json", "[" + '"a.md",\n' * 500 + '""]')
    reply = s.call("maintain", op="move", path="a.md", to="b.md")
    same(reply["unrepaired_count"], 500)
    between(2900, len(str(reply["unrepaired"]).replace(" ", "")), 3001)
