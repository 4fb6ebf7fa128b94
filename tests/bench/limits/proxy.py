"""Connections to other servers, and the proxy's results."""

from __future__ import annotations

import socket
import sys
from collections.abc import Callable, Iterator

from .checks import (
    INVALID,
    KIB,
    MIB,
    Reply,
    check,
    compact,
    edge,
    fails,
    has,
    nested,
    same,
    takes,
    words,
    works,
)
from .client import Client
from .harness import Run, Section
from .mocks import silence, text, tool, upstream
from .serving import connect, status

row = Section("Connections and proxy")
DISPATCH = "proxy-dispatch"
QUESTIONS = "Rounds of questions in a call; calls that wait for an answer"

# A server on STDIO, whose result has `mib` MiB of padding and is `depth` deep.
PADDER = """
import json, sys
for request in map(json.loads, sys.stdin):
    if "id" in request:
        asked = request.get("params", {}).get("arguments", {})
        deep = '{"a":' * asked.get("depth", 0) + "1" + "}" * asked.get("depth", 0)
        print('{"jsonrpc":"2.0","id":%s,"result":{"a":%s,' % (json.dumps(request["id"]), deep), end="")
        sys.stdout.writelines([" " * (1 << 20)] * asked.get("mib", 0))
        print('"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"content":[],'
              '"serverInfo":{"name":"padder","version":"1"},'
              '"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}}', flush=True)
"""


def proxy(
    t: Run, answer: Callable[[Reply], Reply | Iterator[bytes]], *options: str
) -> Client:
    """Before one tool, `echo`, whose result `answer` makes from its arguments."""
    url = upstream(t, tools_call=lambda params: answer(params.get("arguments", {})))
    return t.serve("proxy", f"mcpurl={url}", *options)


def echo(s: Client, keep: bool = False, **arguments: object) -> Reply:
    return s.ask(
        DISPATCH, action="call", tool="echo", arguments=arguments, resultToFile=keep
    )


def sized(arguments: Reply) -> Reply:
    return text("x" * arguments.get("size", 1))


@row("Connections; an editor's file")
def connections(t: Run) -> None:
    def start(count: int, size: int = 0) -> Reply:
        servers = {name: {"command": "true"} for name in words(count)}
        t.write("mcp.json", compact({"mcpServers": servers}).ljust(size))
        return t.command("proxy", "mcpconfig=mcp.json", "mcplazy=true")

    edge(200, "refused", start, "200")
    edge(64 * MIB, "refused", lambda n: start(1, n))


def messages(s: Client) -> None:
    for past in ({"depth": 129}, {"mib": 513}):
        reply = echo(s, **past)
        check("error" in reply, f"{past} passes")
        works(echo(s, depth=100, mib=1))


@row("A message from a server", mib=768, seconds=90)
def message_on_stdio(t: Run) -> None:
    messages(
        t.serve("proxy", "mcp=" + compact({"cmd": [sys.executable, "-c", PADDER]}))
    )


@row("A message from a server", mib=768, seconds=90)
def message_on_http(t: Run) -> None:
    def answer(asked: Reply) -> Iterator[bytes]:
        yield f'{{"content":[],"a":{nested(asked.get("depth", 0))}'.encode()
        yield from [b" " * MIB] * asked.get("mib", 0) + [b"}"]

    messages(proxy(t, answer))


def listed(t: Run, page: Callable[[Reply], Reply]) -> Reply:
    """The connection's status, once its start is over."""
    s = t.serve("proxy", f"mcpurl={upstream(t, tools_list=page)}")
    while (own := s.call(DISPATCH, action="status")["connections"][0])[
        "state"
    ] == "starting":
        t.ended.wait(0.2)
    t.dismiss(s)
    return own


@row("A server's list", seconds=90)
def long_list(t: Run) -> None:
    def paged(pages: int, each: int) -> Reply:
        def page(params: Reply) -> Reply:
            at = int(params.get("cursor") or 0) + 1
            more = {"nextCursor": str(at)} if at < pages else {}
            return {"tools": [tool(f"t{at}_{n}") for n in range(each)], **more}

        return listed(t, page)

    for pages, each, state in [
        (1000, 1, "ready"),
        (1001, 1, "down"),
        (50, 1000, "ready"),
        (51, 1000, "down"),
        (1, 50_001, "down"),
    ]:
        same((pages, each, paged(pages, each)["state"]), (pages, each, state))


@row("A server's list", waits=60)
def slow_list(t: Run) -> None:
    with takes(60):
        same(listed(t, lambda _: silence(t) and {"tools": []})["state"], "down")


@row("A server's resources or prompts, in flat mode", waits=6)
def flat_lists(t: Run) -> None:
    def server(name: str, pause: float) -> Reply:
        def page(**items: list[Reply]) -> Callable[[Reply], Reply]:
            return lambda _: (t.ended.wait(pause), items)[1]

        resources = page(resources=[{"uri": f"a://{name}", "name": name}])
        prompts = page(prompts=[{"name": name}])
        return {"url": upstream(t, resources_list=resources, prompts_list=prompts)}

    servers = compact([server("quick", 0), server("slow", 60)])
    s = t.serve("proxy", "mcpproxymode=flat", f"mcp={servers}")
    for kind in ("resources", "prompts"):
        with takes(3):
            same(
                [own["name"] for own in s.request(f"{kind}/list").result()[kind]],
                ["quick"],
            )


