"""The agent, with a scripted model."""

from __future__ import annotations

import json
import re

from .checks import (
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
from .mocks import Gauge, Response, model, redis, text, tool, upstream
from .wiki import prose

row = Section("Agent")
RECORDS = "A text in a record; records that wait for a channel"
DONE = {"role": "assistant", "content": "done"}


def finisher(t: Run) -> list[str]:
    """The options for a model that answers at once."""
    return [model(t, lambda _: DONE), "usetools=true", "noagentsmd=true"]


def agent(t: Run, calls: list[Reply], *options: str) -> tuple[Client, list[Reply]]:
    """Its model calls `echo` with each of `calls`, and then answers. With its requests."""
    requests: list[Reply] = []

    def answer(request: Reply) -> Reply:
        requests.append(request)
        if not calls or any(turn["role"] == "tool" for turn in request["messages"]):
            return DONE
        functions = [{"name": "echo", "arguments": compact(own)} for own in calls]
        return {
            "tool_calls": [
                {"id": f"c{n}", "function": f} for n, f in enumerate(functions)
            ]
        }

    return t.serve(
        "agent", model(t, answer), "usetools=true", "noagentsmd=true", *options
    ), requests


@row("A goal; a file of rules, a skill, a plan or the like", seconds=60)
def goal(t: Run) -> None:
    s, options = agent(t, [])[0], finisher(t)
    edge(4 * MIB, "too-large", lambda n: s.ask("run-goal", goal=prose(n - 1) + "."))
    for option in ("rules=@a.md", "knowledge=a.md", "planfile=a.md"):
        t.write("a.md", "1. Step [DONE]\n".ljust(4 * MIB + 1, "\n"))
        fails(t.command("goal=x", option, *options), "refused", "larger")
        t.write("a.md", "1. Step [DONE]\n".ljust(4 * MIB, "\n"))
        works(t.command("goal=x", option, *options))


@row("A goal; a file of rules, a skill, a plan or the like")
def skill(t: Run) -> None:
    def start(size: int) -> Reply:
        t.write(
            "skills/a/SKILL.md", "---\nname: a\ndescription: b\n---\n".ljust(size, "x")
        )
        return t.command("goal=x", "extraskills=skills", *finisher(t))

    has(works(start(4 * MIB + 1)), "left out")
    check("left out" not in str(works(start(4 * MIB))), "a skill of 4 MiB is left out")


@row("A `conversation` file")
def conversation(t: Run) -> None:
    path = t.write("talk.json", "[]", size=256 * MIB + 1)
    before = path.stat()
    fails(
        t.command("goal=x", "conversation=talk.json", *finisher(t)), "refused", "larger"
    )
    same(
        (path.stat().st_size, path.stat().st_mtime_ns),
        (before.st_size, before.st_mtime_ns),
    )


@row("A model's reply", seconds=60)
def reply(t: Run) -> None:
    whole, sizes = (
        compact({"choices": [{"message": DONE, "finish_reason": "stop"}]}),
        [127, 128],
    )

    def padded(_: Reply) -> Response:
        return Response(
            iter([whole.encode(), *[b" " * MIB] * sizes.pop()]), "application/json"
        )

    s = t.serve("agent", model(t, padded), "usetools=true")
    fails(s.ask("run-goal", goal="x"), "too-large")
    same(s.call("run-goal", goal="x")["answer"], "done")


@row("Calls in a step", waits=7)
def step(t: Run) -> None:
    gauge = Gauge(1)
    url = upstream(t, tools_call=lambda _: gauge.hold() or text("fine"))
    s, requests = agent(t, [{"n": n} for n in range(103)], f"mcpurl={url}")
    s.call("run-goal", goal="x")
    same((len(gauge.arrivals), gauge.peak), (100, 16))
    results = [turn for turn in requests[-1]["messages"] if turn["role"] == "tool"]
    same(["too-large" in str(turn) for turn in results], [False] * 100 + [True] * 3)


@row("Tools listed to a model")
def tools(t: Run) -> None:
    def listed(count: int) -> list[str]:
        names = [*words(count - 1), "zebra"]
        url = upstream(t, tools_list=lambda _: {"tools": list(map(tool, names))})
        s, requests = agent(t, [], f"mcpurl={url}")
        s.call("run-goal", goal="zebra")
        return [own["function"]["name"] for own in requests[0]["tools"]]

    check({*words(114), "zebra"} <= set(listed(115)), "not all of 115 are listed")
    best = listed(121)
    check(len(best) <= 128 and {"zebra", "proxy-dispatch"} <= set(best), best)


@row("An image for a model", seconds=40)
def image(t: Run) -> None:
    def picture(params: Reply) -> Reply:
        data = "A" * params["arguments"]["size"]
        return {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}

    for size, is_shown in [(5 * MIB, True), (5 * MIB + 4, False)]:
        s, requests = agent(
            t,
            [{"size": size}],
            f"mcpurl={upstream(t, tools_call=picture)}",
            f"toolresultmaxinline={6 * MIB}",
        )
        s.call("run-goal", goal="x")
        sent = compact(requests[-1])
        same(("A" * size in sent, "cannot be shown" in sent), (is_shown, not is_shown))


@row("Steps of a plan; modes within modes")
def plans(t: Run) -> None:
    def plan(steps: int) -> Reply:
        t.write("plan.md", "".join(f"{n + 1}. Step\n" for n in range(steps)))
        return t.command(
            "planfile=plan.md", "convertplan=true", "planformat=json", *options
        )

    def modes(depth: int) -> Reply:
        chain = {
            f"m{n}": {"include": [f"m{n + 1}"] * (n < depth)}
            for n in range(1, depth + 1)
        }
        (t.home / ".openaf-mini-a_modes.yaml").write_text(json.dumps({"modes": chain}))
        return t.command("goal=x", "mode=m1", *options)

    options = finisher(t)
    edge(1000, "refused", plan, "1000 steps")
    edge(16, "refused", modes)


@row("A hook's variable; its output")
def hooks(t: Run) -> None:
    command = 'printf %s "$MINI_A_GOAL" > seen; printf %09000d 0'
    hook = {"event": "before_goal", "command": command, "injectOutput": True}
    t.write("open/a.json", compact(hook))
    t.write("strict/a.json", compact(hook | {"failBlocks": True}))
    s, requests = agent(t, [], "extrahooks=open")
    s.call("run-goal", goal="x" * 200 * KIB)
    same((t.folder / "seen").stat().st_size, 120 * KIB)
    same(max(map(len, re.findall("0+", compact(requests[0])))), 4096)
    strict = agent(t, [], "extrahooks=strict")[0]
    edge(120 * KIB, "blocked", lambda n: strict.ask("run-goal", goal="x" * n))


@row(RECORDS)
def long_record(t: Run) -> None:
    t.write("goal.md", "---\nname: a\n---\n" + "é" * 200 * KIB)
    works(t.command("agent=goal.md", "auditch=audit.jsonl", *finisher(t)))
    records = map(json.loads, (t.folder / "audit.jsonl").read_text().splitlines())
    [own] = [record for record in records if record["event"] == "goal"]
    between(255 * KIB, 2 * compact(own).count("é"), 256 * KIB)


@row(RECORDS, seconds=90)
def waiting_records(t: Run) -> None:
    port = redis(t, lambda _: b"-ERR down\r\n")
    channel = f"auditch=(type: redis, options: (host: 127.0.0.1, port: {port}))"
    s, goal = t.serve("agent", channel, *finisher(t)), prose(250 * KIB)
    for count, is_lost in [(240, False), (40, True)]:
        for _ in range(count):
            s.call("run-goal", goal=goal)
        # The channel is tried every 2 s.
        for _ in range(30 if is_lost else 6):
            if "has lost" not in s.log.read_text():
                t.ended.wait(0.5)
        same("has lost" in s.log.read_text(), is_lost)


row.untried("An MCP task", "the wait of 6 hours")


row.untried("New images that are each tried as the cause of a refusal", "all")
row.untried("Input that is piped to a goal; its silence at the start; later", "all")
row.untried("The wait for the state of git; the paths that it names", "all")
row.untried("A summary of the history", "all")
row.untried("Secret arguments that are remembered for the records", "all")
row.untried("Models that are named in the error for an unknown one", "all")
row.untried("A provider's list of models, or Ollama's description of one", "all")
row.untried(
    "Corrections after an empty or malformed reply, in a step; in another request",
    "all",
)
