"""Carries TCP to ports on this machine's loopback. The first port's clients need TLS and a certificate.

relay.py loopback CERT KEY CLIENT_CA PORT    from a port of its own, which it prints
relay.py cable CERT KEY CLIENT_CA PORT...    from the same ports of NEAR; prints the process that has that address

The cable is a veth pair, from the link `near` of that process to its network namespace `host`. Both ends are in
namespaces of their own, which need no root and go when the relay does.
"""

import asyncio
import contextlib
import functools
import socket
import ssl
import subprocess
import sys

LOOPBACK = "127.0.0.1"
NEAR = "192.0.2.1"
WIRING = f"""
mount -t tmpfs none /run
ip netns add host
ip link add near type veth peer name far netns host
ip address add {NEAR}/30 dev near
ip link set near up
ip -n host address add 192.0.2.2/30 dev far
ip -n host link set far up
ip -n host link set lo up
"""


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


async def serve(listeners: dict[int, socket.socket], context: ssl.SSLContext, line: int) -> None:
    servers = [
        await asyncio.start_server(functools.partial(carry, port), sock=listener, ssl=None if at else context)
        for at, (port, listener) in enumerate(listeners.items())
    ]
    print(line, flush=True)
    await asyncio.gather(*(server.serve_forever() for server in servers))


def inside(*ports: str) -> None:
    """A socket stays in the namespace where it was made, so the process outside can accept on it."""
    subprocess.run(["sh", "-ec", WIRING], check=True)
    listeners = [socket.create_server((NEAR, int(port))) for port in ports]
    outside = socket.socket(fileno=0)
    socket.send_fds(outside, [b"."], [listener.fileno() for listener in listeners])
    outside.recv(1)


def cable(certificate: str, key: str, authority: str, *ports: str) -> None:
    ours, theirs = socket.socketpair()
    command = ["unshare", "--map-root-user", "--net", "--mount", sys.executable, "-B", __file__, "inside", *ports]
    holder = subprocess.Popen(command, stdin=theirs.fileno())
    theirs.close()
    descriptors = socket.recv_fds(ours, 1, len(ports))[1]
    listeners = {int(port): socket.socket(fileno=fd) for port, fd in zip(ports, descriptors, strict=True)}
    asyncio.run(serve(listeners, tls(certificate, key, authority), holder.pid))


def loopback(certificate: str, key: str, authority: str, port: str) -> None:
    listener = socket.create_server((LOOPBACK, 0))
    asyncio.run(serve({int(port): listener}, tls(certificate, key, authority), listener.getsockname()[1]))


def tls(certificate: str, key: str, authority: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])
    context.load_verify_locations(authority)
    context.verify_mode = ssl.CERT_REQUIRED
    return context


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
