//! Which theme is in force.

mod abilities;
#[cfg_attr(not(target_os = "linux"), path = "poll.rs")]
mod watch;

use std::path::{Path, PathBuf};

use qed_draw::Theme;
use qed_draw::theme::{Canvas, Scheme, ThemeFile, is_dark};
use qed_link::Loaded;
use qed_term::Reply;

pub use self::abilities::{Abilities, Protocol};
use self::watch::Watch;

const SYSTEM: &str = "system";
const BUILT_IN: [(&str, Scheme); 4] =
    [(SYSTEM, Scheme::System), ("dark", Scheme::Dark), ("light", Scheme::Light), ("signet", Scheme::Signet)];
const ALIAS: (&str, Scheme) = ("zense", Scheme::Signet);

pub struct Themes {
    current: Theme,
    pub abilities: Abilities,
    canvas: Canvas,
    /// What the terminal last announced, for one that does not report its background.
    is_said_dark: Option<bool>,
    files: Vec<PathBuf>,
    /// As the settings give it.
    setting: String,
    /// One theme, or the light and the dark one.
    choices: Vec<Choice>,
    watch: Option<Watch>,
}

#[derive(Default)]
struct Choice {
    scheme: Scheme,
    file: Option<PathBuf>,
}

impl Default for Themes {
    fn default() -> Self {
        Self {
            current: Theme::basic(true),
            abilities: Abilities::default(),
            canvas: Canvas::default(),
            is_said_dark: None,
            files: Vec::new(),
            setting: SYSTEM.into(),
            choices: vec![Choice::default()],
            watch: None,
        }
    }
}

impl Themes {
    pub fn current(&self) -> &Theme {
        &self.current
    }

    /// Returns what is wrong with the theme that the settings name.
    pub fn configure(&mut self, Loaded { settings, themes, .. }: &Loaded) -> Vec<String> {
        self.abilities = Abilities::detect(settings, |name| std::env::var(name).ok());
        let Abilities { has_color, has_true_color, has_links, .. } = self.abilities;
        self.canvas = Canvas { has_color, has_true_color, has_links, ..self.canvas };
        (self.files, self.setting) = (themes.clone(), settings.theme.clone());
        let absent = themes.iter().filter(|file| !file.exists()).filter_map(|file| read(file).err());
        absent.chain(self.choose(&settings.theme)).collect()
    }

    pub fn hear(&mut self, reply: Reply) {
        match reply {
            Reply::Foreground(color) => self.canvas.foreground = Some(color),
            Reply::Background(color) => self.canvas.background = Some(color),
            Reply::Appearance { is_dark } => self.is_said_dark = Some(is_dark),
            _ => return,
        }
        self.apply();
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.files.iter().filter_map(|file| read(file).ok()).map(|theme| theme.name).collect();
        names.retain(|name| !name.contains('/') && built_in(name).is_none());
        names.sort();
        names.dedup();
        BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(names).collect()
    }

    /// Shows a theme without saving it. `None` goes back to the settings' own.
    pub fn preview(&mut self, name: Option<&str>) {
        self.choose(&name.map_or_else(|| self.setting.clone(), str::to_owned));
    }

    /// Waits until the theme's file has changed and been read, and returns what is wrong with it.
    pub async fn changed(&mut self) -> Option<String> {
        let Some(watch) = &self.watch else { return std::future::pending().await };
        watch.changed().await;
        let faults: Vec<_> = self.choices.iter_mut().filter_map(|choice| choice.load().err()).collect();
        self.apply();
        faults.into_iter().next()
    }

    /// The system theme stands in for one that cannot be had.
    fn choose(&mut self, setting: &str) -> Vec<String> {
        let mut faults = Vec::new();
        let choice = |name: &str| {
            let mut choice = Choice { scheme: built_in(name).unwrap_or_default(), file: self.find(name) };
            match choice.file.is_some() || built_in(name).is_some() {
                true => {
                    faults.extend(choice.load().err().map(|fault| format!("cannot use the theme `{name}`: {fault}")))
                }
                false => faults.push(format!("there is no theme `{name}`; there are {}", self.names().join(", "))),
            }
            choice
        };
        self.choices = setting.splitn(2, '/').map(str::trim).map(choice).collect();
        let files: Vec<_> = self.choices.iter().filter_map(|choice| choice.file.as_deref()).collect();
        self.watch = (!files.is_empty()).then(|| Watch::new(&files).ok()).flatten();
        self.apply();
        faults
    }

    /// Files are named for their themes as a rule, so the others seldom need reading.
    fn find(&self, name: &str) -> Option<PathBuf> {
        let by_file =
            self.files.iter().find(|file| name != SYSTEM && file.file_stem().is_some_and(|stem| stem == name));
        let holds = |file: &&PathBuf| read(file).is_ok_and(|theme| theme.name == name);
        by_file.or_else(|| self.files.iter().filter(|_| built_in(name).is_none()).find(holds)).cloned()
    }

    fn apply(&mut self) {
        let is_dark = self.canvas.background.map(is_dark).or(self.is_said_dark).unwrap_or(!self.abilities.seems_light);
        let choice = if is_dark { self.choices.last() } else { self.choices.first() };
        self.current = Theme::new(choice.map_or(&Scheme::System, |choice| &choice.scheme), &self.canvas);
    }
}

impl Choice {
    /// Keeps its colours if the file is at fault.
    fn load(&mut self) -> Result<(), String> {
        if let Some(file) = &self.file {
            self.scheme = read(file)?.scheme().map_err(|fault| format!("{}: {fault}", file.display()))?;
        }
        Ok(())
    }
}

fn built_in(name: &str) -> Option<Scheme> {
    BUILT_IN.into_iter().chain([ALIAS]).find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, scheme)| scheme)
}

fn read(file: &Path) -> Result<ThemeFile, String> {
    let parsed = qed_files::read_json(file).map_err(|error| error.to_string())?;
    parsed.map(|parsed| parsed.value).ok_or_else(|| format!("there is no theme file {}", file.display()))
}
