#!/usr/bin/env python3
"""Rebuilds crates/qed/layout/traced.ld, the list of the code that everyday runs execute.

Run it on x86-64 Linux when the benchmark's `flood` row has grown, and after changing the toolchain. A stale list costs
memory and breaks nothing.
"""

import argparse
import os
import re
import subprocess
from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Any

import everyday
import tracer

ROOT = Path(__file__).resolve().parents[1]
LIST = ROOT / "crates/qed/layout/traced.ld"
HEADER = "/* Written by scripts/update_layout.py. */\n"

# An input section in lld's link map: address, size and name. Each function has a section of its own.
SECTION = re.compile(r"^ *(\w+) +\w+ +(\w+) +\d+ +\S.*:\((\.text\.\S+)\)$", re.MULTILINE)
# What differs from one build of a function to the next: hashes, numbered copies and back references.
UNSTABLE = re.compile(r"17h[0-9a-f]{16}E.*|\.\d+$|(?<=Cs)[0-9A-Za-z]{9,11}(?=_)|(?<=B)[0-9A-Za-z]{1,2}(?=_)")
HASH = re.compile(r"17h[0-9a-f]{16}E")
# Where a name may be cut: after a crate, module, type or function.
BOUNDARY = re.compile(r"(?<=[a-z]{3})(?=\d|\.\.|\$)|(?=\*)")
# How many bytes of cold code one pattern may take along. More makes the list shorter and slower to go stale.
SLACK = 1024


def build() -> Path:
    """Returns a release binary that has its link map beside it."""
    # Cargo would skip the link, and so the map, if the binary were up to date.
    LIST.touch()
    binary = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/qed"
    command = ["cargo", "rustc", "--release", "--package=qed", "--bin=qed", "--", f"-Clink-arg=-Wl,-Map={binary}.map"]
    subprocess.run(command, cwd=ROOT, check=True)
    return binary


def patterns(hot: set[str], cold: Counter[str]) -> set[str]:
    """Covers each hot name by its shortest prefix that takes little cold code along."""
    names = sorted(cold.keys() - hot)
    bytes_before = [0, *accumulate(cold[name] for name in names)]

    def cold_bytes(prefix: str) -> int:
        return bytes_before[bisect_left(names, prefix + "\x7f")] - bytes_before[bisect_left(names, prefix)]

    def shortest(name: str) -> str:
        prefixes = (name[: cut.start()] for cut in BOUNDARY.finditer(name, len(".text._")))
        return next((prefix for prefix in prefixes if cold_bytes(prefix) <= SLACK), name.rstrip("*"))

    return {shortest(name) + "*" for name in hot}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, help="linked by lld with -Map=BINARY.map (default: build one)")
    binary = (parser.parse_args().binary or build()).absolute()
    sections = {
        int(address, 16): (name, int(size, 16))
        for address, size, name in SECTION.findall(Path(f"{binary}.map").read_text())
        if int(size, 16)
    }
    stable = {address: UNSTABLE.sub("*", name) for address, (name, _) in sections.items()}
    hits: set[int] = set()

    def trace(arguments: list[str], **options: Any) -> None:
        hits.update(tracer.entered(sections, [str(binary), *arguments], **options))

    traces = []
    for work in (everyday.COMMANDS, everyday.FILES):
        everyday.play(work, trace)
        traces.append(set(hits))

    # The copies of a generic function differ only in their hashes, and most of them are cold.
    cold: Counter[str] = Counter()
    for address, (_, size) in sections.items():
        cold[stable[address]] += 0 if address in hits else size
    hashes = {address: found[0] for address in hits if (found := HASH.search(sections[address][0]))}
    generic = {address for address in hashes if cold[stable[address]] > SLACK}
    groups = [
        patterns({stable[address] for address in traced - generic}, cold)
        | {f".text.*{hashes[address]}*" for address in traced & generic}
        for traced in traces
    ]
    # A change of dependencies changes the hashes. Those functions are then still found by name, among their copies.
    groups.append(patterns({stable[address] for address in generic}, cold))

    # A section goes with the first pattern that it matches, so what the commonest work needs stays together.
    text, listed = HEADER, set[str]()
    for group in groups:
        text += "*(\n" + "".join(f"{pattern}\n" for pattern in sorted(group - listed)) + ")\n"
        listed |= group
    LIST.write_text(text)
    print(f"{len(hits)} of {len(sections)} functions ran, and {len(listed)} patterns cover them")


if __name__ == "__main__":
    main()
