//! The interactive screen's loop: wait for a key or an update, pass it to whom it concerns, draw.

mod commands;
mod effects;
mod extensions;
mod keys;
mod layout;
mod updates;

use std::io;
use std::time::Duration;

use qed_config::Dirs;
use qed_draw::Look;
use qed_link::{Loaded, ScreenEnd};
use qed_term::{Action, Keymap, Terminal};
use tokio::time::{Instant, sleep_until};

pub use self::commands::is_screen_command;
use self::layout::Screen;
use crate::activity::Activity;
use crate::attention::Attention;
use crate::desk::{Component, Desk, Effect};
use crate::editor::Editor;
use crate::themes::Themes;
use crate::transcript::Transcript;
use crate::viewport::Viewport;

/// The least time between two frames that no key asked for.
const FRAME: Duration = Duration::from_millis(16);
const SPINNER_FRAME: Duration = Duration::from_millis(100);
const UPDATES_PER_FRAME: usize = 64;

/// What is known before the host has said anything.
pub struct Start {
    pub dirs: Dirs,
    pub loaded: Loaded,
    pub saves: bool,
    /// A line to run as if it had been typed.
    pub opening: Option<String>,
    /// The command that leads back to the conversation, if not `qed resume`.
    pub way_back: Option<String>,
}

struct App {
    terminal: Terminal,
    way_back: Option<String>,
    link: ScreenEnd,
    desk: Desk,
    screen: Screen,
    transcript: Transcript,
    viewport: Viewport,
    activity: Activity,
    attention: Attention,
    editor: Editor,
    stage: crate::stage::Stage,
    /// The last one has the keys. One that puts a question has its id.
    dialogs: Vec<(Option<u64>, Box<dyn Component>)>,
    /// The last key, if pressing it again soon means more.
    armed: Option<(Action, Instant)>,
    /// Nothing is drawn before this.
    calm: Instant,
    is_done: bool,
}

/// Takes over the terminal until the person quits, the terminal goes or the host hangs up.
pub async fn run(start: Start, link: ScreenEnd) -> io::Result<()> {
    let mut app = App::new(start, link)?;
    let ended = app.serve().await;
    app.leave().await;
    ended
}

impl App {
    fn new(Start { dirs, loaded, saves, opening, way_back }: Start, link: ScreenEnd) -> io::Result<Self> {
        let screen = Screen::new(&loaded.settings);
        let terminal = Terminal::open(screen.mode())?;
        let desk = Desk {
            look: Look::default(),
            keys: Keymap::default(),
            themes: Themes::default(),
            dirs,
            saves,
            loaded,
            status: Default::default(),
            is_busy: false,
            waker: Default::default(),
            effects: opening.into_iter().map(Effect::Run).collect(),
            queries: 0,
        };
        let mut app = Self {
            terminal,
            way_back,
            link,
            desk,
            screen,
            transcript: Transcript::default(),
            viewport: Viewport::default(),
            activity: Activity::default(),
            attention: Attention::default(),
            editor: Editor::default(),
            stage: Default::default(),
            dialogs: Vec::new(),
            armed: None,
            calm: Instant::now(),
            is_done: false,
        };
        app.resize();
        // What is wrong with the user's files is told once the host has loaded the rest.
        app.configure();
        Ok(app)
    }

    async fn serve(&mut self) -> io::Result<()> {
        let (mut updates, mut drawn, mut due) = (Vec::new(), Instant::now() - FRAME, Some(Instant::now()));
        loop {
            while let Some(effect) = (!self.desk.effects.is_empty()).then(|| self.desk.effects.remove(0)) {
                self.carry_out(effect).await?;
            }
            if self.is_done {
                return Ok(());
            }
            due = due.map(|due| due.max(self.calm));
            if due.is_some_and(|due| due <= Instant::now()) {
                self.draw()?;
                drawn = Instant::now();
                due = self.desk.is_busy.then(|| drawn + SPINNER_FRAME).or(self.activity.flash_ends());
            }
            let soon = Some(due.map_or(drawn + FRAME, |due| due.min(drawn + FRAME)));
            tokio::select! {
                biased;
                input = self.terminal.next() => {
                    self.input(&input?);
                    // One frame serves a burst of keys.
                    due = if self.terminal.has_input() { None } else { Some(drawn) };
                }
                count = self.link.updates.recv_many(&mut updates, UPDATES_PER_FRAME) => {
                    self.is_done |= count == 0;
                    let mut is_news = false;
                    updates.drain(..).for_each(|update| is_news |= self.update(update));
                    due = if is_news { Some(drawn) } else { soon };
                }
                () = self.desk.waker.notified() => {
                    self.editor.wake(&mut self.desk);
                    self.dialogs.iter_mut().for_each(|(_, dialog)| dialog.wake(&mut self.desk));
                    due = soon;
                }
                fault = self.desk.themes.changed() => {
                    self.desk.effects.extend(fault.map(Effect::Flash));
                    due = soon;
                }
                () = sleep_until(due.unwrap_or(drawn)), if due.is_some() => {}
            }
        }
    }

    /// Reads the key bindings and the theme, and returns what is wrong with them.
    fn configure(&mut self) -> Vec<String> {
        let desk = &mut self.desk;
        let mut warnings = desk.themes.configure(&desk.loaded);
        let has_distinct_keys = desk.keys.has_distinct_keys;
        desk.keys = Keymap::load(&desk.dirs.agent.join("keybindings.json"), &mut warnings);
        desk.keys.has_distinct_keys = has_distinct_keys;
        desk.look.color = desk.themes.current().has_color();
        desk.look.cwd.clone_from(&desk.loaded.cwd);
        warnings
    }
}
