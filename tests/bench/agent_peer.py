"""The benchmark's goal on OpenAI's Agents SDK.

agent_peer.py MODEL_URL GOALS SERVER_COMMANDS_AS_JSON
"""

from __future__ import annotations

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServer, MCPServerStdio
from openai import AsyncOpenAI


async def main(url: str, goals: str, commands: str) -> None:
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=url, api_key="none")
    async with AsyncExitStack() as stack:
        servers: list[MCPServer] = [
            await stack.enter_async_context(
                MCPServerStdio(
                    {"command": program, "args": words},
                    cache_tools_list=True,
                    client_session_timeout_seconds=60,
                )
            )
            for program, *words in json.loads(commands)
        ]
        model = OpenAIChatCompletionsModel("instant", client)
        agent = Agent(name="peer", model=model, mcp_servers=servers)
        await asyncio.gather(
            *(Runner.run(agent, "Go", max_turns=10_000) for _ in range(int(goals)))
        )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
