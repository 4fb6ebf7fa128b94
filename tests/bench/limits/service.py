"""The agent over HTTP, its subtasks, contracts and suites."""

from __future__ import annotations

import http.client
import json
import re

from .agent import DONE, finisher
from .checks import KIB, Reply, between, check, compact, edge, fails, has, same, works
from .harness import Run, Section
from .mocks import model

row = Section("Agent service")
CHAT, SEND = "/v1/chat/completions", "/a2a/v1/message:send"
HELLO = [{"role": "user", "content": "Hello"}]
AGENT = """[agent]
name = "{name}"
system_prompt = "You help."
enable_client_tools = true
llm = {{ provider = "openai", model = "m", base_url = "{url}" }}
"""


def opened(port: int, path: str, body: object) -> http.client.HTTPResponse:
    link = http.client.HTTPConnection("127.0.0.1", port)
    link.request(
        "GET" if body is None else "POST", path, body and compact(body).encode()
    )
    return link.getresponse()


def ask(port: int, path: str, body: object = None) -> Reply:
    """A failure has its status as `error`."""
    with opened(port, path, body) as reply:
        said = json.load(reply)
    return {"error": reply.status, "message": str(said)} if reply.status > 299 else said


def sending(text: str = "Hello", **members: object) -> Reply:
    return {"message": {"parts": [{"text": text}], **members}}


def config(t: Run, option: str, more: str = "", name: str = "a") -> str:
    url = re.findall(r"url: '(.*?)'", option)[0]
    t.write(f"agents/{name}.toml", AGENT.format(name=name, url=url) + more)
    return "config=agents"


def silent(t: Run) -> list[str]:
    return [model(t, lambda _: t.ended.wait() and DONE), "noagentsmd=true"]


def calling(t: Run, steps: list[list[tuple[str, Reply]]]) -> str:
    """The goal `Lead` makes these calls and answers with their results."""

    def answer(request: Reply) -> Reply:
        turns = request["messages"]
        step = sum(turn["role"] == "assistant" for turn in turns)
        if not turns[1]["content"].startswith("Lead"):
            return DONE
        if step >= len(steps):
            return {"content": str([own["content"] for own in turns[2:]])}
        functions = [{"name": n, "arguments": compact(a)} for n, a in steps[step]]
        made = [{"id": f"c{step}-{n}", "function": f} for n, f in enumerate(functions)]
        return {"tool_calls": made}

    return model(t, answer)


@row("Agents in a folder")
def agents(t: Run) -> None:
    option = finisher(t)[0]
    folder = [config(t, option, name=f"a{n}") for n in range(500)][-1]
    same(len(ask(t.listen("agent", folder), "/v1/models")["data"]), 500)
    fails(t.command("agent", config(t, option)), "refused", "1 to 500")


@row("Chats at once", seconds=90)
def chats(t: Run) -> None:
    port, body = t.listen("agent", *silent(t)), {"messages": HELLO, "stream": True}
    held = [t.cleanup.enter_context(opened(port, CHAT, body)) for _ in range(1000)]
    same({reply.status for reply in held}, {200})
    fails(ask(port, CHAT, body), 429)


@row("A chat's own tools")
def tools(t: Run) -> None:
    port = t.listen("agent", config(t, finisher(t)[0]))
    made = [{"function": {"name": f"t{n}"}} for n in range(129)]
    edge(128, 400, lambda n: ask(port, CHAT, {"messages": HELLO, "tools": made[:n]}))


@row("Tasks", seconds=60)
def tasks(t: Run) -> None:
    port = t.listen("agent", *silent(t))
    body = sending() | {"configuration": {"returnImmediately": True}}
    for _ in range(1256):
        works(ask(port, SEND, body))
    fails(ask(port, SEND, body), 429)
    same(ask(port, "/a2a/v1/tasks?status=TASK_STATE_SUBMITTED")["totalSize"], 1000)


@row("A task's `metadata`; its `contextId`; a goal at `/task`")
def sizes(t: Run) -> None:
    port = t.listen("agent", "workermode=true", *finisher(t))
    edge(
        256 * KIB,
        400,
        lambda n: ask(port, SEND, sending(metadata={"a": "x" * (n - 8)})),
    )
    edge(500, 400, lambda n: ask(port, SEND, sending(contextId="x" * n)))
    edge(10_000, 400, lambda n: ask(port, "/task", {"goal": "é" * n}))


