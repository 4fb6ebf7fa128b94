"""Puts servers to the Python MCP client, and prints for each why the client fails, or null.

The one argument is a JSON file that lists jobs: `target` (a URL, or a command as a list),
`stateless`, and `method`, the last request that is made.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

TIMEOUT_SECONDS = 8


async def ask(client, method):
    match method:
        case "resources/list":
            await client.list_resources()
        case "resources/templates/list":
            await client.list_resource_templates()
        case "resources/read":
            await client.read_resource("note://a")
        case "prompts/list":
            await client.list_prompts()
        case "prompts/get":
            await client.get_prompt("greet")
        case _:
            listed = await client.list_tools()
            if method == "tools/call":
                await client.call_tool("probe", {})
            return len(listed.tools)
    return None


async def verdict(job, slots):
    target = job["target"]
    if isinstance(target, list):
        target = StdioServerParameters(command=target[0], args=target[1:])
    mode = "auto" if job["stateless"] else "legacy"
    try:
        async with (
            slots,
            Client(target, mode=mode, read_timeout_seconds=TIMEOUT_SECONDS) as client,
        ):
            tools = await ask(client, job["method"])
    except Exception as error:  # noqa: BLE001 - any failure is the verdict
        return repr(error)[:300]
    return "It lists no tool." if tools == 0 else None


async def main(jobs):
    slots = asyncio.Semaphore(6)
    print(json.dumps(await asyncio.gather(*(verdict(job, slots) for job in jobs))))


logging.disable()
asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())))
