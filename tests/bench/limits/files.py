"""Files, and the documents that are converted from them."""

from __future__ import annotations

import json
import os
import re
import signal
import struct
import time
import zlib
from pathlib import Path

from .archives import archive
from .checks import (
    GIB,
    INVALID,
    MIB,
    Reply,
    edge,
    fails,
    has,
    same,
    takes,
    words,
    works,
)
from .harness import Run, Section
from .wiki import prose

row, documents = Section("Files"), Section("Documents")
RELATIONSHIPS = b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PNG = b"\x89PNG\r\n\x1a\n"


def docx(t: Run, *body: bytes, others: dict[str, list[bytes]] | None = None) -> str:
    relation = (
        '<Relationship Id="r" Type="x/officeDocument" Target="word/document.xml"/>'
    )
    parts = {
        "_rels/.rels": f"<Relationships>{relation}</Relationships>".encode(),
        "word/document.xml": [b"<document><body>", *body, b"</body></document>"],
    }
    return archive(t, f"{time.monotonic_ns()}.docx", parts | (others or {}))


def paragraph(size: int = 5) -> bytes:
    return b"<p><r><t>" + b"x" * size + b"</t></r></p>"


@row("A path; links in it")
def path(t: Run) -> None:
    t.write("0", "alpha")
    for n in range(1, 42):
        (t.folder / str(n)).symlink_to(str(n - 1))
    s = t.serve("files")
    edge(4096, INVALID, lambda n: s.ask("read-file", path="." + "0".rjust(n - 1, "/")))
    edge(40, "forbidden", lambda n: s.ask("read-file", path=str(n)))


@row("A file to edit; a line to search", seconds=60)
def large(t: Run) -> None:
    def edit(size: int) -> Reply:
        t.write("a.txt", "alpha\n" + prose(size - 6))
        return s.ask("edit-file", path="a.txt", oldText="alpha", newText="omega")

    s = t.serve("files", "readwrite=true")
    edge(64 * MIB, "too-large", edit)
    for size, outcome in [(64 * MIB + 1, (0, 1)), (63 * MIB, (1, 0))]:
        t.write("a.txt", "needle".rjust(size, "x") + "\n")
        reply = s.call("search-content", pattern="needle")
        same((len(reply["matches"]), reply.get("skipped", 0)), outcome)