@row("A caller's listed tasks; the earlier tasks that one sees", seconds=90)
def listed(t: Run) -> None:
    counter = model(t, lambda request: {"content": str(len(request["messages"]))})
    port = t.listen("agent", counter, "usetools=true")
    done = [ask(port, SEND, sending(contextId="c"))["task"] for _ in range(1001)]
    same(done[-1]["artifacts"][0]["parts"][0]["text"], str(2 + 2 * 50))
    same(ask(port, "/a2a/v1/tasks")["totalSize"], 1000)
    works(ask(port, f"/a2a/v1/tasks/{done[0]['id']}"))


@row("A task's events; all tasks in memory", mib=2048, seconds=240)
def room(t: Run) -> None:
    port, count = t.listen("agent", *finisher(t)), 0
    while "error" not in (reply := ask(port, SEND, sending("x " * (2 << 20)))):
        count += 1
    fails(reply, 429, "1 GiB")
    between(250, count, 257)


row.untried("A task's events; all tasks in memory", "20,000 events")


@row("Tasks in a plan; subtasks of a run", seconds=90)
def subtasks(t: Run) -> None:
    def plan(count: int) -> list[tuple[str, Reply]]:
        return [("create_plan", {"tasks": [{"task": f"T{n}"} for n in range(count)]})]

    team = config(
        t, calling(t, [plan(101), plan(100)]), "[orchestration]\nenabled = true"
    )
    said = works(t.command("goal=Lead", team))
    has(said, "1 to 100 tasks")
    has(said, "Task 100 (worker): completed")
    orders = [("delegate-subtask", {"goal": f"T{n}"}) for n in range(1001)]
    option = calling(t, [orders[n : n + 100] for n in range(0, 1001, 100)])
    said = works(t.command("goal=Lead", option, "usetools=true", "usedelegation=true"))
    same(said["message"].count("status: completed"), 1000)
    has(said, "at most 1000 subtasks")


@row("A call that is shown at a terminal or by elicitation")
def shown(t: Run) -> None:
    option = calling(t, [[("glob", {"pattern": "x" * 64 * KIB})]])
    guarded = ("usetools=true", "useutils=true", "requireapproval=glob")
    has(works(t.command("goal=Lead", option, *guarded)), "at most 65536 bytes")


@row("Passages of an `in_memory` store; registered workers")
def passages(t: Run) -> None:
    for number in range(21):
        t.write(f"docs/{number}.md", "x" * 1500 * 2381)
    store = """[[vector_stores]]
name = "d"
type = "in_memory"
documents = ["docs"]
embedding_model = { provider = "openai", model = "e", base_url = "URL" }"""
    option = calling(t, [[("vector_search_d", {"query": "x"})]])
    store = store.replace("URL", re.findall(r"url: '(.*?)'", option)[0])
    has(
        works(t.command("goal=Lead", config(t, option, store))),
        "at most 50000 passages",
    )


@row("Passages of an `in_memory` store; registered workers")
def workers(t: Run) -> None:
    own, log = t.listen("agent", "workerreg=0", *finisher(t)), t.top / "0.log"
    port = int(re.findall(r"register at http://.*:(\d+)", log.read_text())[0])

    def register(number: int) -> Reply:
        named = {"workerUrl": f"http://127.0.0.1:{own}/{number}"}
        return ask(port, "/worker-register", named)

    check(all(register(number)["added"] for number in range(1000)), "one was not added")
    fails(register(1000), 429)


@row("Checks of a contract; scenarios of a suite")
def written(t: Run) -> None:
    options = finisher(t)

    def contract(count: int) -> Reply:
        checks = compact([{"type": "assertion", "contains": "done"}] * count)
        t.write("c.md", f"---\nschema: mini-a.contract/v1\nchecks: {checks}\n---\n")
        small = options[0].replace("model=", "modellc=", 1)
        return t.command(
            "goal=x", "modelstrategy=supervised", "contractfile=c.md", small, *options
        )

    edge(100, "refused", contract, "at most 100 checks")
    t.write("suite.json", compact([{"goal": "x"}] * 10_001))
    fails(t.command("eval", "evalfile=suite.json", *options), "refused", "over 10000")


row.untried("An approval webhook's answer; proxies before a guarded tool", "all")
row.untried("The text of a failed task in an error of `a2a-task`", "all")
row.untried("Long answers without a task that `a2a-task` keeps", "all")
row.untried("A file that a contract or a suite checks; one that is only hashed", "all")
row.untried("Evidence and artifacts that a judge is shown", "all")
row.untried("A scenario's `repeatHistory` and `contextObjects`", "all")
row.untried("A chat's session id", "all")
row.untried("A tool's result in a stream; any other text in an event", "all")
row.untried("Listing a server's tools for `/aura/info`", "all")
