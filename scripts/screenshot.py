#!/usr/bin/env python3
"""Draws docs/screen.png: the real qed in tmux, fixing a real test, led by a scripted model.

Needs tmux, the DejaVu Sans Mono font, and `pip install pillow rich`.
"""

import argparse
import subprocess
import time
from pathlib import Path

import stand_in
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
COLUMNS, ROWS = 100, 40
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 12, 24, 20, 16
BACKGROUND, FOREGROUND = (22, 24, 29), (216, 220, 228)
COLORS = ["282c34", "e8737d", "8fc97a", "e5c07b", "6cb2f0", "c88ae0", "5cc0cc", "d8dce4"]
PALETTE = TerminalTheme(BACKGROUND, FOREGROUND, [(r, g, b) for r, g, b in map(bytes.fromhex, COLORS)])

FILES = {
    "AGENTS.md": "Run the tests with unittest.\n",
    ".gitignore": "__pycache__\n",
    "duration.py": '''UNITS = {"s": 1, "m": 60, "h": 3600}


def seconds(text: str) -> int:
    """How long `90s`, `5m` or `2h` is."""
    count, unit = text[0], text[-1]
    return int(count) * UNITS[unit]
''',
    "test_duration.py": """from unittest import TestCase

from duration import seconds


class Seconds(TestCase):
    def test_one_digit(self):
        self.assertEqual(seconds("5m"), 300)

    def test_two_digits(self):
        self.assertEqual(seconds("90s"), 90)
""",
}
REPLIES = [
    ("", stand_in.call("bash", {"command": "grep -rn seconds ."})),
    ("", stand_in.call("read", {"path": "duration.py"})),
    ("", stand_in.call("read", {"path": "test_duration.py"})),
    (
        "Only the first digit of the count is read.",
        stand_in.call("edit", {"path": "duration.py", "edits": [{"oldText": "text[0]", "newText": "text[:-1]"}]}),
    ),
    ("`seconds` now reads **every digit** before the unit, so `90s` is 90 and not 9.", None),
]


def picture(screen: str, columns: int, palette: TerminalTheme = PALETTE) -> Image.Image:
    """From what `tmux capture-pane -e` prints."""
    lines = Text.from_ansi(screen).split(allow_blank=True)
    size = (columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, tuple(palette.background_color))
    draw, console = ImageDraw.Draw(image), Console()
    faces = ["", "-Bold", "-Oblique", "-BoldOblique"]
    fonts = [ImageFont.truetype(f"DejaVuSansMono{face}.ttf", FONT_SIZE) for face in faces]
    for row, line in enumerate(lines):
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for offset, glyph in enumerate(line.plain):
            style = line.get_style_at_offset(console, offset)
            ink = style.color.get_truecolor(palette) if style.color else palette.foreground_color
            paper = style.bgcolor.get_truecolor(palette, False) if style.bgcolor else palette.background_color
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            shade = tuple((a * 3 + b * 2) // 5 if style.dim else a for a, b in zip(ink, paper, strict=True))
            width = cell_len(glyph) * CELL_WIDTH
            draw.rectangle((x, y, x + width, y + CELL_HEIGHT), tuple(paper))
            draw.text((x, y), glyph, shade, fonts[bool(style.bold) + 2 * bool(style.italic)])
            x += width
    return image


def capture(binary: Path) -> str:
    with stand_in.project(FILES) as (project, env):

        def tmux(*arguments: str) -> str:
            command = ["tmux", "-u", "-S", str(project.parent / "tmux"), *arguments]
            return subprocess.check_output(command, cwd=project, env=env | {"COLORTERM": "truecolor"}, text=True)

        def wait_for(text: str) -> None:
            deadline = time.monotonic() + 30
            while text not in tmux("capture-pane", "-p"):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"qed never showed {text!r}")
                time.sleep(0.1)

        stand_in.replies[:] = REPLIES
        # With a style of its own, tmux can tell qed its colours.
        style = f"bg=#{bytes(BACKGROUND).hex()},fg=#{bytes(FOREGROUND).hex()}"
        (project.parent / ".tmux.conf").write_text(f"set -g status off\nset -g window-style '{style}'\n")
        size = ["-x", str(COLUMNS), "-y", str(ROWS)]
        tmux("new-session", "-d", *size, str(binary), "--set", "checks=python3 -m unittest")
        try:
            wait_for("scripted")
            tmux("send-keys", "A timeout of 90s ends after 9 seconds. Fix it.", "Enter")
            wait_for("VERIFIED")
            time.sleep(0.5)
            return tmux("capture-pane", "-p", "-e", "-N").removesuffix("\n")
        finally:
            tmux("kill-server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "target/release/qed")
    screen = capture(parser.parse_args().binary.absolute())
    picture(screen, COLUMNS).quantize(128).save(ROOT / "docs/screen.png", optimize=True)


if __name__ == "__main__":
    main()
