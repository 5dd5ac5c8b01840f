//! Images in the transcript.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use parking_lot::Mutex;
use qed_config::TuiMode;
use qed_draw::Line;
use qed_draw::picture::{Grid, Picture};
use qed_draw::style::DIM;
use qed_files::os::AsFd;
use qed_llm::Part;
use tokio::sync::Notify;

use crate::desk::Desk;
use crate::themes::Protocol;

/// In pixels, for a terminal that does not say.
const USUAL_CELL: (u32, u32) = (10, 20);

/// There is one terminal, and it outlives every layout.
static GALLERY: Mutex<Gallery> =
    Mutex::new(Gallery { made: BTreeMap::new(), uploads: String::new(), arrivals: 0, waker: None });

struct Gallery {
    /// The rows of each, by its key. They are blank while they are being made.
    made: BTreeMap<u64, Vec<Line>>,
    uploads: String,
    arrivals: usize,
    waker: Option<Arc<Notify>>,
}

/// The default shows only a note for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pictures {
    protocol: Option<Protocol>,
    columns: usize,
    cell: (u32, u32),
    is_fullscreen: bool,
    is_in_tmux: bool,
    /// Changes when rows have been made, so that they are asked for again.
    arrivals: usize,
}

impl Pictures {
    /// Called for every frame.
    pub fn of(desk: &Desk) -> Self {
        let (abilities, settings) = (desk.themes.abilities, desk.settings());
        if abilities.pictures.is_none() {
            return Self::default();
        }
        let mut gallery = GALLERY.lock();
        gallery.waker = Some(desk.waker.clone());
        Self {
            protocol: abilities.pictures,
            columns: settings.terminal.image_width_cells,
            cell: cell_size().unwrap_or(USUAL_CELL),
            is_fullscreen: settings.tui_mode == TuiMode::Fullscreen,
            is_in_tmux: abilities.is_in_tmux,
            arrivals: gallery.arrivals,
        }
    }

    /// None for text.
    pub fn rows(&self, part: &Part, width: usize) -> Vec<Line> {
        let Part::Image { data, mime_type } = part else { return Vec::new() };
        let picture = Picture::from_base64(data);
        let size = picture.as_ref().map_or("damaged".into(), |Picture { size, .. }| format!("{}×{}", size.0, size.1));
        let note = format!("[{mime_type} · {size} · {} kB]", (data.len() * 3 / 4).div_ceil(1000));
        let mut rows = vec![Line::new(&note, DIM).cut(width)];
        if let (Some(picture), Some(protocol)) = (picture, self.protocol) {
            // The last column is the scrollbar's.
            let grid = picture.grid(self.columns.min(width.saturating_sub(1)), self.cell);
            // Each of kitty's two screens has its own pictures.
            let key =
                BuildHasherDefault::<DefaultHasher>::new().hash_one((data, grid, self.is_fullscreen, protocol as u8));
            let made = GALLERY.lock().made.get(&key).cloned();
            rows.extend(made.unwrap_or_else(|| self.make(protocol, picture, grid, key)));
        }
        rows
    }

    /// What the terminal must be sent before the rows made so far can show.
    pub fn take_uploads(&self) -> String {
        std::mem::take(&mut GALLERY.lock().uploads)
    }

    fn make(&self, protocol: Protocol, picture: Picture, grid: Grid, key: u64) -> Vec<Line> {
        let is_in_tmux = self.is_in_tmux;
        match protocol {
            Protocol::Kitty => {
                tokio::task::spawn_blocking(move || {
                    let sequences = picture.upload(key as u32, grid).unwrap_or_default().into_iter();
                    let through_tmux = |it: String| format!("\x1bPtmux;{}\x1b\\", it.replace('\x1b', "\x1b\x1b"));
                    let upload: String = sequences.map(|it| if is_in_tmux { through_tmux(it) } else { it }).collect();
                    deliver(|gallery| gallery.uploads += &upload);
                });
                GALLERY.lock().keep(key, grid.placeholders(key as u32))
            }
            // What is printed into the scrollback cannot be filled in later.
            Protocol::Iterm2 if !self.is_fullscreen => {
                GALLERY.lock().keep(key, picture.strips(grid).unwrap_or_default())
            }
            Protocol::Iterm2 => {
                let blank = GALLERY.lock().keep(key, vec![Line::default(); grid.rows as usize]);
                tokio::task::spawn_blocking(move || {
                    let strips = picture.strips(grid).unwrap_or_default();
                    deliver(|gallery| {
                        gallery.keep(key, strips);
                        gallery.arrivals += 1;
                    });
                });
                blank
            }
        }
    }
}

impl Gallery {
    fn keep(&mut self, key: u64, rows: Vec<Line>) -> Vec<Line> {
        self.made.insert(key, rows.clone());
        rows
    }
}

fn deliver(change: impl FnOnce(&mut Gallery)) {
    let mut gallery = GALLERY.lock();
    change(&mut gallery);
    gallery.waker.iter().for_each(|waker| waker.notify_one());
}

fn cell_size() -> Option<(u32, u32)> {
    let window = qed_term::size(std::io::stdout().as_fd())?;
    let each = |pixels: u16, cells| pixels.checked_div(cells).filter(|each| *each > 0).map(u32::from);
    each(window.pixels.0, window.columns).zip(each(window.pixels.1, window.rows))
}
