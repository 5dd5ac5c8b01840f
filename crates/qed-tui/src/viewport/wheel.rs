//! How far the wheel scrolls.

use std::time::{Duration, Instant};

use qed_config::Settings;
use qed_term::{Mouse, MouseKind};

/// Notches this far apart move one row each, and faster ones more.
const SLOW: Duration = Duration::from_millis(120);
/// Reports closer than this are one notch, or a trackpad that has sped itself up.
const BURST: Duration = Duration::from_millis(5);
const FASTEST: u128 = 6;
const WITH_ALT: usize = 5;

#[derive(Default)]
pub struct Wheel {
    last: Option<(MouseKind, Instant)>,
}

impl Wheel {
    /// Rows, negative for up.
    pub fn turn(&mut self, mouse: Mouse, settings: &Settings) -> isize {
        let last = self.last.replace((mouse.kind, Instant::now())).filter(|(kind, _)| *kind == mouse.kind);
        let speeds_itself_up = cfg!(target_os = "macos") && std::env::var_os("SSH_CONNECTION").is_none();
        let gap = last.map(|(_, at)| at.elapsed()).filter(|gap| *gap >= BURST && !speeds_itself_up);
        let by_speed = gap.map_or(1, |gap| (SLOW.as_millis() / gap.as_millis()).min(FASTEST) as usize);
        let rows = settings.fullscreen_wheel_scroll_lines.set().unwrap_or(by_speed).clamp(1, 100);
        let rows = (rows * if mouse.has_alt { WITH_ALT } else { 1 }) as isize;
        if mouse.kind == MouseKind::WheelUp { -rows } else { rows }
    }
}
