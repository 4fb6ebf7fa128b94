"""A server on the Python MCP SDK. With a port as its argument it serves HTTP, and otherwise STDIO."""

import sys

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("python-sample")


class Point(BaseModel):
    x: int
    y: int = 0


@server.tool()
async def shift(point: Point, context: Context, by: int | None = None) -> Point:
    """Moves a point to the right."""
    await context.report_progress(1, 1)
    return Point(x=point.x + (by or 1), y=point.y)


@server.resource("notes://{topic}")
def note(topic: str) -> str:
    return f"A note on {topic}."


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
