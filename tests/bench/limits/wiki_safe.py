"""Wiki-safe's queries, tenants and ledger."""

from __future__ import annotations

import time

from .checks import (
    MIB,
    edge,
    fails,
    same,
    takes,
)
from .harness import Run, Section
from .mocks import redis

row = Section("Wiki-safe")


@row("A query")
def query(t: Run) -> None:
    t.write("a.md", "alpha")
    s = t.serve("wiki-safe")
    edge(1000, "restricted-query-rejected", lambda n: s.ask("search", query="é" * n))


@row("The tenants file")
def tenants(t: Run) -> None:
    t.write("wiki/a.md", "alpha")
    options = ["wiki-safe", "wikiroot=wiki", "apitokens=tenants.yaml"]
    tenant = f"- name: acme\n  token: {'t' * 20}\n"
    t.write("tenants.yaml", tenant.ljust(4 * MIB + 1, "\n"))
    fails(t.command(*options, "onport=0"), "refused", "larger")
    t.write("tenants.yaml", tenant.ljust(4 * MIB, "\n"))
    t.listen(*options)


@row("A tenant's references, without Redis")
def references(t: Run) -> None:
    for n in range(10):
        t.write(f"{n}.md", f"alpha {n}")
    budget = ["profile=relaxed", "window=1", "maxsearches=200"]
    s, issued = t.serve("wiki-safe", *(f"wikirestrict{own}" for own in budget)), []
    for n in range(201):
        time.sleep(1.1 if n == 200 else 0)
        issued += [
            hit["reference"] for hit in s.call("search", query="alpha")["results"]
        ]
    fails(s.ask("read", reference=issued[-2001]), "invalid-or-expired-reference")
    s.call("read", reference=issued[-2000])


@row("An answer from Redis", waits=2)
def ledger(t: Run) -> None:
    t.write("a.md", "alpha")
    channel = (
        f"(type: redis, options: (host: 127.0.0.1, port: {redis(t, lambda _: None)}))"
    )
    s = t.serve("wiki-safe", "wikiid=w", f"wikirestrictrefch={channel}")
    with takes(2):
        fails(s.ask("search", query="alpha"), "restricted-unavailable")


@row("A site's configuration file")
def configuration(t: Run) -> None:
    t.write("a.md", "alpha")
    for size, pages in [(MIB, 1), (MIB + 1, 0)]:
        t.write("_config.yml", "title: A".ljust(size, "\n"))
        found = t.serve("wiki-safe").call("search", query="alpha")
        same(len(found["results"]), pages)
