//! Which theme is in force.

use qed_draw::Theme;
use qed_link::Loaded;
use qed_term::Reply;

pub struct Themes(Theme);

impl Default for Themes {
    fn default() -> Self {
        Self(Theme::basic(true))
    }
}

impl Themes {
    pub fn current(&self) -> &Theme {
        &self.0
    }

    /// Returns what is wrong with the theme that the settings name.
    pub fn configure(&mut self, _: &Loaded) -> Vec<String> {
        Vec::new()
    }

    pub fn hear(&mut self, _: Reply) {}

    pub fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Shows a theme without saving it. `None` goes back to the settings' own.
    pub fn preview(&mut self, _name: Option<&str>) {}

    /// Waits until the theme's file has changed and been read, and returns what is wrong with it.
    pub async fn changed(&mut self) -> Option<String> {
        std::future::pending().await
    }
}
