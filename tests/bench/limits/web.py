"""Fetches, from sites on loopback."""

from __future__ import annotations

import gzip
import time
from collections import Counter
from collections.abc import Callable

from .checks import (
    INVALID,
    KIB,
    MIB,
    between,
    edge,
    fails,
    same,
    takes,
)
from .client import Client
from .harness import Run, Section
from .mocks import Response, site

row = Section("Web")


def browser(
    t: Run, page: Callable[[str], Response], *options: str, robots: str = ""
) -> tuple[Client, str]:
    """A server that may reach one site, and that site's address."""
    url = site(
        t, lambda p, _: Response(robots.encode()) if p == "/robots.txt" else page(p[1:])
    )
    return t.serve(
        "web", f"privatehosts={url.removeprefix('http://')}", *options
    ), url + "/"


@row("An address; a query")
def address(t: Run) -> None:
    engine = site(
        t, lambda *_: {"results": [{"url": "http://localhost/", "title": "A"}]}
    )
    s, url = browser(t, lambda _: Response(b"alpha"), f"searxngurl={engine}")
    edge(8000, "too-large", lambda n: s.ask("get-url", url=url.ljust(n, "a")))
    edge(400, INVALID, lambda n: s.ask("web-search", query="é" * n))


@row("A fetch, with redirects and robots.txt", waits=30)
def fetch(t: Run) -> None:
    def hop(path: str) -> Response:
        t.ended.wait(8)
        return Response(status=302, headers={"Location": f"/{path}a"})

    s, url = browser(t, hop)
    with takes(30):
        fails(s.ask("get-url", url=url), "timeout")


@row("A body, decompressed")
def body(t: Run) -> None:
    def page(size: str) -> Response:
        return Response(
            gzip.compress(b"x" * int(size), 1), headers={"Content-Encoding": "gzip"}
        )

    s, url = browser(t, page)
    edge(20 * MIB, "too-large", lambda n: s.ask("get-url", url=f"{url}{n}"))


@row("Redirects")
def redirects(t: Run) -> None:
    def hop(left: str) -> Response:
        onward = Response(status=302, headers={"Location": f"/{int(left) - 1}"})
        return onward if int(left) else Response(b"alpha")

    s, url = browser(t, hop)
    edge(10, "http-error", lambda n: s.ask("get-url", url=f"{url}{n}"))


@row("Requests to one host", waits=8)
def rate(t: Run) -> None:
    times: list[float] = []
    s, url = browser(t, lambda _: times.append(time.monotonic()) or Response(b"alpha"))
    start = time.monotonic()
    calls = [s.begin("http-request", url=url) for _ in range(150)]
    outcomes = Counter(call.result().get("error") for call in calls)
    same(set(outcomes), {None, "busy"})
    # 60 at once, and then 5 a second for 7.5 s and for as long as sending took.
    between(96, outcomes[None], 110)
    for count, at in enumerate(sorted(times), 1):
        between(0, count, 61 + 5 * (at - start))


@row("robots.txt")
def robots(t: Run) -> None:
    within, beyond = "\nDisallow: /within\n", "Disallow: /beyond\n"
    rules = "User-agent: *\n".ljust(512 * KIB - len(within), "#") + within + beyond
    s, url = browser(t, lambda _: Response(b"alpha"), robots=rules)
    fails(s.ask("get-url", url=url + "within"), "forbidden")
    s.call("get-url", url=url + "beyond")


row.untried("Texts kept for reading on", "the wait of 30 minutes")


@row("Texts kept for reading on", seconds=40)
def kept(t: Run) -> None:
    def fetches(count: int, size: int) -> list[int]:
        """Of the second text and of the first, after reading on in both."""
        asked: list[str] = []
        s, url = browser(
            t, lambda p: asked.append(p) or Response(b"x" * size), "webrate=6000"
        )
        parts = [s.call("get-url", url=f"{url}{n}") for n in range(count)]
        for part in (parts[1], parts[0]):
            s.call("get-url", **part["next"])
        return [asked.count("1"), asked.count("0")]

    same(fetches(101, 20_000), [1, 2])
    # The newest text does not count towards the 64 MiB.
    same(fetches(6, 15 * MIB), [1, 2])
