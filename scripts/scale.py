#!/usr/bin/env python3
"""Times commands and tools through each interface, on a large input and on a tenth of it.

Each figure is one run, in milliseconds. Those under --floor at both sizes are only counted.
"""

import argparse
import json
import os
import pty
import select
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import stand_in
from scale_inputs import INPUTS, SESSION_ID, Environment, write_session
from stand_in import Json

# What is timed, and the work.
Steps = Iterator[tuple[str, Callable[[], object]]]

COMMANDS = """/help, /about, /session, /history 3, /search module 7, /name Scale, /tree --show, /model --known,
    /config, /usage session, /usage month, /usage all, /context, /task, /mission, /fleet, /diff --stat, /undo, /redo,
    /approvals, /toolhealth, /mcp, /export ../page.html, /reload"""
SUBCOMMANDS = """/sessions, /sessions --all, jobs, auth list, --list-models, list, agents list, skills validate,
    mission list, worker list, worker queue, fleet list, routing status, doctor, eval runs, verify --check true,
    search lexical retry header, search symbol parse_retry, index status, -c /clone"""
RPC_COMMANDS = "get_state, get_session_stats, get_messages, get_fork_messages, get_commands"
TOOLS: list[tuple[str, Json]] = [
    ("write", {"path": "notes.txt", "content": "one\n"}),
    ("read", {"path": "notes.txt"}),
    ("edit", {"path": "notes.txt", "edits": [{"oldText": "one", "newText": "two"}]}),
    ("bash", {"command": "rm notes.txt"}),
    ("grep", {"pattern": "nowhere_[0-9]+"}),
    ("find", {"pattern": "*.nowhere"}),
    ("ls", {}),
    ("workspace_search", {"query": "retry header"}),
]
SETTINGS = {"defaultTools": [name for name, _ in TOOLS], "index": {"embeddings": False}}


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def conversation(say: Callable[[str], object]) -> Steps:
    for name, arguments in TOOLS:
        stand_in.replies[:] = [("", stand_in.call(name, arguments)), ("Done.", None)]
        yield f"tool {name}", partial(say, f"Use {name}")
        if stand_in.replies:
            raise RuntimeError(f"{name} was not called")
    for command in listed(COMMANDS):
        yield command, partial(say, command)


def shell(project: Path, env: Environment) -> Steps:
    def run(*words: str) -> None:
        ran = subprocess.run(["qed", *words], cwd=project, env=env, input="", text=True, capture_output=True)
        if ran.returncode and not (words[0] == "doctor" and ran.returncode == 1):
            raise RuntimeError(f"qed {' '.join(words)}: {ran.stderr}")

    yield from conversation(lambda line: run("-c", *line.split()))
    stand_in.replies[:] = [("", stand_in.call(*TOOLS[0])), ("Done.", None)]
    yield "--check", partial(run, "-c", "--check", "test -e notes.txt", "--max-cost", "5", "Take notes")
    for words in listed(SUBCOMMANDS):
        yield words, partial(run, *words.split())


class Client:
    def __init__(self, project: Path, env: Environment, *words: str) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(words, cwd=project, env=env, stdin=pipe, stdout=pipe)

    def ask(self, message: Json, is_end: Callable[[Json], bool] = lambda reply: reply.get("id") == "it") -> None:
        self.say(json.dumps({"id": "it"} | message), is_end)

    def say(self, line: str, is_end: Callable[[Json], bool] = lambda _: True) -> None:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()
        reply = next(reply for reply in map(json.loads, self.process.stdout) if is_end(reply) or reply.get("error"))
        if reply.get("error"):
            raise RuntimeError(f"{line}: {reply}")


def rpc(project: Path, env: Environment) -> Steps:
    client = Client(project, env, "qed", "--session", SESSION_ID, "--mode", "rpc")

    def say(line: str) -> None:
        end = "response" if line.startswith("/") else "agent_settled"
        client.ask({"type": "prompt", "message": line}, lambda reply: reply["type"] == end)

    for command in listed(RPC_COMMANDS):
        yield command, partial(client.ask, {"type": command})
    yield from conversation(say)
    client.process.communicate()


