#!/usr/bin/env python3
"""Times `qed index build` and warm searches, each from the start of the process to its end.

The workspace is made of whole directories of source files, drawn by seed. The query is embedded by the real model. The
chunks get random vectors, which cost as much to search, unless --embed asks for real ones. Needs git and GNU time.
"""

import argparse
import json
import math
import os
import random
import sqlite3
import statistics
import struct
import subprocess
import sysconfig
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

TOOLS = Path(os.environ.get("QED_CI_TOOLS", Path.home() / ".cache/qed-ci"))
# Rust and C, Python, Go, and JavaScript and TypeScript.
SOURCES = [Path.home() / ".cargo/registry/src", Path(sysconfig.get_path("stdlib")), TOOLS / "go", TOOLS / "pi"]
SUFFIXES = {".rs", ".py", ".js", ".ts", ".go", ".java", ".c", ".h", ".cpp", ".cs"}
# Larger files are mostly generated, and so few of them would make the walk look cheap.
MAX_FILE_BYTES = 200_000
SENTENCES = ["how long to wait before retrying a request", "parse the value of a header", "check that a file exists"]
QUERIES = {
    "hybrid": SENTENCES,
    "semantic": SENTENCES,
    "lexical": SENTENCES,
    "symbol": ["read_to_string", "Parser", "new"],
    "path": ["error", "util/mod.rs", "test"],
}


def draw_folders(sources: list[Path]) -> list[list[Path]]:
    folders: dict[Path, list[Path]] = {}
    for file in sorted(file for source in sources for file in source.rglob("*") if file.suffix in SUFFIXES):
        if file.is_file() and file.stat().st_size < MAX_FILE_BYTES:
            folders.setdefault(file.parent, []).append(file)
    return random.Random(1).sample(list(folders.values()), len(folders))


def fill(root: Path, folders: list[list[Path]], lines: int) -> None:
    for number, files in enumerate(cycle(folders)):
        folder = root / f"part{number // 20}" / f"{files[0].parent.name}{number}"
        folder.mkdir(parents=True)
        for file in files:
            content = file.read_bytes()
            (folder / file.name).write_bytes(content)
            lines -= content.count(b"\n")
            if lines <= 0:
                return


def run(command: list[str], root: Path) -> tuple[float, float]:
    """Seconds, and the most memory in MiB. GNU time reports that, since a child of Python would count Python's too."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], cwd=root, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    # A note would mean that a search did less than it should.
    if not done.stderr.strip().isdigit():
        raise SystemExit(done.stderr)
    return seconds, int(done.stderr) / 1024


def add_random_vectors(database: Path) -> None:
    """Follows the layouts in qed-index's `store.rs` and `vectors.rs`."""
    vectors = next(database.parent.glob("vectors-*"))
    (size,) = struct.unpack_from("<I", vectors.read_bytes())
    samples = [random.randbytes(size) for _ in range(1_000)]
    records = cycle([struct.pack("<f", 1 / math.hypot(*memoryview(sample).cast("b"))) + sample for sample in samples])
    with closing(sqlite3.connect(database)) as connection, vectors.open("ab") as out:
        for (chunks,) in connection.execute("SELECT chunks FROM files"):
            out.writelines(chunks[at : at + 8] + next(records) for at in range(8, len(chunks), 16))


def measure(program: Path, scratch: Path, folders: list[list[Path]], lines: int, embeds: bool) -> None:
    root = scratch / "workspace"
    os.environ.update(QED_STATE_DIR=f"{scratch}/state", PI_CODING_AGENT_DIR=f"{scratch}/agent")
    qed = [str(program), "--set", "index.background=false"]
    subprocess.run(["git", "init", "--quiet", root], check=True)
    first = root / "first.txt"
    first.write_text("Makes qed download the model.\n")
    run([*qed, "index", "embed"], root)
    fill(root, folders, lines)
    os.sync()

    seconds, mebibytes = run([*qed, "--quiet", "index", "build"], root)
    status = json.loads(subprocess.check_output([*qed, "index", "status", "--json"], cwd=root))
    print("{lines:,} lines, {files:,} files, {chunks:,} chunks, {symbols:,} symbols\n".format(**status))
    print(f"| | Time | Memory |\n|---|--:|--:|\n| Build | {seconds:.1f} s | {mebibytes:.0f} MiB |", flush=True)
    if embeds:
        print("| Embed | {:.0f} s | {:.0f} MiB |".format(*run([*qed, "index", "embed"], root)))
    else:
        add_random_vectors(Path(status["database"]))

    def show(name: str, runs: list[tuple[float, float]]) -> None:
        seconds, mebibytes = zip(*runs, strict=True)
        print(f"| Search, {name} | {statistics.median(seconds) * 1000:.0f} ms | {max(mebibytes):.0f} MiB |", flush=True)

    def search_after_edit(number: int) -> tuple[float, float]:
        first.write_text(f"Edit {number}.\n")
        return run([*qed, "search", SENTENCES[0]], root)

    for mode, queries in QUERIES.items():
        show(mode, [run([*qed, "search", mode, query], root) for query in queries * 7])
    show("hybrid after an edit", [search_after_edit(number) for number in range(7)])
    status = json.loads(subprocess.check_output([*qed, "index", "status", "--json"], cwd=root))
    print(f"\nThe index takes {status['bytes'] / 2**20:.0f} MiB.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qed", type=Path)
    parser.add_argument("--lines", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--sources", type=Path, nargs="+", default=SOURCES, help="directories to draw from")
    parser.add_argument("--embed", action="store_true")
    options = parser.parse_args()
    folders = draw_folders(options.sources)
    if not folders:
        parser.error("there is no source code to draw from")
    for lines in options.lines:
        with TemporaryDirectory(dir="/var/tmp") as scratch:
            measure(options.qed.resolve(), Path(scratch), folders, lines, options.embed)


if __name__ == "__main__":
    main()
