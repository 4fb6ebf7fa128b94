"""The official SDK against `mini-a agent`, over both bindings of 1.0 and over 0.3.

a2a_client.py URL TOKEN
"""

import asyncio
import json
import sys
import uuid

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as older
from a2a.utils import errors

STATE = types.TaskState


def sending(*steps):
    part = types.Part(text=json.dumps(steps))
    role, name = types.Role.ROLE_USER, str(uuid.uuid4())
    return types.SendMessageRequest(
        message=types.Message(message_id=name, role=role, parts=[part])
    )


async def refused(error, call):
    try:
        await call
    except error:
        return
    raise AssertionError(f"no {error.__name__}")


async def check(http, binding, older_card=None):
    async def connect(**settings):
        config = ClientConfig(
            httpx_client=http, supported_protocol_bindings=[binding], **settings
        )
        return await create_client(older_card or sys.argv[1], config)

    blocking, streaming = await connect(streaming=False), await connect(streaming=True)
    request = sending({"echo": {"message": "hi"}}, "It said hi.")
    (reply,) = [own async for own in blocking.send_message(request)]
    assert reply.task.status.state == STATE.TASK_STATE_COMPLETED
    assert reply.task.artifacts[0].parts[0].text == "It said hi."
    kept = await blocking.get_task(types.GetTaskRequest(id=reply.task.id))
    assert kept.artifacts == reply.task.artifacts
    if not older_card:
        wanted = types.ListTasksRequest(context_id=kept.context_id, page_size=5)
        listed = await blocking.list_tasks(wanted)
        assert [task.id for task in listed.tasks] == [kept.id]

    events = [own async for own in streaming.send_message(request)]
    assert events[0].HasField("task") and events[-2].artifact_update.last_chunk
    assert events[-2].artifact_update.artifact.parts[0].text == "It said hi."
    assert events[-1].status_update.status.state == STATE.TASK_STATE_COMPLETED

    polling = await connect(streaming=False, polling=True)
    (stuck,) = [own.task async for own in polling.send_message(sending(None))]
    async for event in streaming.subscribe(types.SubscribeToTaskRequest(id=stuck.id)):
        if event.HasField("task"):
            await polling.cancel_task(types.CancelTaskRequest(id=stuck.id))
    assert event.status_update.status.state == STATE.TASK_STATE_CANCELED

    missing = blocking.get_task(types.GetTaskRequest(id="none"))
    await refused(errors.TaskNotFoundError, missing)
    ended = blocking.cancel_task(types.CancelTaskRequest(id=kept.id))
    await refused(errors.TaskNotCancelableError, ended)


async def main():
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {sys.argv[2]}"}
    ) as http:
        for binding in ("JSONRPC", "HTTP+JSON"):
            await check(http, binding)
        # Read by the types of 0.3, the card has only the interface at the root.
        card = await http.get(f"{sys.argv[1]}/.well-known/agent-card.json")
        card = conversions.to_core_agent_card(
            older.AgentCard.model_validate(card.json())
        )
        assert [face.url for face in card.supported_interfaces] == [f"{sys.argv[1]}/"]
        assert (
            card.security_schemes["bearer"].http_auth_security_scheme.scheme == "Bearer"
        )
        await check(http, "JSONRPC", card)
    print("ok")


asyncio.run(main())
