"""Prints a line for each model: whether its provider's library has it as current, deprecated or unknown.

model_status.py PROVIDER=MODEL ...
"""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Collection
from typing import Any, get_args

import anthropic.types
from anthropic.resources.messages.messages import DEPRECATED_MODELS
from google.genai._gaos.types.interactions import model as gemini_model
from openai.types.shared import chat_model

Models = Collection[str]


def literals(union: Any) -> Models:
    """The names in a type such as `Union[Literal[...], str]`."""
    return get_args(get_args(union)[0])


def openai_models() -> tuple[Models, Models]:
    """The library lists deprecated models only in the text below their type."""
    _, notes = inspect.getsource(chat_model).split('"""Deprecated values:')
    return get_args(chat_model.ChatModel), re.findall(r'"([\w.-]+)"', notes)


def anthropic_models() -> tuple[Models, Models]:
    return literals(anthropic.types.Model), DEPRECATED_MODELS


def gemini_models() -> tuple[Models, Models]:
    """The library describes each model in a comment above its name."""
    described = re.findall(r'#(.*)\n\s*"(.+)",', inspect.getsource(gemini_model))
    ending = re.compile("deprecat|shut ?down|retire|discontinu", re.IGNORECASE)
    deprecated = [name for comment, name in described if ending.search(comment)]
    return literals(gemini_model.Model), deprecated


LIBRARIES = {
    "openai": openai_models,
    "anthropic": anthropic_models,
    "gemini": gemini_models,
}


def status(provider: str, model: str) -> str:
    known, deprecated = LIBRARIES[provider]()
    if model in deprecated:
        return "deprecated"
    return "current" if model in known else "unknown"


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(status(*argument.split("=")))
