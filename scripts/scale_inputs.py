"""Large inputs for `scale.py`. Each fills a throwaway home and project, to the size that it is given."""

import json
import random
import subprocess
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stand_in import Json

Environment = dict[str, str]
SESSION_ID = "00000000-0000-7000-8000-000000000000"
WORDS = ["parse", "retry", "buffer", "token", "merge", "header", "queue", "index", "path", "error", "limit", "cache"]
COST = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0}
USAGE = {"input": 900, "output": 40, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 940, "cost": COST}
draw = random.Random(1)


def code(lines: int) -> str:
    return "".join("fn {}_{}({}: u8) {{ {}() }}\n".format(*draw.choices(WORDS, k=4)) for _ in range(lines))


def exchanges(count: int) -> Iterator[Json]:
    """Each takes about 10 KB, and a compaction follows every 25th."""
    sources = [code(250) for _ in range(min(count, 64))]
    said = {"role": "assistant", "api": "openai-completions", "provider": "demo", "model": "scripted", "usage": USAGE}
    for number in range(count):
        call = {"type": "toolCall", "id": f"c{number}", "name": "read", "arguments": {"path": f"m{number}.rs"}}
        result = {"role": "toolResult", "toolCallId": f"c{number}", "toolName": "read", "isError": False}
        messages: list[Json] = [
            {"role": "user", "content": [{"type": "text", "text": f"Review module {number}."}]},
            said | {"content": [call], "stopReason": "toolUse"},
            result | {"content": [{"type": "text", "text": draw.choice(sources)}]},
            said | {"content": [{"type": "text", "text": "It is **sound**."}], "stopReason": "stop"},
        ]
        yield from ({"type": "message", "message": message | {"timestamp": 1}} for message in messages)
        if number % 25 == 12:
            yield {"type": "compaction", "summary": "Reviewed.", "firstKeptEntryId": None, "tokensBefore": 1}


def write_session(project: Path, number: int, count: int) -> None:
    folder = project.parent / ".pi/agent/sessions" / f"--{str(project)[1:].replace('/', '-')}--"
    folder.mkdir(parents=True, exist_ok=True)
    name, stamp = f"{number:08x}{SESSION_ID[8:]}", {"timestamp": "2026-06-01T12:00:00.000Z"}
    with (folder / f"2026-06-01T12-00-00-000Z_{name}.jsonl").open("w") as file:
        compact = json.JSONEncoder(separators=(",", ":")).encode
        print(compact({"type": "session", "version": 3, "id": name, **stamp, "cwd": str(project)}), file=file)
        for at, entry in enumerate(exchanges(count)):
            place = {"type": None, "id": f"{at:08x}", "parentId": f"{at - 1:08x}" if at else None, **stamp}
            kept = {"firstKeptEntryId": f"{at - 4:08x}"} if "summary" in entry else {}
            print(compact(place | entry | kept), file=file)


def sessions(project: Path, _: Environment, count: int) -> None:
    for number in range(count):
        write_session(project, number, 3)


def session_mb(project: Path, _: Environment, megabytes: int) -> None:
    write_session(project, 0, megabytes * 100)


def files(project: Path, env: Environment, count: int) -> None:
    for number in range(count):
        path = project / f"part{number % 31}/unit{number // 600}/{draw.choice(WORDS)}{number}.rs"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"// {number}\n{code(10)}")
    subprocess.run("git add . && git -c gc.auto=0 commit -qm Grow", shell=True, cwd=project, env=env, check=True)


def ledger(project: Path, _: Environment, lines: int) -> None:
    (folder := project.parent / ".qed/usage").mkdir(parents=True)
    for age in range(100):
        day = (datetime.now(UTC) - timedelta(days=age)).date()
        with (folder / f"{day}.jsonl").open("w") as file:
            for number in range(lines // 100):
                who = {"session": f"s{age}-{number // 50}", "provider": "demo", "model": draw.choice(WORDS)}
                used = {"input": 1200, "output": 80, "cache_read": 9000, "cache_write": 0, "reasoning": 0}
                how = {"purpose": "turn", "stop_reason": "stop", "cost_status": "estimated", "cost": draw.random()}
                print(json.dumps({"v": 1, "time": f"{day}T00:00:00Z", **who, **used, **how}), file=file)


def missions(project: Path, env: Environment, count: int) -> None:
    tasks = [{"id": f"t{at}", "goal": f"Mend the {word}", "checks": ["true"]} for at, word in enumerate(WORDS)]
    (plan := project.parent / "plan.json").write_text(json.dumps({"goal": "Mend it all", "tasks": tasks}))
    for _ in range(count):
        subprocess.run(["qed", "mission", "create", plan], cwd=project, env=env, check=True, capture_output=True)


# How to make each, and its full size.
INPUTS: dict[str, tuple[Callable[[Path, Environment, int], None], int]] = {
    "sessions": (sessions, 10_000),
    "session-mb": (session_mb, 1_000),
    "files": (files, 100_000),
    "ledger": (ledger, 1_000_000),
    "missions": (missions, 1_000),
}
