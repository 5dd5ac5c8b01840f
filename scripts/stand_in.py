"""A throwaway home and project for qed, with a scripted model on loopback."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

Json = dict[str, Any]
# An id, a tool's name and the arguments as JSON.
Call = tuple[str, str, str]


def completions(text: str, call: Call | None) -> Iterator[Json]:
    yield {"id": "r", "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]}
    if call:
        calls = [{"index": 0, "id": call[0], "type": "function", "function": {"name": call[1], "arguments": call[2]}}]
        yield {"choices": [{"index": 0, "delta": {"tool_calls": calls}}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}
    yield {"choices": [], "usage": {"prompt_tokens": 1800, "completion_tokens": 60}}


def responses(text: str, call: Call | None) -> Iterator[Json]:
    items: list[Json] = [{"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": text}]}]
    if call:
        items.append({"type": "function_call", "call_id": call[0], "name": call[1], "arguments": call[2]})
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        if index == 0:
            yield {"type": "response.output_text.delta", "output_index": index, "delta": text}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": 9, "output_tokens": 9}
    yield {"type": "response.completed", "response": {"id": "r", "status": "completed", "usage": usage}}


def messages(text: str, call: Call | None) -> Iterator[Json]:
    blocks: list[tuple[Json, Json]] = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if call:
        use = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": call[2]}))
    yield {"type": "message_start", "message": {"id": "r", "usage": {"input_tokens": 9}}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}}
    yield {"type": "message_stop"}


WIRES = {"openai-completions": completions, "openai-responses": responses, "anthropic-messages": messages}
# What the model says next, and may then call.
replies: list[tuple[str, Call | None]] = []


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        events = WIRES[self.path.split("/")[1]](*replies.pop(0))
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
        self.send_response_only(200, "Scripted")
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))


def call(name: str, arguments: Json) -> Call:
    return f"call_{os.urandom(8).hex()}", name, json.dumps(arguments)


@contextmanager
def project(files: dict[str, str]) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields a repository with these files, and the environment to run in. Each format is a provider, as is `demo`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server, TemporaryDirectory() as home:
        Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        model = {"id": "scripted", "contextWindow": 200_000, "reasoning": True, "cost": {"input": 3, "output": 15}}
        providers = {
            name: {"api": api, "baseUrl": f"{origin}/{api}", "apiKey": "unused", "models": [model]}
            for name, api in {"demo": "openai-completions", **{api: api for api in WIRES}}.items()
        }
        for name, text in {
            ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
            ".pi/agent/models.json": json.dumps({"providers": providers}),
            ".pi/agent/settings.json": json.dumps({"defaultProvider": "demo", "defaultModel": "scripted"}),
            **{f"project/{name}": text for name, text in files.items()},
        }.items():
            path = Path(home, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        env = {"HOME": home, "PATH": os.environ["PATH"], "SHELL": "/bin/bash", "TERM": "xterm-256color"}
        env |= {"LANG": "C.UTF-8", "PI_OFFLINE": "1", "QED_LOCAL_SERVERS": ""}
        start = "git init -q -b main && git add . && git commit -qm Start"
        subprocess.run(start, shell=True, cwd=Path(home, "project"), env=env, check=True)
        yield Path(home, "project"), env
