//! What the terminal can show: by the settings, else by pi's variables, else by which terminal it is.

use qed_config::{ImageProtocol, Settings};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Abilities {
    pub has_color: bool,
    pub has_true_color: bool,
    pub has_links: bool,
    pub pictures: Option<Protocol>,
    pub is_in_tmux: bool,
    /// By `COLORFGBG`.
    pub seems_light: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Kitty,
    Iterm2,
}

/// Terminals with true colour and links: a word in `TERM_PROGRAM` or `TERM`, and a variable that they set.
///
/// WezTerm has kitty's protocol too, but not the placeholders.
const TERMINALS: [(&str, &str, Option<Protocol>); 11] = [
    ("vscode", "VSCODE_INJECTION", None),
    ("zed", "ZED_TERM", None),
    ("kitty", "KITTY_WINDOW_ID", Some(Protocol::Kitty)),
    ("ghostty", "GHOSTTY_RESOURCES_DIR", Some(Protocol::Kitty)),
    ("wezterm", "WEZTERM_PANE", Some(Protocol::Iterm2)),
    ("iterm", "ITERM_SESSION_ID", Some(Protocol::Iterm2)),
    ("warp", "WARP_SESSION_ID", None),
    ("alacritty", "ALACRITTY_WINDOW_ID", None),
    ("foot", "", None),
    ("vte", "VTE_VERSION", None),
    ("ms-terminal", "WT_SESSION", None),
];

impl Abilities {
    pub fn detect(settings: &Settings, variable: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name| variable(name).unwrap_or_default().to_ascii_lowercase();
        let switch = |name| [("1", true), ("0", false)].into_iter().find(|(it, _)| text(name) == *it).map(|(_, on)| on);
        let (term, program) = (text("TERM"), text("TERM_PROGRAM"));
        let is_in_tmux = !text("TMUX").is_empty() || term.starts_with("tmux");
        let is_in_screen = !is_in_tmux && term.starts_with("screen");
        // A variable may be inherited from the terminal that started this one, or from around a multiplexer.
        let known = (TERMINALS.iter().find(|(word, ..)| program.contains(word) || term.contains(word)))
            .or_else(|| TERMINALS.iter().find(|(_, name, _)| program.is_empty() && !text(name).is_empty()))
            .filter(|_| !is_in_tmux && !is_in_screen && text("ZELLIJ").is_empty());
        let says_true_color = matches!(&*text("COLORTERM"), "truecolor" | "24bit") && !is_in_screen;

        let terminal = &settings.terminal;
        let pictures = match (terminal.images.set(), &*text("PI_IMAGE_PROTOCOL")) {
            (Some(ImageProtocol::Any(false)), _) | (None, "none" | "0") => None,
            (Some(ImageProtocol::Kitty), _) | (None, "kitty") => Some(Protocol::Kitty),
            (Some(ImageProtocol::Iterm2), _) | (None, "iterm2") => Some(Protocol::Iterm2),
            _ => known.and_then(|(.., protocol)| *protocol),
        };
        Self {
            has_color: settings.color && text("NO_COLOR").is_empty(),
            has_true_color: (terminal.true_color.set().or(switch("PI_TRUE_COLOR")))
                .unwrap_or(known.is_some() || says_true_color || term.ends_with("-direct")),
            // tmux passes a link on only to a terminal that knows them.
            has_links: terminal.hyperlinks.set().or(switch("PI_HYPERLINKS")).unwrap_or(known.is_some() || is_in_tmux),
            pictures: pictures.filter(|_| terminal.show_images),
            is_in_tmux,
            seems_light: matches!(text("COLORFGBG").rsplit(';').next().map(str::parse::<u8>), Some(Ok(7 | 9..=15))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Protocol::{Iterm2, Kitty};
    use super::*;

    #[test]
    fn settings_beat_variables_which_beat_the_terminals_name() {
        let forced = "TERM=xterm PI_TRUE_COLOR=1 PI_HYPERLINKS=1 PI_IMAGE_PROTOCOL=iTerm2";
        let cases = [
            ("TERM=xterm-256color", json!({}), (false, false, None)),
            ("TERM=xterm-kitty", json!({}), (true, true, Some(Kitty))),
            ("TERM=xterm-kitty", json!({"showImages": false}), (true, true, None)),
            (
                "TERM=xterm-kitty PI_TRUE_COLOR=0 PI_HYPERLINKS=auto PI_IMAGE_PROTOCOL=none",
                json!({}),
                (false, true, None),
            ),
            ("TERM_PROGRAM=iTerm.app", json!({}), (true, true, Some(Iterm2))),
            ("WEZTERM_PANE=1", json!({}), (true, true, Some(Iterm2))),
            ("TERM_PROGRAM=Apple_Terminal KITTY_WINDOW_ID=1", json!({}), (false, false, None)),
            ("TERM=screen TMUX=x KITTY_WINDOW_ID=1 COLORTERM=truecolor", json!({}), (true, true, None)),
            ("TERM=screen KITTY_WINDOW_ID=1 COLORTERM=truecolor", json!({}), (false, false, None)),
            (forced, json!({}), (true, true, Some(Iterm2))),
            (forced, json!({"trueColor": false, "hyperlinks": false, "images": "kitty"}), (false, false, Some(Kitty))),
            (forced, json!({"images": false}), (true, true, None)),
        ];
        for (variables, terminal, expected) in cases {
            let variable = |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
            let settings = serde_json::from_value(json!({"terminal": terminal})).unwrap();
            let found = Abilities::detect(&settings, |name| variable(name).map(str::to_owned));
            assert_eq!((found.has_true_color, found.has_links, found.pictures), expected, "{variables} {terminal}");
        }
    }
}
