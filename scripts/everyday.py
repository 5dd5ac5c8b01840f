"""Everyday runs of qed, against the scripted model."""

import os
import pty
import subprocess
import termios
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

import stand_in

Work = list[tuple[str, stand_in.Json]]

ANSWER = "# Done\n\nThe **file** is `notes.txt`:\n\n- one\n- [two](b)\n\n```rust\nlet x = f(1)?;\n```\n"
# Each kind of work leaves a file named `done`.
COMMANDS: Work = [
    ("bash", {"command": "echo $((1 + 2))"}),
    ("bash", {"command": "seq 1 900000 && touch done; sleep 0.3"}),
    ("bash", {"command": "git status --short | head -3 >status.txt; ls missing"}),
]
FILES: Work = [
    ("write", {"path": "notes.txt", "content": "one\ntwo\n"}),
    ("read", {"path": "notes.txt"}),
    ("edit", {"path": "notes.txt", "edits": [{"oldText": "two", "newText": "three"}]}),
    ("bash", {"command": "grep three notes.txt && touch done"}),
]
PROJECT = {"AGENTS.md": "Keep the notes short.\n", ".gitignore": ".env\n", ".env": "API_TOKEN=a1b2c3d4e5f6a7b8c9d0\n"}


def attend(terminal: int, script: list[tuple[bytes, bytes]]) -> None:
    """Reads all that is drawn, and types the keys of each step once its text has been."""
    drawn = b""
    with suppress(OSError):
        while more := os.read(terminal, 1 << 16):
            drawn += more
            if script and script[0][0] in drawn:
                drawn = b""
                os.write(terminal, script.pop(0)[1])


def play(work: Work, qed: Callable[..., None]) -> None:
    """Calls `qed(arguments, **options)` for each run, with the options of `Popen`."""
    with stand_in.project(PROJECT) as (project, env):

        def run(arguments: list[str], stream: int = subprocess.DEVNULL) -> None:
            stand_in.replies[:] = [*((ANSWER, stand_in.call(*step)) for step in work), (ANSWER, None)]
            qed(arguments, cwd=project, env=env, stdin=stream, stdout=stream, stderr=stream, start_new_session=True)
            if stand_in.replies or not (project / "done").exists():
                raise RuntimeError(f"qed {' '.join(arguments)} did not do the work")
            (project / "done").unlink()
            (project / "notes.txt").unlink(missing_ok=True)

        def run_on_terminal(arguments: list[str], script: list[tuple[bytes, bytes]]) -> None:
            ours, theirs = pty.openpty()
            termios.tcsetwinsize(theirs, (24, 80))
            Thread(target=attend, args=(ours, script), daemon=True).start()
            run(arguments, theirs)

        for api in stand_in.WIRES:
            run(["--model", f"{api}/scripted", "-p", "Take notes"])
            run(["--continue", "-p", "Again"])
        run(["--mode", "json", "Take notes"])
        if work is not COMMANDS:
            colors = b"\x1b]11;rgb:11/11/11\x07\x1b[?62c"
            run_on_terminal(["ask", "Take notes"], [])
            run_on_terminal(["--continue"], [(b"scripted", colors + b"Again\r"), (b" turns", b"\x04")])
