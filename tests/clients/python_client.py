"""Lists and calls a server's tools with the Python MCP client, and prints what it saw as JSON.

The one argument is JSON: `target` (a URL, or a command as a list), `mode`, `tool` and `arguments`.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main(job):
    target = job["target"]
    if isinstance(target, list):
        target = StdioServerParameters(command=target[0], args=target[1:])
    async with Client(target, mode=job["mode"]) as client:
        listed = await client.list_tools()
        result = await client.call_tool(job["tool"], job["arguments"])
        failure = await client.call_tool(job["tool"], {"bogus": 1})
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "result": result.structured_content,
            "blocks": [block.type for block in result.content],
            "failure": failure.content[0].text if failure.is_error else None,
        }
    print(json.dumps(seen))


asyncio.run(main(json.loads(sys.argv[1])))
