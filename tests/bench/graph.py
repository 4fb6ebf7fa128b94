"""Building a wiki's graph, beside NetworkX's Louvain, and what hints add to a search.

    graph.py EXECUTABLE WIKI QUERIES

It works on a copy of WIKI. Run it with a Python that has networkx.
"""

from __future__ import annotations

import json
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import networkx
from stdio import Server


def against_networkx(saved: Path) -> dict[str, float]:
    stored, graph = json.loads(saved.read_text()), networkx.Graph()
    degrees = Counter(edge[end] for edge in stored["edges"] for end in ("from", "to"))
    for edge in stored["edges"]:
        ends = edge["from"], edge["to"]
        known = graph.get_edge_data(*ends, {"weight": 0})["weight"]
        terms = [end for end in ends if not end.startswith("doc:")]
        weight = 0.5 * min(1, 50 / degrees[terms[0]]) if terms else 1
        graph.add_edge(*ends, weight=known + weight)
    began = time.perf_counter()
    theirs = networkx.community.louvain_communities(graph, seed=1)
    taken = time.perf_counter() - began
    ours = [set(community["members"]) for community in stored["communities"]]
    ours += networkx.connected_components(
        graph.subgraph(graph.nodes - set().union(*ours))
    )
    return {
        "their_louvain_ms": round(taken * 1000),
        "their_modularity": round(networkx.community.modularity(graph, theirs), 4),
        "our_modularity": round(networkx.community.modularity(graph, ours), 4),
    }


def main(executable: str, wiki: str, listed: str) -> None:
    queries, figures = Path(listed).read_text().splitlines(), {}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(shutil.copytree(wiki, f"{folder}/wiki"))
        began = time.perf_counter()
        with Server(executable, "wiki-ops", f"wikiroot={root}") as writer:
            figures["stats"] = writer.call("graph_build")["structural"]
            figures["from_launch_ms"] = round((time.perf_counter() - began) * 1000)
            figures["build_ms"] = round(writer.timed("graph_build")[0])
            exported = writer.timed("graph_build", export=["html", "graphml"])
            figures["with_exports_ms"] = round(exported[0])
        for option in ("usewikigraph=false", "usewikigraph=true"):
            with Server(executable, "wiki", f"wikiroot={root}", option) as reader:
                reader.call("context")
                times = [reader.timed("search", query=q, limit=10)[0] for q in queries]
                figures[option] = {
                    "first_search_ms": round(times[0]),
                    "search_ms": round(statistics.median(times), 2),
                    "peak_mib": reader.peak_mib(),
                }
                if option.endswith("true"):
                    louvain_ms = reader.timed("graph", op="communities")[0]
                    figures["our_louvain_ms"] = round(louvain_ms)
        figures |= against_networkx(root / ".mini-a-wiki-graph/graph.json")
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
