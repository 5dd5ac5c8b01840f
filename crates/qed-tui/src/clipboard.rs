//! The clipboard: the terminal's, which also works over SSH, and the desktop's, through its commands.

use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;

use crate::desk::{Desk, Effect};

/// Terminals drop or cut a longer sequence.
const MAX_SEQUENCE_TEXT: usize = 750_000;
const PATIENCE: Duration = Duration::from_secs(3);
/// By default tmux ignores a program's OSC 52, but sends its own for this.
const THROUGH_TMUX: &str = "tmux load-buffer -w -";

/// Shell commands.
struct Desktop {
    copy: &'static str,
    image: &'static str,
    text: &'static str,
}

const MAC: Desktop = Desktop {
    copy: "LC_ALL=en_US.UTF-8 pbcopy",
    image: "osascript -e 'the clipboard as «class PNGf»' | LC_ALL=C sed 's/.*PNGf//' | xxd -r -p",
    text: "LC_ALL=en_US.UTF-8 pbpaste",
};
const WAYLAND: Desktop = Desktop {
    copy: "wl-copy --type text/plain",
    image: "wl-paste --no-newline --type image",
    text: "wl-paste --no-newline --type text",
};
const X11: Desktop = Desktop {
    copy: "xclip -selection clipboard || xsel --clipboard --input",
    // Some owners answer with their text whatever is asked for.
    image: "xclip -selection clipboard -t TARGETS -o | grep -qx image/png && xclip -selection clipboard -t image/png -o",
    text: "xclip -selection clipboard -o || xsel --clipboard --output",
};

/// For Windows PowerShell, whose own streams are not in UTF-8.
const WINDOWS: Desktop = Desktop {
    copy: "Set-Clipboard ([IO.StreamReader]::new([Console]::OpenStandardInput()).ReadToEnd())",
    image: "$image = Get-Clipboard -Format Image; if (!$image) { exit 1 }; $png = [IO.MemoryStream]::new(); \
            $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); $png.WriteTo([Console]::OpenStandardOutput())",
    text: "$text = [Text.Encoding]::UTF8.GetBytes((Get-Clipboard -Raw)); \
           [Console]::OpenStandardOutput().Write($text, 0, $text.Length)",
};
/// What runs them.
const SHELL: (&str, &[&str]) =
    if cfg!(windows) { ("powershell", &["-NoProfile", "-NonInteractive", "-Command"]) } else { ("sh", &["-c"]) };

pub enum Pasted {
    Image(NamedTempFile),
    Text(String),
}

/// Says so in a flash.
pub fn copy(text: &str, desk: &mut Desk) {
    let commands = [desktop().map(|desktop| desktop.copy), is_set("TMUX").then_some(THROUGH_TMUX)];
    if text.len() <= MAX_SEQUENCE_TEXT {
        desk.push(Effect::Write(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))));
    } else if commands == [None, None] {
        return desk.flash("That is too long to copy through the terminal");
    }
    for command in commands.into_iter().flatten() {
        let text = text.to_owned();
        tokio::task::spawn_blocking(move || feed(command, &text));
    }
    desk.flash("Copied");
}

/// The image on the desktop's clipboard, or else its text.
pub async fn paste() -> Result<Pasted, &'static str> {
    let desktop = desktop().ok_or("There is no desktop clipboard here; paste with the terminal's own key")?;
    if let Some(image) = capture(desktop.image).await {
        return Ok(Pasted::Image(image));
    }
    let text = capture(desktop.text).await.and_then(|file| qed_files::read_text(file).ok());
    let text = text.ok_or("The clipboard is empty, or its program (wl-paste or xclip) is missing")?;
    Ok(Pasted::Text(text.replace("\r\n", "\n")))
}

fn desktop() -> Option<Desktop> {
    if cfg!(windows) {
        return Some(WINDOWS);
    }
    let known = [(is_set("WAYLAND_DISPLAY"), WAYLAND), (cfg!(target_os = "macos"), MAC), (is_set("DISPLAY"), X11)];
    known.into_iter().find_map(|(is_here, desktop)| is_here.then_some(desktop))
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Not through `qed_exec`: on X11 and Wayland the command leaves a process behind, which has to outlive qed.
fn feed(command: &str, text: &str) -> io::Result<()> {
    let mut input = tempfile::tempfile()?;
    input.write_all(text.as_bytes())?;
    input.rewind()?;
    let mut shell = Command::new(SHELL.0);
    qed_exec::set_apart(&mut shell).args(SHELL.1).arg(command).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    shell.status().map(drop)
}

/// What the command prints, if it succeeds and prints anything.
async fn capture(command: &str) -> Option<NamedTempFile> {
    let file = NamedTempFile::with_prefix("qed-clipboard-").ok()?;
    let shell = qed_exec::Command::new(SHELL.0).args(SHELL.1).arg(command).descriptor(1, file.reopen().ok()?);
    let succeeded = shell.output(PATIENCE).await.ok()?.status.success();
    (succeeded && file.as_file().metadata().ok()?.len() > 0).then_some(file)
}
