"""The console and the web UI."""

from __future__ import annotations

import http.client
import json
import re
import time

from .agent import finisher
from .checks import KIB, MIB, Reply, check, compact, edge, fails, has, same, works
from .harness import Run, Section
from .service import silent

row = Section("Console and web UI")
LARGE = "too-large"


class Web:
    def __init__(self, t: Run, *options: str) -> None:
        process, _ = t.spawn("onport=0", "webtoken=t", *options)
        assert process.stdout
        self.port = int(re.findall(rb":(\d+)/", process.stdout.readline())[0])

    def send(self, path: str, body: bytes, length: int | None = None) -> Reply:
        """A failure has its code as `error`."""
        link = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"x-mini-a-token": "t", "content-length": str(length or len(body))}
        link.request("POST", path, body, headers)
        with link.getresponse() as reply:
            said = json.load(reply)
        link.close()
        return (
            {"error": said["code"], "message": said["error"]}
            if "error" in said
            else said
        )

    def post(self, path: str, **body: object) -> Reply:
        return self.send(path, compact(body).encode())

    def ask(self, uuid: str, prompt: str = "Hello") -> Reply:
        reply = self.post("/prompt", uuid=uuid, prompt=prompt)
        while self.post("/result", uuid=uuid)["status"] != "finished":
            time.sleep(0.002)
        return reply


@row("A prompt in the web UI")
def prompt(t: Run) -> None:
    web = Web(t, *finisher(t))
    edge(120_000, LARGE, lambda size: web.post("/prompt", prompt="é" * size))


@row("Attachments of a message")
def attachments(t: Run) -> None:
    web, path = Web(t, *finisher(t)), "/api/attach?name=a"

    def sending(*sizes: int) -> Reply:
        files = [{"name": "a", "text": "x" * size} for size in sizes]
        return web.post("/prompt", prompt="", attachments=files)

    edge(10, LARGE, lambda count: sending(*[1] * count))
    edge(1_000_000, LARGE, lambda size: sending(1, size - 1))
    edge(5 * MIB, LARGE, lambda size: web.send(path, b"\x89PNG".ljust(size)))
    fails(web.send(path, b"", 32 * MIB + 1), LARGE, "32 MiB")
    fails(web.send(path, b"x" * 32 * MIB), LARGE, "characters")


@row("A request to the web UI; Markdown at `/md2html`", mib=1024)
def requests(t: Run) -> None:
    web = Web(t, *finisher(t))
    fails(web.send("/ping", b"", 80 * MIB + 1), LARGE, "80 MiB")
    works(web.send("/ping", b'{"uuid":"a"}'.ljust(80 * MIB)))
    text = "Some *words* in a paragraph of their own.\n\n" * MIB
    edge(MIB, LARGE, lambda size: web.post("/md2html", markdown=text[:size]))


@row("A wiki's page in the web UI", mib=1024)
def wiki_page(t: Run) -> None:
    text = "Some *words* in a paragraph of their own.\n\n" * MIB
    for size in (MIB, MIB + 1):
        t.write(f"{size}.md", text[:size])
    web = Web(t, *finisher(t), "usewiki=true", f"wikiroot={t.folder}")
    edge(
        MIB,
        "upstream-error",
        lambda size: web.post("/api/wiki-page", address=f"{size}.md"),
    )


@row("Open conversations", seconds=60)
def conversations(t: Run) -> None:
    for keeps in ("false", "true"):
        web = Web(t, *finisher(t), f"usehistory={keeps}")
        for number in range(1000):
            works(web.ask(str(number)))
        if keeps == "true":
            works(web.ask("more"))
            has(web.post("/result", uuid="0"), "Hello")
        else:
            fails(web.ask("more"), "unavailable", "1000")


@row("Listed conversations")
def listed(t: Run) -> None:
    for number in range(201):
        said = [{"role": "user", "content": f"Goal {number}."}]
        t.write(f"kept/c-{number}.json", compact(said))
    web = Web(t, *finisher(t), "usehistory=true", "historypath=kept")
    found = web.post("/api/conversations")
    same((len(found["conversations"]), found["truncated"]), (200, True))
    same(len(web.post("/api/conversations", query="goal 0.")["conversations"]), 1)


row.untried("Listed conversations", "the console's menu")


@row("Subtasks of `/delegate` at once; servers tried on the tools page")
def subtasks(t: Run) -> None:
    process, log = t.spawn(*silent(t))
    said = process.communicate(b"/delegate Wait\n" * 17)[0].decode()
    same(said.count("has started"), 16)
    has(log.read_text(), "At most 16")
    web = Web(t, *finisher(t), "webadvanced=true")
    edge(
        20, LARGE, lambda count: web.post("/api/connect", mcp=compact(["time"] * count))
    )


row.untried("A terminal chart", "it needs a terminal; a unit test has the edge")


@row("Coloured code")
def colours(t: Run) -> None:
    web = Web(t, *finisher(t))

    def coloured(code: str) -> int:
        html = web.post("/md2html", markdown=f"```rust\n{code}```")["html"]
        same(html.count("let"), code.count("let"))
        return int(html.count(">let<"))

    line = "let a = 1;".ljust(63) + "\n"
    same(coloured(line * 10_000), 128 * KIB // 64)
    check(coloured("let a = 1;".ljust(999) + "\n"), "a line of 1,000 bytes is plain")
    same(coloured("let a = 1;".ljust(1000) + "\n"), 0)


row.untried("Coloured code", "the console's share")
row.untried("A terminal chart's `height`, `buckets` and a bullet's `ranges`", "all")