@row("Proxies within proxies", seconds=60)
def chain(t: Run) -> None:
    def reaches_time(proxies: int) -> bool:
        argv = ["time"]
        for n in range(proxies):
            inner = {"mcpServers": {"inner": {"command": t.executable, "args": argv}}}
            config = t.write(f"{proxies}-{n}.json", compact(inner))
            argv = ["proxy", "mcpproxymode=flat", f"mcpconfig={config}"]
        return "error" not in t.serve(*argv).ask("current-time")

    same([reaches_time(8), reaches_time(9)], [True, False])


@row(QUESTIONS)
def rounds(t: Run) -> None:
    def answer(params: Reply) -> Reply:
        at = int(params.get("requestState", 0)) + 1
        again = {"resultType": "input_required", "requestState": str(at)}
        return again if at < params["arguments"]["rounds"] else text("done")

    s = t.serve("proxy", f"mcpurl={upstream(t, tools_call=answer)}")
    edge(20, "upstream-error", lambda n: echo(s, rounds=n), "20 rounds")


row.untried(QUESTIONS, "the wait of 10 minutes")


@row(QUESTIONS, seconds=60)
def unanswered(t: Run) -> None:
    form = {"message": "Who?", "requestedSchema": {"type": "object", "properties": {}}}
    question = {"who": {"method": "elicitation/create", "params": form}}
    asks = {"resultType": "input_required", "inputRequests": question}
    url = upstream(t, tools_call=lambda _: asks)
    s = t.serve(
        "proxy", f"mcpurl={url}", can={"elicitation": {"form": {}}}, is_modern=True
    )
    for _ in range(1024):
        has(echo(s), "input_required")
    fails(echo(s), "busy")


@row("A result in a reply of `proxy-dispatch`")
def spilled(t: Run) -> None:
    s = proxy(t, sized)
    replies = [works(echo(s, size=size)) for size in (95_000, 97_000)]
    same(["resultFile" in reply for reply in replies], [False, True])


@row("A tool's schema in a reply")
def schema(t: Run) -> None:
    for size, is_outline in [(47_800, False), (48_001, True)]:
        tools = [tool(properties={"a": {"type": "string", "description": "x" * size}})]
        url = upstream(t, tools_list=lambda _, tools=tools: {"tools": tools})
        reply = t.serve("proxy", f"mcpurl={url}").call(
            DISPATCH, action="search", query="echo"
        )
        same(
            ("outline" in str(reply), "x" * size in str(reply)),
            (is_outline, not is_outline),
        )


row.untried("Kept results", "100,000 and 8 GiB, which would be written to disk")


@row("Kept results")
def kept(t: Run) -> None:
    s = proxy(t, sized)
    handles = [echo(s, keep=True)["resultFile"] for _ in range(2000)]
    s.call(DISPATCH, action="readresult", op="stat", resultFile=handles[0])


@row("JSON that is kept as TOON", seconds=60)
def toon(t: Run) -> None:
    s = proxy(
        t,
        lambda asked: text('{"a":"'.ljust(asked["size"] - 2, "x") + '"}'),
        "mcpproxytoon=true",
    )
    for size, start in [(32 * MIB, "a"), (32 * MIB + 1, "{")]:
        handle = echo(s, size=size)["resultFile"]
        part = s.call(
            DISPATCH, action="readresult", op="read", resultFile=handle, maxBytes=100
        )
        same(part["content"][0], start)


@row("`argumentsFile`; a request to the bridge", seconds=40)
def arguments(t: Run) -> None:
    def from_file(size: int) -> Reply:
        path = str(t.write("arguments.json", "{}".ljust(size)))
        return s.ask(DISPATCH, action="call", tool="echo", argumentsFile=path)

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    bridge = [
        "mcpprogcall=true",
        f"mcpprogcallport={port}",
        f"mcpprogcalltoken={'t' * 20}",
    ]
    s = proxy(t, sized, "fileallow=.", *bridge)
    edge(128 * MIB, "unreadable", from_file)
    for size, expected in [(16 * MIB + 1, 413), (16 * MIB, 200)]:
        head = f"POST /call-tool HTTP/1.1\r\nHost: localhost\r\nX-Mini-A-Token: {'t' * 20}\r\n"
        request = f"{head}Content-Length: {size}\r\n\r\n" + '{"name":"echo"}'.ljust(
            size
        )
        same(status(connect(t, port, request.encode())), expected)


@row("A JSON path; `fields`")
def paths(t: Run) -> None:
    s = proxy(
        t,
        lambda _: text(
            f'{{"a":{nested(70)},"rows":[{compact(dict.fromkeys(words(51), 1))}]}}'
        ),
    )
    read = {"action": "readresult", "resultFile": echo(s, keep=True)["resultFile"]}
    edge(
        64,
        INVALID,
        lambda n: s.ask(DISPATCH, **read, op="get_in", path=".".join("a" * n)),
    )
    edge(
        50,
        INVALID,
        lambda n: s.ask(
            DISPATCH, **read, op="iterate_over", path="rows", fields=words(n)
        ),
    )


@row("Cached results")
def cached(t: Run) -> None:
    s = proxy(t, sized, "toolcachettl=600000")
    for size in range(1, 258):
        works(echo(s, size=size))
    sizes = [2, 1, 127 * KIB, 127 * KIB, 128 * KIB, 128 * KIB]
    hits = [size for size in sizes if works(echo(s, size=size)).get("cached")]
    same(hits, [2, 127 * KIB])


row.untried("A server's resources, to filter reads by name", "all")
row.untried("`mcptest`: rejected messages in one report; faults in one message", "all")
row.untried("`mcptest`: the text shown of a rejected message", "all")
row.untried("`mcptest`: a line from a server on STDIO", "all")
row.untried("`mcptest check=true`: a request that tries a capability", "all")
