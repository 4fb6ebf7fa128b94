"""Checks the agent's requests, and the events with which the mocks answered, against each provider's library.

    provider_exchanges.py RECORDED.json

The file has a list of `{request, events}` under the name of each API. The name is printed once its list has passed.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import anthropic.types
import ollama
from anthropic.types.beta import message_create_params as beta_messages
from botocore.validate import validate_parameters
from google.genai import types as gemini
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from provider_apis import Bedrock, check_strictly
from pydantic import TypeAdapter

Json = dict[str, Any]
RESPONSE_EVENT = TypeAdapter(ResponseStreamEvent)
MESSAGE_EVENT = TypeAdapter(anthropic.types.RawMessageStreamEvent)


def check_responses(request: Json, events: list[Json]) -> None:
    check_strictly(ResponseCreateParamsStreaming, request)
    for event in events:
        RESPONSE_EVENT.validate_python(event)


def check_messages(request: Json, events: list[Json]) -> None:
    check_strictly(beta_messages.MessageCreateParamsStreaming, request)
    for event in events:
        MESSAGE_EVENT.validate_python(event)


def check_gemini(request: Json, events: list[Json]) -> None:
    kinds = {
        "contents": list[gemini.Content],
        "systemInstruction": gemini.Content,
        "tools": list[gemini.Tool],
        "toolConfig": gemini.ToolConfig,
        "generationConfig": gemini.GenerationConfig,
    }
    for key, value in request.items():
        TypeAdapter(kinds[key]).validate_json(json.dumps(value))
    for event in events:
        gemini.GenerateContentResponse.model_validate_json(json.dumps(event))


def check_converse(request: Json, events: list[Json]) -> None:
    validate_parameters({**request, "modelId": "m"}, Bedrock.operation.input_shape)
    for event in events:
        validate_parameters(event, Bedrock.operation.output_shape.members["stream"])


def check_ollama(request: Json, events: list[Json]) -> None:
    # The server's `api/types.go` has these two, and the Python library lacks them.
    known = {*ollama._types.ChatRequest.model_fields, "truncate", "shift"}
    assert set(request) <= known, set(request) - known
    assert set(request["options"]) <= set(ollama.Options.model_fields)
    for event in events:
        ollama.ChatResponse.model_validate(event)


CHECKS = {
    "responses": check_responses,
    "messages": check_messages,
    "gemini": check_gemini,
    "converse": check_converse,
    "ollama": check_ollama,
}

if __name__ == "__main__":
    for api, exchanges in json.loads(Path(sys.argv[1]).read_text()).items():
        assert exchanges, api
        for exchange in exchanges:
            CHECKS[api](exchange["request"], exchange["events"])
        print(api)
