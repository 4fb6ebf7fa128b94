"""The ways in which our text can differ from a rendering. Each check yields its faults."""

from __future__ import annotations

import html
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from reading import Reading
from rendering import Rendering, lines_of
from samples import Sample
from tokens import normalized, squeezed, tokens, with_currencies_apart

MAX_LISTED = 25
STORED_TEXT = re.compile(r"<(?:[wam]:)?(?:t|text)(?: [^>]*)?>([^<]+)<")
TEMPLATE_PART = re.compile("Layout|Master|glossary")


def listed(fault: str, found: Iterable[str]) -> Iterator[str]:
    if found := list(found):
        more = f" and {len(found) - MAX_LISTED} more" if len(found) > MAX_LISTED else ""
        yield f"{fault}: {' ¦ '.join(found[:MAX_LISTED])}{more}"


def our_tokens(ours: Reading) -> Counter[str]:
    return with_currencies_apart(tokens(ours.running_text()))


def of_any_file(drawn: Rendering, ours: Reading) -> list[str]:
    """Nothing is counted, since any text may be a header that each page repeats."""
    wanted = tokens("\n".join(drawn.comments))
    for pages in (drawn.pages, drawn.notes_pages):
        for number, page in enumerate(pages, 1):
            wanted += tokens("\n".join(lines_of(page))) - tokens(
                f"{number} {len(pages)}"
            )
    # A line may wrap at a hyphen, and so cut a date or a code in two.
    found = our_tokens(ours) + tokens(ours.running_text().replace("-", "- "))
    missing = [token for token in wanted if token not in found]
    words = [token for token in missing if token.isalpha()]
    others = [token for token in missing if not token.isalpha()]
    return [
        *listed(f"missing words ({len(words)})", words),
        *listed(f"missing numbers and signs ({len(others)})", others),
    ]


def of_sample(sample: Sample, file: Path, drawn: Rendering, ours: Reading) -> list[str]:
    unshown = [
        text for text in sample.shows if not re.search(text, normalized(ours.text))
    ]
    return [
        *unsound_sample(sample, file, drawn),
        *missing_tokens(sample, drawn, ours),
        *leaks(sample, ours),
        *(broken_lines(drawn, ours) if sample.same_lines else []),
        *(shifted_cells(drawn, ours) if sample.same_grid else []),
        *listed("no match for", unshown),
    ]


def unsound_sample(sample: Sample, file: Path, drawn: Rendering) -> Iterator[str]:
    """A feature that LibreOffice skipped would pass unchecked, and so would a stale exception."""
    shown = drawn.tokens()
    yield from listed("excepted, but not drawn", sample.exceptions() - shown)
    unseen = tokens(f"{sample.hidden} {sample.absent}")
    yield from listed("declared unseen, but drawn", unseen & shown)
    with zipfile.ZipFile(file) as package:
        names = [name for name in package.namelist() if name.endswith(".xml")]
        parts = {name: package.read(name).decode() for name in names}
    everything = "".join(parts.values()).lower()
    yield from listed(
        "declared unseen, but not in the file",
        (token for token in unseen if token not in everything),
    )
    content = "".join(
        xml for name, xml in parts.items() if not TEMPLATE_PART.search(name)
    )
    stored = tokens(html.unescape(" ".join(STORED_TEXT.findall(content))))
    known = squeezed("".join([*drawn.lines(), *unseen, *sample.shows])).lower()
    yield from listed(
        "in the file, but neither drawn nor declared",
        (word for word in stored if word.isalpha() and word.lower() not in known),
    )


def missing_tokens(sample: Sample, drawn: Rendering, ours: Reading) -> Iterator[str]:
    wanted = drawn.tokens() - sample.exceptions()
    for token in tokens(sample.repeated):
        wanted[token] = min(wanted[token], 1)
    found = our_tokens(ours)
    yield from listed(
        "missing",
        (
            f"{token} ({found[token]} of {wanted[token]})" if found[token] else token
            for token in wanted - found
        ),
    )


def leaks(sample: Sample, ours: Reading) -> Iterator[str]:
    unseen = tokens(f"{sample.hidden} {sample.absent}")
    yield from listed("unseen, but in our text", unseen & tokens(ours.markdown))
    warns = "hidden" in ours.warnings.lower()
    if sample.hidden and not warns:
        yield "no warning tells of what is hidden"
    if warns and not sample.hidden:
        yield f"nothing is hidden, but the warnings are: {ours.warnings}"
    yield from listed(
        "not in the warnings",
        (name for name in sample.warns if name not in ours.warnings),
    )


def broken_lines(drawn: Rendering, ours: Reading) -> Iterator[str]:
    """One of our lines may go on, as with the exact value after a rounded one."""
    lines = [squeezed(line) for line in ours.lines()]
    yield from listed(
        "no line starts with",
        (
            line
            for line in drawn.page_lines()
            if not any(start.startswith(squeezed(line)) for start in lines)
        ),
    )


def shifted_cells(drawn: Rendering, ours: Reading) -> Iterator[str]:
    """Cells whose text starts at one edge share a column, or a row, and no others do."""
    places: dict[str, tuple[int, int]] = {}
    for row, column, text in ours.cells():
        # A merged cell's first place is where its text is drawn.
        places.setdefault(text, (row, column))
    words = [word for page in drawn.pages for word in page if word.text in places]
    if len(words) < 4:
        yield "the cells are in no table"
    for axis, name in enumerate(["row", "column"]):
        by_edge, by_place = defaultdict(dict), defaultdict(dict)
        edges = [word.left if axis else word.top for word in words]
        for word, edge in zip(words, edges):
            shared_edge = min(other for other in edges if abs(other - edge) < 4)
            place = places[word.text][axis]
            by_edge[shared_edge][place] = word.text
            by_place[place][shared_edge] = word.text
        for fault, groups in [("not in one", by_edge), ("wrongly in one", by_place)]:
            mixed = [
                ", ".join(group.values()) for group in groups.values() if len(group) > 1
            ]
            yield from listed(f"{fault} {name}", mixed)