def acp(project: Path, env: Environment) -> Steps:
    client, session = Client(project, env, "qed", "--mode", "acp"), {"sessionId": SESSION_ID}

    def call(method: str, params: Json) -> None:
        client.ask({"jsonrpc": "2.0", "method": method, "params": params})

    yield "initialize", partial(call, "initialize", {"protocolVersion": 1})
    yield "session/list", partial(call, "session/list", {"cwd": str(project)})
    yield "session/load", partial(call, "session/load", session | {"cwd": str(project), "mcpServers": []})
    yield from conversation(lambda line: call("session/prompt", session | {"prompt": [{"type": "text", "text": line}]}))
    client.process.communicate()


def sdk(project: Path, env: Environment) -> Steps:
    client = Client(project, env, "lines", SESSION_ID)
    yield "open", partial(client.say, "/about")
    yield from conversation(client.say)
    client.process.communicate()


def screen(project: Path, env: Environment) -> Steps:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    words = ["qed", "--session", SESSION_ID]
    process = subprocess.Popen(words, cwd=project, env=env, preexec_fn=partial(os.login_tty, theirs))

    def press(keys: str, expected: str) -> None:
        os.write(ours, keys.encode())
        drawn = b""
        while expected.encode() not in drawn:
            if not select.select([ours], [], [], 60)[0]:
                raise RuntimeError(f"{keys!r} never drew {expected!r}: {drawn[-2000:]!r}")
            drawn = drawn[-2000:] + os.read(ours, 1 << 16)

    escape = "\x1b[27u"
    yield "open", partial(press, "", "scripted")
    stand_in.replies[:] = [("", stand_in.call(*TOOLS[0])), ("Jotted.", None)]
    yield "prompt", partial(press, "Take notes\r", "Jotted.")
    yield "@ completion", partial(press, "@notes", ".txt")
    yield "/session", partial(press, "\x15/session\r", ".jsonl")
    yield "/tree", partial(press, "/tree\r", "Use ls")
    yield "/resume", partial(press, f"{escape}/resume\r", "Scale")
    process.terminate()
    process.wait()


def measure(name: str, size: int, qed: Path) -> dict[str, float]:
    times = {}
    with stand_in.project({"README.md": "Notes.\n"}) as (project, env):
        env["PATH"] = f"{qed.parent}:{qed.parent}/examples:{env['PATH']}"
        settings = project.parent / ".pi/agent/settings.json"
        settings.write_text(json.dumps(json.loads(settings.read_text()) | SETTINGS))
        INPUTS[name][0](project, env, size)
        if name != "session-mb":
            write_session(project, 0, 3)
        os.sync()
        for interface in shell, rpc, acp, sdk, screen:
            for what, work in interface(project, env):
                started = time.perf_counter()
                work()
                times[f"{interface.__name__} | `{what}`"] = (time.perf_counter() - started) * 1000
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qed", type=Path, help="with the example `lines` built beside it")
    parser.add_argument("inputs", nargs="*", default=list(INPUTS), help=", ".join(INPUTS))
    parser.add_argument("--floor", type=float, default=100)
    parser.add_argument("--shrink", type=int, default=1, help="divides every size")
    options = parser.parse_intermixed_args()
    print("| Input | Through | What | A tenth | Whole |\n|---|---|---|--:|--:|")
    for name in options.inputs:
        size = INPUTS[name][1] // options.shrink
        small, large = (measure(name, part, options.qed.absolute()) for part in (size // 10, size))
        slow = [what for what in large if max(small[what], large[what]) >= options.floor]
        for what in sorted(slow, key=lambda what: -large[what]):
            print(f"| {size:,} {name} | {what} | {small[what]:.0f} | {large[what]:.0f} |")
        print(f"| {size:,} {name} | | {len(large) - len(slow)} others | | under {options.floor:.0f} |", flush=True)


if __name__ == "__main__":
    main()
