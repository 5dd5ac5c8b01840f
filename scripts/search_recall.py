#!/usr/bin/env python3
"""Measures how often `qed search` misses the file that a doc comment came from, beside a ranking by ripgrep.

Every doc comment is taken out of three codebases, and the first sentences of some become queries. Half of those are
for tuning. The other half is shown only with --held-out. Needs cargo, pip, npm and rg.
"""

import argparse
import ast
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

SEED = 1
QUERIES_EACH = 100
TOP = 10
MODES = ["lexical", "symbol", "semantic", "hybrid"]

# A file without its doc comments, and those comments.
Parted = tuple[str, list[str]]


def part_rust(source: str) -> Parted:
    comment = re.compile(r"(?:^[ \t]*//[/!].*\n)+", re.MULTILINE)
    return comment.sub("", source), [re.sub(r"(?m)^\s*//[/!]", "", text) for text in comment.findall(source)]


def part_javascript(source: str) -> Parted:
    comment = re.compile(r"^[ \t]*/\*[*!](.*?)\*/\n?", re.MULTILINE | re.DOTALL)
    return comment.sub("", source), [re.sub(r"(?m)^[ \t]*\*", "", text) for text in comment.findall(source)]


def part_python(source: str) -> Parted:
    lines, comments = source.split("\n"), []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Expr(value=ast.Constant(value=str(text)), end_lineno=int(end)):
                comments.append(text)
                lines[node.lineno - 1 : end] = [" " * node.col_offset + "pass"] + [""] * (end - node.lineno)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)), comments


@dataclass
class Codebase:
    name: str
    # Leaves one archive in the current directory, or below it.
    fetch: list[str]
    archive: str
    folder: str
    suffix: str
    part: Callable[[str], Parted]


PIP = [sys.executable, "-m", "pip", "download", "--no-deps"]
CODEBASES = [
    Codebase("rustls", ["cargo", "info", "rustls@0.23.49"], "*.crate", "rustls-0.23.49/src", ".rs", part_rust),
    Codebase("scrapy", [*PIP, "scrapy==2.13.3"], "*.whl", "scrapy", ".py", part_python),
    Codebase("mongoose", ["npm", "pack", "mongoose@8.9.5"], "*.tgz", "package/lib", ".js", part_javascript),
]


def first_sentence(comment: str) -> str:
    paragraph = re.split(r"\n\s*\n|(?:^|\n)\s*(?:@|:param|```|>>>)", comment.strip())[0]
    return re.split(r"(?<=[.?!]) (?=[A-Z])", " ".join(paragraph.split()))[0]


def prepare(codebase: Codebase, root: Path) -> list[tuple[str, str]]:
    """Writes the bare code to `root`, and draws queries that have five to forty words and come from one file only."""
    sources: dict[str, set[str]] = {}
    with TemporaryDirectory() as scratch:
        environment = {**os.environ, "CARGO_HOME": scratch}
        subprocess.run(codebase.fetch, cwd=scratch, env=environment, check=True, capture_output=True)
        archive = next(Path(scratch).rglob(codebase.archive))
        shutil.unpack_archive(archive, scratch, "zip" if archive.suffix == ".whl" else "gztar")
        folder = Path(scratch, codebase.folder)
        for file in sorted(folder.rglob(f"*{codebase.suffix}")):
            code, comments = codebase.part(file.read_text())
            bare = root / file.relative_to(folder)
            bare.parent.mkdir(parents=True, exist_ok=True)
            bare.write_text(code)
            for sentence in map(first_sentence, comments):
                if 5 <= len(sentence.split()) <= 40:
                    sources.setdefault(sentence, set()).add(str(file.relative_to(folder)))
    pool = sorted((sentence, min(paths)) for sentence, paths in sources.items() if len(paths) == 1)
    return random.Random(SEED).sample(pool, QUERIES_EACH)


def by_ripgrep(root: Path, query: str) -> list[str]:
    """Ranks files by how many of the query's words they have, and then by how often."""
    words: Counter[str] = Counter()
    matches: Counter[str] = Counter()
    for word in set(re.findall(r"\w+", query.lower())):
        command = ["rg", "--count-matches", "--ignore-case", "--fixed-strings", "--", word, "."]
        for line in subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.splitlines():
            path, count = line.removeprefix("./").rsplit(":", 1)
            words[path] += 1
            matches[path] += int(count)
    return sorted(words, key=lambda path: (-words[path], -matches[path], path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qed", type=Path)
    parser.add_argument("work", type=Path, help="keeps the codebases, the model and the vectors between runs")
    parser.add_argument("--held-out", action="store_true")
    options = parser.parse_args()
    work: Path = options.work.resolve()
    qed = [options.qed.resolve(), "--state-dir", work / "state", "--agent-dir", work / "agent"]

    print(f"| Misses in the top {TOP} | ripgrep | {' | '.join(MODES)} |\n|---{'|--:' * (1 + len(MODES))}|")
    totals: Counter[str] = Counter()
    for codebase in CODEBASES:
        root, drawn = work / codebase.name, work / f"{codebase.name}.json"
        if not drawn.exists():
            drawn.write_text(json.dumps(prepare(codebase, root)))
        subprocess.run([*qed, "index", "embed"], cwd=root, check=True, stdout=subprocess.DEVNULL)
        misses: Counter[str] = Counter()
        for query, path in json.loads(drawn.read_text())[options.held_out :: 2]:
            misses["ripgrep"] += path not in by_ripgrep(root, query)[:TOP]
            for mode in MODES:
                command = [*qed, "search", mode, "--json", f"--limit={TOP}", "--", query]
                hits = json.loads(subprocess.check_output(command, cwd=root))
                misses[mode] += all(hit["path"] != path for hit in hits)
        print(f"| {codebase.name} | {' | '.join(map(str, misses.values()))} |", flush=True)
        totals.update(misses)
    print(f"| Of {len(CODEBASES) * QUERIES_EACH // 2} | {' | '.join(map(str, totals.values()))} |")


if __name__ == "__main__":
    main()
