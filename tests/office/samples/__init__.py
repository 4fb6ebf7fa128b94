"""Office files, built in code. Each is a function under `@sample` in a module of its format.

A sample holds only what LibreOffice draws as Word, Excel or PowerPoint does. Its words and
numbers differ from each other, so that none can stand in for one that is lost.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tokens import tokens

from .package import Package

Builder = Callable[[], Package]


@dataclass
class Sample:
    build: Builder

    # The only things drawn that our text may lack. Each is named as often as it is drawn.
    page_numbers: str = ""
    axis_ticks: str = ""
    unstored_results: str = ""

    # Words that are stored once and drawn many times, as in a header. Once is enough for these.
    repeated: str = ""
    # Words that the author hid. They must be left out, with a warning.
    hidden: str = ""
    # Other words that no reader sees, such as a field's code. They must be left out.
    absent: str = ""
    # Names that the warnings must have.
    warns: Sequence[str] = ()
    # Patterns for what a PDF's words cannot tell, such as a tick or the height of a bar.
    shows: Sequence[str] = ()
    # Each drawn line must start one of ours, which ties a label to its item.
    same_lines: bool = False
    # Cells of one word, set at their top left, must keep their rows and columns.
    same_grid: bool = False

    def exceptions(self) -> Counter[str]:
        return tokens(f"{self.page_numbers} {self.axis_ticks} {self.unstored_results}")


SAMPLES: list[Sample] = []


def sample(**expectations: Any) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        SAMPLES.append(Sample(build, **expectations))
        return build

    return register


def load() -> list[Sample]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return SAMPLES