def png(width: int, height: int) -> bytes:
    """A black picture, at one bit a pixel."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        checksum = zlib.crc32(kind + body)
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)

    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((1 + (width + 7) // 8) * height))
    return PNG + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@row("An image", seconds=60)
def image(t: Run) -> None:
    def read(content: bytes, size: int = 0) -> Reply:
        t.write("a.png", content.ljust(size, b"\0"))
        return s.ask("read-file", path="a.png")

    s = t.serve("files")
    for picture, size, is_changed in [
        (png(9, 9), 660_000, False),
        (png(9, 9), 660_001, True),
        (png(9, 8000), 0, False),
        (png(9, 8001), 0, True),
    ]:
        same("to fit in a reply" in str(works(read(picture, size))), is_changed)
    fails(read(png(15_000, 10_001)), "too-large", "150 million")
    fails(read(png(9, 9), 128 * MIB + 1), "too-large")


@row("Folders within folders")
def folders(t: Run) -> None:
    t.write("d/" * 99 + "near.txt")
    t.write("d/" * 101 + "far.txt")
    reply = t.serve("files").call("glob", pattern="*.txt")
    same((reply["paths"], reply.get("skipped")), (["d/" * 99 + "near.txt"], 1))


@row("A pattern; globs in a list")
def patterns(t: Run) -> None:
    s = t.serve("files")
    edge(4000, INVALID, lambda n: s.ask("search-content", pattern="é" * n))
    edge(100, INVALID, lambda n: s.ask("glob", pattern="*", exclude=words(n)))
    edge(4000, INVALID, lambda n: s.ask("glob", pattern="x" * n))


@row("The client's answer about its roots", waits=10)
def roots(t: Run) -> None:
    s = t.serve("files", can={"roots": {}})
    with takes(10):
        fails(s.ask("list-directory"), "unavailable")


@documents("A file", seconds=60)
def document(t: Run) -> None:
    def read(parts: int) -> Reply:
        others = {str(n): [] for n in range(parts - 2)}
        return s.ask("read-file", path=docx(t, paragraph(), others=others))

    t.write("a.pdf", "%PDF-1.7\n", size=128 * MIB + 1)
    s = t.serve("files")
    fails(s.ask("read-file", path="a.pdf"), "too-large", str(128 * MIB))
    edge(50_000, "too-large", read, "parts")


@documents("Word files within Word files")
def imported(t: Run) -> None:
    def read(depth: int) -> Reply:
        name = docx(t, paragraph())
        relation = b'<Relationship Id="r" Type="x/aFChunk" Target="inner.docx"/>'
        chunk = b'<altChunk xmlns:r="%s" r:id="r"/>' % RELATIONSHIPS
        for _ in range(depth):
            others = {
                "word/_rels/document.xml.rels": [b"<R>", relation, b"</R>"],
                "word/inner.docx": [(t.folder / name).read_bytes()],
            }
            name = docx(t, chunk, others=others)
        return s.ask("read-file", path=name)

    s = t.serve("files")
    edge(3, "too-large", read, "deep")


documents.untried("A page of a PDF", "all")
documents.untried("A PDF's page as an image", "all")
documents.untried("Scanned pages that a model is shown", "all")


@documents("Its parts, unpacked, without pictures; its text", seconds=60)
def unpacked(t: Run) -> None:
    s, blank = t.serve("files"), [b" " * MIB] * 256
    fails(s.ask("read-file", path=docx(t, paragraph(), *blank)), "too-large", "256 MiB")
    s.call(
        "read-file", path=docx(t, paragraph(), others={"word/media/a.png": blank * 2})
    )
    fails(
        s.ask("read-file", path=docx(t, *[paragraph(MIB)] * 64)), "too-large", "64 MiB"
    )
    s.call("read-file", path=docx(t, *[paragraph(MIB)] * 63))


documents.untried(
    "One conversion, of HTML too", "filling 3 GiB; the kernel's limit is read"
)


@documents("One conversion, of HTML too", waits=30)
def conversion(t: Run) -> None:
    s = t.serve("files")
    s.call("read-file", path=docx(t, paragraph()))
    [helper] = t.helpers("extract")
    limits = Path(f"/proc/{helper}/limits").read_text()
    same(re.findall(r"address space +(\w+)", limits), [str(3 * GIB)])
    # A helper that is stopped stands for one that never ends.
    os.kill(helper, signal.SIGSTOP)
    t.write("a.html", "<p>alpha</p>")
    with takes(30):
        fails(s.ask("read-file", path="a.html", markdown=True), "too-large")
    has(s.call("read-file", path="a.html", markdown=True)["content"], "alpha")


def notebook(t: Run, outputs: list[Reply]) -> Reply:
    cell = {"cell_type": "code", "source": "run()", "outputs": outputs}
    t.write("a.ipynb", json.dumps({"nbformat": 4, "cells": [cell]}))
    return t.serve("files").call("read-file", path="a.ipynb")


@documents("One output of a notebook's cell")
def notebook_output(t: Run) -> None:
    for text, is_cut in [
        ("a\n" * 100, False),
        ("a\n" * 101, True),
        ("a" * 1000, False),
        ("a" * 1001, True),
        (("a" * 1000 + "\n") * 12, False),
        (("a" * 1000 + "\n") * 13, True),
    ]:
        reply = notebook(t, [{"output_type": "stream", "text": text}])
        same("[not read" in reply["content"], is_cut)


@documents("Outputs of a notebook's cell")
def notebook_outputs(t: Run) -> None:
    output = {"output_type": "display_data", "data": {"text/plain": "a"}}
    for count, is_cut in [(50, False), (51, True)]:
        same("[not read" in notebook(t, [output] * count)["content"], is_cut)


def manual(t: Run, text: str) -> Reply:
    t.write("a.rst", text)
    return t.serve("files").ask("read-file", path="a.rst", markdown=True)


@documents("Blocks within blocks, in reStructuredText or AsciiDoc")
def markup_nesting(t: Run) -> None:
    edge(32, "too-large", lambda depth: manual(t, "- " * depth + "alpha"), "deep")


@documents("What the substitutions of reStructuredText stand for")
def substitutions(t: Run) -> None:
    def read(uses: int) -> Reply:
        # With its name and its line end, the directive takes 64 KiB.
        return manual(t, "|a| " * uses + "\n\n.. |a| replace:: " + "x" * (65_536 - 11))

    edge(128, "too-large", read, "8 MiB")


documents.untried(
    "Copies of repeated cells in OpenDocument",
    "two million copies; a unit test refuses a full sheet",
)


@documents("Conversions at once", seconds=40)
def at_once(t: Run) -> None:
    names = [docx(t, *[paragraph(n + 1) * 1000] * 50) for n in range(8)]
    s, stopped = t.serve("files"), set()
    reads, until = (
        [s.begin("read-file", path=name) for name in names],
        time.monotonic() + 3,
    )
    while time.monotonic() < until:
        for pid in set(t.helpers("extract")) - stopped:
            os.kill(pid, signal.SIGSTOP)
            stopped.add(pid)
        time.sleep(0.01)
    same(len(t.helpers("extract")), 4)
    for pid in t.helpers("extract"):
        os.kill(pid, signal.SIGCONT)
    for read in reads:
        works(read.result())


row.untried("A file that is written in place", "all")
