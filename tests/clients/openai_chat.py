"""The official client against `mini-a agent`, whose model follows the script in its goal.

openai_chat.py URL TOKEN
"""

import json
import sys

import openai

client = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key=sys.argv[2])


def goal(*steps):
    return [{"role": "user", "content": json.dumps(steps)}]


assert [model.id for model in client.models.list()] == ["helper"]
assert client.models.retrieve("helper").owned_by == "openai"

messages = goal({"echo": {"message": "from the tool"}})
stream = client.chat.completions.create(model="helper", messages=messages, stream=True)
pieces = [chunk.choices[0].delta.content or "" for chunk in stream]
assert "from the tool" in "".join(pieces) and sum(map(bool, pieces)) > 1, pieces
whole = client.chat.completions.create(model="helper", messages=messages)
assert whole.choices[0].message.content == "".join(pieces)

messages = goal({"fail": {}}, "It went on.")
stream = client.chat.completions.create(model="helper", messages=messages, stream=True)
assert "".join(c.choices[0].delta.content or "" for c in stream) == "It went on."

messages = goal({"open_tab": {"n": 1}})
tools = [{"type": "function", "function": {"name": "open_tab"}}]
with client.chat.completions.stream(
    model="helper", messages=messages, tools=tools
) as run:
    message = run.get_final_completion().choices[0].message
(call,) = message.tool_calls
assert json.loads(call.function.arguments) == {"n": 1}
messages += [message, {"role": "tool", "tool_call_id": call.id, "content": "opened"}]
last = client.chat.completions.create(model="helper", messages=messages, tools=tools)
assert last.choices[0].message.content == "Got opened"

try:
    client.with_options(api_key="wrong").models.list()
except openai.AuthenticationError:
    print("ok")
