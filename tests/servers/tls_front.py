"""Puts TLS in front of a port on loopback. It prints its own port, and ends with its input.

tls_front.py CERTIFICATE KEY PORT
"""

from __future__ import annotations

import asyncio
import ssl
import sys
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress


async def copy(source: StreamReader, target: StreamWriter) -> None:
    with closing(target), suppress(OSError):
        while part := await source.read(1 << 16):
            target.write(part)


async def main(certificate: str, key: str, port: str) -> None:
    async def relay(reader: StreamReader, writer: StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main(*sys.argv[1:]))
