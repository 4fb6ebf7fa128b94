"""The shell's commands and jobs."""

from __future__ import annotations

import fcntl
import os
import signal
import time

from .checks import (
    INVALID,
    MIB,
    Reply,
    between,
    check,
    edge,
    fails,
    same,
    takes,
    words,
    works,
)
from .client import Client
from .harness import Run, Section

row = Section("Shell")
INPUT = "The user's answer; a job's reading its input"


def shell(t: Run, *options: str) -> Client:
    return t.serve("shell", "readwrite=true", *options)


@row("A command; a variable")
def sizes(t: Run) -> None:
    s = shell(t)
    edge(
        100_000,
        "too-large",
        lambda n: s.ask("shell-exec", command="true ".ljust(n, "x")),
    )
    # A variable counts with its name.
    edge(
        100_000,
        INVALID,
        lambda n: s.ask("shell-exec", command="true", env={"A": "x" * (n - 1)}),
    )


@row("A command's nesting; the time to parse it")
def parsing(t: Run) -> None:
    s = t.serve("shell", "shellban=rm")

    def nest(depth: int) -> Reply:
        return s.ask("shell-exec", command="echo $(" * depth + "echo" + ")" * depth)

    fails(nest(33), "blocked", "32 deep")
    works(nest(31))
    # A parser that is stopped stands for one that never ends.
    for pid in t.helpers("shell-syntax"):
        os.kill(pid, signal.SIGSTOP)
    with takes(2):
        fails(nest(31), "blocked")
    works(nest(31))


@row("Variables of a call; commands of a batch")
def counts(t: Run) -> None:
    s = shell(t)
    edge(
        200,
        INVALID,
        lambda n: s.ask("shell-exec", command="true", env=dict.fromkeys(words(n), "1")),
    )
    edge(50, INVALID, lambda n: s.ask("shell-batch", commands=["true"] * n))


row.untried("A command's time", "a day")


@row("A command's time", waits=122)
def timeout(t: Run) -> None:
    for options, asked, seconds in [
        ([], {}, 120),
        (["shelltimeout=2000"], {"timeout": 60_000}, 2),
    ]:
        s = shell(t, *options)
        with takes(seconds):
            same(
                s.call("shell-exec", command="sleep 600", **asked).get("timedOut"), True
            )
        same(t.helpers("600"), [])


@row("Output of each stream", seconds=40)
def output(t: Run) -> None:
    s, flood = (
        shell(t),
        "(echo first; head -c {} /dev/zero | tr '\\0' @; echo last)".format,
    )
    reply = s.call("shell-exec", command=f"{flood(600 * MIB)}; {flood(MIB)} >&2")
    for shown in (reply["stdout"], reply["stderr"]):
        between(7500, shown.count("@"), 8000)
        check(shown.startswith("first") and shown.rstrip().endswith("last"), shown)
    batch = s.call("shell-batch", commands=[flood(MIB)] * 4)["results"]
    between(5000, sum(own["stdout"].count("@") for own in batch), 12_000)


@row("Commands at once", seconds=40)
def at_once(t: Run) -> None:
    s, command = shell(t), ": > started{}; exec flock -s gate true"
    with t.write("gate").open() as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        calls = [s.begin("shell-exec", command=command.format(n)) for n in range(70)]
        while len(list(t.folder.glob("started*"))) < 64:
            check(not t.breach, "fewer than 64 have started")
            time.sleep(0.1)
        time.sleep(1.5)
        same(len(list(t.folder.glob("started*"))), 64)
    same([call.result()["exitcode"] for call in calls], [0] * 70)


@row("Jobs", seconds=40)
def jobs(t: Run) -> None:
    s = shell(t)
    ids = [s.call("shell-start", command="sleep 600")["id"] for _ in range(32)]
    fails(s.ask("shell-start", command="true"), "busy")
    for job in ids[1:]:
        s.call("shell-stop", id=job)
    for _ in range(33):
        ids.append(s.call("shell-start", command="true")["id"])
        s.call("shell-output", id=ids[-1], waitMs=10_000, untilExit=True)
    same(
        sorted(job["id"] for job in s.call("shell-output")["jobs"]), [ids[0], *ids[2:]]
    )


row.untried(INPUT, "the wait of 10 minutes")


@row(INPUT, waits=10)
def unread_input(t: Run) -> None:
    s = shell(t)
    job = s.call("shell-start", command="sleep 600")["id"]
    with takes(10):
        fails(s.ask("shell-input", id=job, text="x" * MIB), "timeout")
    s.call("shell-stop", id=job)


row.untried("Folders searched for `.env` files, without a broker", "all")


@row("Output that can be read back", seconds=60)
def read_back(t: Run) -> None:
    s, flood = shell(t), "yes | head -c 70000000"
    ids = [s.call("shell-exec", command=flood)["id"] for _ in range(6)]
    s.call("shell-output", id=ids[-1], offset=64 * MIB)
    fails(s.ask("shell-output", id=ids[-1], offset=65 * MIB), INVALID, "were kept")
    fails(s.ask("shell-output", id=ids[0], offset=0), "not-found")
