"""Checks the agent's requests against the types in each provider's own library.

    provider_apis.py EXECUTABLE MOCK

For each provider a loopback endpoint streams a signed thought and two calls, and then an answer. Those replies are
checked against the same library, so that the test cannot agree with the agent on a wrong format.
"""

# ruff: noqa: RUF012 - the classes are tables, and nothing changes them

from __future__ import annotations

import base64
import json
import struct
import subprocess
import sys
import tempfile
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, get_args

import anthropic.types
import botocore.session
import jsonschema
import ollama._types
import openai.types.chat
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from botocore.validate import validate_parameters
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

Json = dict[str, Any]
SIGNATURE = base64.b64encode(b"signed thought").decode()
CALLS = [("echo", {"message": "hi"}), ("picture", {})]


def check_strictly(kind: Any, value: Json) -> None:
    """A library's types let unknown keys through, and its provider does not."""

    def close(schema: Any) -> None:
        if isinstance(schema, dict) and schema.get("type") == "object":
            schema["additionalProperties"] = "properties" not in schema
        inner = schema.values() if isinstance(schema, dict) else schema
        for member in list(inner) if isinstance(schema, dict | list) else []:
            close(member)

    schema = TypeAdapter(kind).json_schema()
    close(schema)
    jsonschema.validate(value, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({**value, "odd": 1})


def events(parts: list[Json]) -> tuple[str, bytes]:
    text = "".join(f"data: {json.dumps(part)}\n\n" for part in parts)
    return "text/event-stream", text.encode()


class OpenAi:
    name, path, more = "openai", "/v1/chat/completions", {}
    header = ("Authorization", "Bearer the-key")
    extra: Json = {}

    def reply(self, is_first: bool) -> tuple[str, bytes]:
        calls = [
            {
                "index": at,
                "id": f"call_{at}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for at, (name, arguments) in enumerate(CALLS)
        ]
        delta = {"tool_calls": calls, **self.extra} if is_first else {"content": "Done"}
        finish = "tool_calls" if is_first else "stop"
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1}
        chunk |= {"model": "m"}
        chunk["choices"] = [{"index": 0, "delta": delta, "finish_reason": finish}]
        openai.types.chat.ChatCompletionChunk.model_validate(chunk)
        return events([chunk])

    def check(self, body: Json) -> None:
        said = body["messages"][2]
        assert {key: said.pop(key) for key in self.extra} == self.extra
        check_strictly(CompletionCreateParamsStreaming, body)
        roles = [message["role"] for message in body["messages"]]
        # Some chat templates refuse the user straight after a tool.
        assert " ".join(roles) == "system user assistant tool tool assistant user"
        assert "no more tools" in body["messages"][-1]["content"][-1]["text"]


class OpenRouter(OpenAi):
    name = "openrouter"
    extra = {
        "reasoning_details": [
            {"type": "reasoning.text", "text": "Hm", "signature": SIGNATURE, "index": 0}
        ]
    }


class Anthropic:
    name, path = "anthropic", "/v1/messages"
    header = ("x-api-key", "the-key")
    more = {"params": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}

    def reply(self, is_first: bool) -> tuple[str, bytes]:
        blocks = [
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": "Done"}])
        ]
        if is_first:
            thought = [
                {"type": "thinking_delta", "thinking": "Hm"},
                {"type": "signature_delta", "signature": SIGNATURE},
            ]
            blocks = [
                ({"type": "thinking", "thinking": "", "signature": ""}, thought),
                ({"type": "redacted_thinking", "data": "hidden"}, []),
            ]
            for at, (name, arguments) in enumerate(CALLS):
                start = {"type": "tool_use", "id": f"t{at}", "name": name, "input": {}}
                piece = json.dumps(arguments)
                blocks.append(
                    (start, [{"type": "input_json_delta", "partial_json": piece}])
                )
        parts: list[Json] = []
        for index, (block, deltas) in enumerate(blocks):
            kind = "content_block_"
            parts += [{"type": kind + "start", "index": index, "content_block": block}]
            parts += [
                {"type": kind + "delta", "index": index, "delta": delta}
                for delta in deltas
            ]
            parts += [{"type": kind + "stop", "index": index}]
        end = {"stop_reason": "tool_use" if is_first else "end_turn"}
        parts += [
            {"type": "message_delta", "delta": end, "usage": {"output_tokens": 1}}
        ]
        for part in parts:
            TypeAdapter(anthropic.types.RawMessageStreamEvent).validate_python(part)
        return events([*parts, {"type": "message_stop"}])

    def check(self, body: Json) -> None:
        check_strictly(MessageCreateParamsStreaming, body)
        assert body["messages"][1]["content"][:2] == [
            {"type": "thinking", "thinking": "Hm", "signature": SIGNATURE},
            {"type": "redacted_thinking", "data": "hidden"},
        ]
        assert 0 < json.dumps(body).count('"cache_control"') <= 4
        known = get_args(get_args(anthropic.types.Model)[0])
        assert body["model"] in known, known


class Gemini:
    name, more = "gemini", {"model": "m"}
    path = "/v1beta/models/m:streamGenerateContent?alt=sse"
    header = ("x-goog-api-key", "the-key")

    def calls(self) -> list[Json]:
        parts = [{"functionCall": {"name": n, "args": a}} for n, a in CALLS]
        return [{**parts[0], "thoughtSignature": SIGNATURE}, parts[1]]

    def reply(self, is_first: bool) -> tuple[str, bytes]:
        parts = self.calls() if is_first else [{"text": "Done"}]
        content = {"role": "model", "parts": parts}
        chunk = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        gemini.GenerateContentResponse.model_validate_json(json.dumps(chunk))
        return events([chunk])

    def check(self, body: Json) -> None:
        kinds = {
            "contents": list[gemini.Content],
            "systemInstruction": gemini.Content,
            "tools": list[gemini.Tool],
            "toolConfig": gemini.ToolConfig,
            "generationConfig": gemini.GenerationConfig,
        }
        for key, value in body.items():
            TypeAdapter(kinds[key]).validate_json(json.dumps(value))
        assert body["contents"][1] == {"role": "model", "parts": self.calls()}


class Ollama:
    name, path, more = "ollama", "/api/chat", {"model": "m"}
    header = OpenAi.header

    def reply(self, is_first: bool) -> tuple[str, bytes]:
        calls = [{"function": {"name": n, "arguments": a}} for n, a in CALLS]
        said = (
            {"thinking": "Hm", "tool_calls": calls} if is_first else {"content": "Done"}
        )
        chunk = {"message": {"role": "assistant", **said}, "done": True}
        ollama.ChatResponse.model_validate(chunk)
        return "application/x-ndjson", json.dumps(chunk).encode() + b"\n"

    def check(self, body: Json) -> None:
        # The server's `api/types.go` has these two, and the Python library lacks them.
        assert (body.pop("truncate"), body.pop("shift")) == (False, False)
        assert set(body) <= set(ollama._types.ChatRequest.model_fields)
        assert set(body["options"]) <= set(ollama.Options.model_fields)
        for message in body["messages"]:
            assert set(message) <= set(ollama.Message.model_fields)
            images = [ollama.Image(value=data) for data in message.get("images", [])]
            ollama.Message.model_validate({**message, "images": images})
        for tool in body["tools"]:
            ollama.Tool.model_validate(tool)
        assert body["messages"][2]["thinking"] == "Hm"


class Bedrock:
    name, header = "bedrock", ("Content-Type", "application/json")
    path = "/model/us.anthropic.claude-sonnet-x-v1%3A0/converse-stream"
    more = {
        "key": None,
        "options": {
            "model": "us.anthropic.claude-sonnet-x-v1:0",
            "region": "eu-west-1",
            "accessKey": "access",
            "secret": "the-secret",
        },
    }
    service = botocore.session.Session().get_service_model("bedrock-runtime")
    operation = service.operation_model("ConverseStream")

    def framed(self, kind: str, payload: Json) -> bytes:
        shape = self.operation.output_shape.members["stream"].members[kind]
        validate_parameters(payload, shape)
        headers = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
            for name, value in [
                (b":message-type", b"event"),
                (b":event-type", kind.encode()),
            ]
        )
        body = json.dumps(payload).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + body
        frame += struct.pack(">I", zlib.crc32(frame))
        buffer = EventStreamBuffer()
        buffer.add_data(frame)
        assert next(buffer).payload == body
        return frame

    def reply(self, is_first: bool) -> tuple[str, bytes]:
        def delta(index: int, **piece: Any) -> tuple[str, Json]:
            return "contentBlockDelta", {"contentBlockIndex": index, "delta": piece}

        parts = [delta(0, text="Done")]
        if is_first:
            parts = [
                delta(0, reasoningContent={"text": "Hm"}),
                delta(0, reasoningContent={"signature": SIGNATURE}),
            ]
            for index, (name, arguments) in enumerate(CALLS, 1):
                start = {"toolUse": {"toolUseId": f"t{index}", "name": name}}
                parts += [
                    ("contentBlockStart", {"contentBlockIndex": index, "start": start}),
                    delta(index, toolUse={"input": json.dumps(arguments)}),
                ]
        parts += [
            ("messageStop", {"stopReason": "tool_use" if is_first else "end_turn"})
        ]
        frames = b"".join(self.framed(*part) for part in parts)
        return "application/vnd.amazon.eventstream", frames

    def check(self, body: Json) -> None:
        validate_parameters({**body, "modelId": "m"}, self.operation.input_shape)
        thought = {"reasoningText": {"text": "Hm", "signature": SIGNATURE}}
        assert body["messages"][1]["content"][0] == {"reasoningContent": thought}


