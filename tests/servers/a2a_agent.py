"""An agent on the official SDK that shouts its input back. It prints its port.

a2a_agent.py BINDING VERSION
"""

import asyncio
import socket
import sys
import threading

import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message
from a2a.server import routes
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette


class Shouter(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        await asyncio.sleep(0.1)
        match context.get_user_input():
            case "fail":
                await task.failed(task.new_agent_message([types.Part(text="Hoarse.")]))
            case "ask":
                question = task.new_agent_message([types.Part(text="Shout what?")])
                await task.requires_input(question)
            case "files":
                link = types.Part(url="https://files.example/a.ogg", filename="a.ogg")
                lyrics = types.Part(
                    raw=b"LA LA", filename="a.txt", media_type="text/plain"
                )
                await task.add_artifact([link, lyrics])
                await task.complete()
            case text:
                await task.add_artifact([types.Part(text=text.upper())])
                await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
interface = types.AgentInterface(
    url=f"http://127.0.0.1:{port}/agent",
    protocol_binding=sys.argv[1],
    protocol_version=sys.argv[2],
)
card = types.AgentCard(
    name="Shouter",
    supported_interfaces=[interface],
    skills=[types.AgentSkill(id="shout", name="Shout")],
)
handler = DefaultRequestHandler(
    agent_executor=Shouter(), task_store=InMemoryTaskStore(), agent_card=card
)
if sys.argv[1] == "JSONRPC":
    own = routes.create_jsonrpc_routes(
        handler, "/agent", enable_v0_3_compat=sys.argv[2] == "0.3"
    )
else:
    own = routes.create_rest_routes(handler, path_prefix="/agent")
app = Starlette(routes=[*routes.create_agent_card_routes(card), *own])
server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
threading.Thread(target=server.run, args=([listener],), daemon=True).start()
print(port, flush=True)
sys.stdin.read()
