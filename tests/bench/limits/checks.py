"""What trials assert with. A failure shows the value that was found."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Reply = dict[str, Any]
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
INVALID = "invalid-argument"


def check(holds: object, found: object) -> None:
    if not holds:
        raise AssertionError(str(found)[:500])


def same(found: object, expected: object) -> None:
    check(found == expected, f"{str(found)[:300]}, not {str(expected)[:150]}")


def between(least: float, found: float, most: float) -> None:
    check(least <= found <= most, f"{found} is not from {least} to {most}")


def has(found: object, text: str) -> None:
    check(text in str(found), f"no {text!r} in {found}")


def works(reply: Reply) -> Reply:
    check("error" not in reply, reply)
    return reply


def fails(reply: Reply, code: object, says: str = "") -> None:
    check(reply.get("error") == code, f"not {code}: {reply}")
    has(reply.get("message", ""), says)


def edge(limit: int, code: object, ask: Callable[[int], Reply], says: str = "") -> None:
    """One more than `limit` fails with `code`, and then `limit` itself works."""
    fails(ask(limit + 1), code, says)
    works(ask(limit))


@contextmanager
def takes(seconds: float) -> Iterator[None]:
    """The slack above is for a busy machine."""
    start = time.monotonic()
    yield
    between(seconds - 0.5, time.monotonic() - start, seconds * 1.15 + 4)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def nested(depth: int) -> str:
    return '{"a":' * depth + "1" + "}" * depth


def words(count: int, start: str = "zq") -> list[str]:
    """Different words of letters only, which no stemmer shortens."""
    letters = str.maketrans("0123456789", "bcfhjkmpvw")
    return [f"{start}{n:05}".translate(letters) for n in range(count)]