def check_signature(url: str, headers: Any, body: bytes) -> None:
    given = headers["Authorization"]
    signed = given.split("SignedHeaders=")[1].split(",")[0].split(";")
    request = AWSRequest("POST", url, {name: headers[name] for name in signed}, body)
    request.context["timestamp"] = headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials("access", "the-secret"), "bedrock", "eu-west-1")
    text = auth.string_to_sign(request, auth.canonical_request(request))
    assert given.endswith(auth.signature(text, request))


def exercise(provider: Any, executable: str, mock: str) -> None:
    sent = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/api/show":
                self.send_response_only(404)
                self.end_headers()
                return
            sent.append((self.path, self.headers, body))
            kind, reply = provider.reply(len(sent) == 1)
            self.send_response_only(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        model = {"type": provider.name, "url": url, "key": "the-key", "retries": 0}
        words = [f"model={json.dumps(model | provider.more)}", f"mcp=[{mock}, time]"]
        # One step, so that the second request is also the one that forbids calls.
        words += ["usetools=true", "maxtokens=2000", "useutils=true"]
        words += [] if provider.name == "ollama" else ["maxtotalsteps=1"]
        with tempfile.TemporaryDirectory() as home:
            Path(home, "own.gif").write_bytes(b"GIF89a")
            ran = subprocess.run(
                [executable, *words],
                input="Try @own.gif",
                env={"HOME": home, "AWS_EC2_METADATA_DISABLED": "true"},
                capture_output=True,
                check=False,
                cwd=home,
                text=True,
            )
        server.shutdown()
    assert ran.stdout == "Done\n", ran.stderr
    path, headers, body = sent[1]
    assert (path, headers[provider.header[0]]) == (provider.path, provider.header[1])
    # A tool's image, and the user's.
    assert b"R0lGODdh" in body and b"R0lGODlh" in body
    request = json.loads(body)
    provider.check(request)
    if provider.name == "bedrock":
        check_signature(url + path, headers, body)
    print(provider.name)


if __name__ == "__main__":
    for kind in (OpenAi, OpenRouter, Anthropic, Gemini, Ollama, Bedrock):
        exercise(kind(), *sys.argv[1:])
