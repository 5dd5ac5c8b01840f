"""Carries TCP to ports on this machine's loopback. Suspended, it is a cut cable.

relay.py namespace PORT...             from the same ports of a new network namespace; prints a process that is in it
relay.py tls PORT CERT KEY [CLIENT_CA] from a TLS port, which it prints
"""

import asyncio
import contextlib
import functools
import socket
import ssl
import subprocess
import sys

LOOPBACK = "127.0.0.1"


async def pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    writer.close()


async def carry(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))
    writer.close()


async def serve(listeners: dict[int, socket.socket], context: ssl.SSLContext | None, line: int) -> None:
    servers = [
        await asyncio.start_server(functools.partial(carry, port), sock=listener, ssl=context)
        for port, listener in listeners.items()
    ]
    print(line, flush=True)
    await asyncio.gather(*(server.serve_forever() for server in servers))


def inside(ports: list[str]) -> None:
    """A socket stays in the namespace where it was made, so the process outside can accept on it."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listeners = [socket.create_server((LOOPBACK, int(port))) for port in ports]
    outside = socket.socket(fileno=0)
    socket.send_fds(outside, [b"."], [listener.fileno() for listener in listeners])
    outside.recv(1)


def namespace(ports: list[str]) -> None:
    ours, theirs = socket.socketpair()
    holder = subprocess.Popen(
        ["unshare", "--map-root-user", "--net", sys.executable, "-B", __file__, "inside", *ports], stdin=theirs
    )
    theirs.close()
    descriptors = socket.recv_fds(ours, 1, len(ports))[1]
    listeners = {int(port): socket.socket(fileno=fd) for port, fd in zip(ports, descriptors, strict=True)}
    asyncio.run(serve(listeners, None, holder.pid))


def tls(arguments: list[str]) -> None:
    port, certificate, key, *client_ca = arguments
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])
    for authority in client_ca:
        context.load_verify_locations(authority)
        context.verify_mode = ssl.CERT_REQUIRED
    listener = socket.create_server((LOOPBACK, 0))
    asyncio.run(serve({int(port): listener}, context, listener.getsockname()[1]))


if __name__ == "__main__":
    {"inside": inside, "namespace": namespace, "tls": tls}[sys.argv[1]](sys.argv[2:])
