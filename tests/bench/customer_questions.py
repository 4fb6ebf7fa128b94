"""Whether `wiki-safe`, with no options, answers customers as often as `wiki` does.

    customer_questions.py EXECUTABLE MANUAL

MANUAL is the folder `en` of github.com/obsidianmd/obsidian-help. Each line of customer_questions.tsv has a
question, its right page, and a few words that the answer holds. All three are model-labelled. The questions and
pages were written before any search. It exits with 1 if `wiki-safe` offers fewer right pages.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from stdio import Server


class Question(NamedTuple):
    text: str
    page: str
    answer: str


class Customer:
    """One session with a fresh ledger. Replies name no page, so the ledger's references say which was offered."""

    def __init__(self, server: Server, home: str) -> None:
        self.server = server
        self.home = Path(home)

    def call(self, tool: str, **arguments: str) -> dict[str, Any]:
        """A result or a refusal."""
        reply = self.server.request(
            "tools/call", {"name": tool, "arguments": arguments}
        )
        return json.loads(reply["content"][0]["text"])

    def last_offered(self, count: int) -> list[str]:
        (ledger,) = self.home.glob(".openaf-mini-a/wiki-safe/*.json")
        issued = json.loads(ledger.read_text())["references"]
        return [entry["grant"]["page"] for entry in issued[-count:]]


def session(executable: str, manual: str, questions: list[Question]) -> Counter[str]:
    """Reads the right page if it is offered, and else the first, until the budget refuses."""
    counts: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory() as home,
        Server(
            executable, "wiki-safe", f"wikiroot={manual}", f"homedir={home}"
        ) as server,
    ):
        customer = Customer(server, home)
        for question in questions:
            found = customer.call("search", query=question.text)
            if not (results := found.get("results")):
                counts["search_refused" if "error" in found else "search_empty"] += 1
                continue
            pages = customer.last_offered(len(results))
            is_offered = question.page in pages
            counts["right_page"] += is_offered
            chosen = results[pages.index(question.page) if is_offered else 0]
            read = customer.call("read", reference=chosen["reference"])
            if "error" in read:
                counts["read_refused"] += 1
            elif is_offered:
                counts["right_page_read"] += 1
                counts["answer_in_excerpt"] += (
                    question.answer.lower() in read["content"].lower()
                )
    return counts


def main(executable: str, manual: str) -> None:
    lines = Path(__file__).with_suffix(".tsv").read_text().splitlines()
    questions = [Question(*line.split("\t")) for line in lines]
    in_wiki = 0
    with Server(executable, "wiki", f"wikiroot={manual}") as wiki:
        for question in questions:
            hits = wiki.call("search", query=question.text, limit=3)["results"]
            in_wiki += any(hit["path"] == question.page for hit in hits)
    together = session(executable, manual, questions)
    apart: Counter[str] = Counter()
    for question in questions:
        apart.update(session(executable, manual, [question]))
    report = {
        "questions": len(questions),
        "wiki_right_page": in_wiki,
        "safe_in_one_session": together,
        "safe_each_in_its_own": apart,
    }
    print(json.dumps(report))
    sys.exit(together["right_page"] < in_wiki)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
