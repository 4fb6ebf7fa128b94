"""The client that the MCP conformance suite runs: `mini-a mcptest` or `mini-a proxy`, as each scenario needs it.

    conformance_client.py EXECUTABLE mcptest|proxy URL

It is also the browser, which only has to follow redirects: `conformance_client.py browse URL`.
"""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path


def connection(url, home):
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    auth = {
        "type": "oauth2",
        "clientId": context.get("client_id"),
        "clientSecret": context.get("client_secret"),
    }
    auth["grantType"] = (
        "client_credentials"
        if "client-credentials" in scenario
        else "authorization_code"
    )
    if "private_key_pem" in context:
        Path(home, "key.pem").write_text(context["private_key_pem"])
        auth |= {
            "privateKeyFile": f"{home}/key.pem",
            "algorithm": context["signing_algorithm"],
        }
    if "cimd" in scenario:
        # Only a name here: the suite expects it, and nothing fetches it.
        auth["clientMetadataUrl"] = (
            "https://conformance-test.local/client-metadata.json"
        )
    return {"url": url, "auth": auth} if context or "cimd" in scenario else {"url": url}


def main(executable, mode, url):
    with tempfile.TemporaryDirectory() as home:
        start = [
            executable,
            mode,
            f"mcp={json.dumps(connection(url, home))}",
            f"homedir={home}",
        ]
        environment = {**os.environ, "BROWSER": f"{sys.executable} {__file__} browse"}

        def run(*words):
            done = subprocess.run(
                [*start, *words],
                env=environment,
                stdout=subprocess.PIPE,
                text=True,
                check=False,
            )
            print(done.stdout)
            return json.loads(done.stdout)

        if mode == "mcptest":
            tools = run("list=true").get("tools", [])
        else:
            tools = run("--", "proxy-dispatch", "action=list")["connections"][0][
                "tools"
            ]
        for name in (tool["name"] for tool in tools[:1]):
            numbers = {"a": 2, "b": 3} if name == "add_numbers" else {}
            if mode == "mcptest":
                run(
                    "elicit=accept",
                    "--",
                    name,
                    *(f"{key}={value}" for key, value in numbers.items()),
                )
            else:
                run(
                    "--",
                    "proxy-dispatch",
                    "action=call",
                    f"tool={name}",
                    f"arguments={json.dumps(numbers)}",
                )


if sys.argv[1] == "browse":
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        sys.argv[2]
    ).close()
else:
    main(*sys.argv[1:])
