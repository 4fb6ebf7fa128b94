"""Stands in for Qdrant's REST API. Qdrant's published models check each request and
shape each reply, and its client's local mode does the work. It prints its port.

GET /points counts each collection's points, and PUT /down and /up switch it off and on.
"""

from __future__ import annotations

import json
import sys
import threading
import uuid
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from pydantic import ValidationError
from qdrant_client import QdrantClient
from qdrant_client.http import models

warnings.simplefilter("ignore")
KEY = sys.argv[1]
client = QdrantClient(":memory:")
turn = threading.Lock()
state = {"is_down": False}


def checked(ids):
    """The models take any text for an id, and the server only a UUID."""
    return [own if isinstance(own, int) else str(uuid.UUID(own)) for own in ids]


def answer(method, name, route, body):
    match method, route:
        case "PUT", "":
            ask = models.CreateCollection.model_validate(body)
            return client.create_collection(name, ask.vectors)
        case "PUT", "index":
            models.CreateFieldIndex.model_validate(body)
            return models.UpdateResult(status=models.UpdateStatus.COMPLETED)
        case "PUT", "points":
            points = models.PointsList.model_validate(body).points
            checked(point.id for point in points)
            return client.upsert(name, points)
        case "POST", "points":
            ask = models.PointRequest.model_validate(body)
            vectors = bool(ask.with_vector)
            return client.retrieve(name, checked(ask.ids), with_vectors=vectors)
        case "POST", "points/scroll":
            ask = models.ScrollRequest.model_validate(body)
            # Short pages, so that a test needs few points to turn one.
            points, offset = client.scroll(name, ask.filter, 7, offset=ask.offset)
            return models.ScrollResult(points=points, next_page_offset=offset)
        case "POST", "points/query":
            ask = models.QueryRequest.model_validate(body)
            return client.query_points(
                name, ask.query, query_filter=ask.filter, limit=ask.limit
            )
        case "POST", "points/delete":
            ask = models.PointIdsList.model_validate(body)
            return client.delete(name, checked(ask.points))
    raise ValueError(f"no route {method} {route}")


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, value):
        text = json.dumps(value, default=lambda own: own.model_dump(mode="json"))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def outcome(self, body):
        path = urlsplit(self.path).path
        if path in ("/down", "/up"):
            state["is_down"] = path == "/down"
            return 200, True
        if path == "/points":
            names = [own.name for own in client.get_collections().collections]
            return 200, {name: client.count(name).count for name in names}
        if state["is_down"]:
            return 503, {"status": {"error": "down"}}
        if self.headers["api-key"] != KEY:
            return 403, {"status": {"error": "Invalid api-key"}}
        if path == "/collections":
            return 200, {"result": client.get_collections()}
        name, _, route = path.removeprefix("/collections/").partition("/")
        if client.collection_exists(name) == (route == ""):
            return 404 if route else 409, {"status": {"error": "collection"}}
        try:
            result = answer(self.command, name, route, json.loads(body))
        except (ValidationError, ValueError) as error:
            return 400, {"status": {"error": str(error)}}
        return 200, {"result": result, "status": "ok", "time": 0}

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        with turn:
            self.reply(*self.outcome(body))

    do_PUT = do_POST = do_GET

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
