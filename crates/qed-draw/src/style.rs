//! How text looks, by the roles of its colours.

use anstyle::{Color, Effects};

macro_rules! roles {
    ($($role:ident)*) => {
        /// What a colour is for. The names are those of pi's theme files, but for the last four, which are derived.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Role { $($role,)* }

        impl Role {
            pub const ALL: &[Self] = &[$(Self::$role,)*];
            pub const NAMES: &[&str] = &[$(stringify!($role),)*];
        }
    };
}

roles! {
    Accent Border BorderAccent BorderMuted Success Error Warning Muted Dim Text ThinkingText SelectedBg ScrollbarTrack
    ScrollbarThumb SearchMatchBg SearchMatchText UserMessageBg UserMessageText CustomMessageBg CustomMessageText
    CustomMessageLabel ToolPendingBg ToolSuccessBg ToolErrorBg ToolTitle ToolOutput MdHeading MdLink MdLinkUrl MdCode
    MdCodeBlock MdCodeBlockBorder MdQuote MdQuoteBorder MdHr MdListBullet ToolDiffAdded ToolDiffRemoved
    ToolDiffContext SyntaxComment SyntaxKeyword SyntaxFunction SyntaxVariable SyntaxString SyntaxNumber SyntaxType
    SyntaxOperator SyntaxPunctuation ThinkingOff ThinkingMinimal ThinkingLow ThinkingMedium ThinkingHigh ThinkingXhigh
    ThinkingMax BashMode
    AddedBg AddedWordBg RemovedBg RemovedWordBg
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ink {
    /// The terminal's own.
    #[default]
    Default,
    Role(Role),
    /// As a program's output asked for it.
    Exact(Color),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub fg: Ink,
    pub bg: Ink,
    pub effects: Effects,
}

pub const PLAIN: Style = Style { fg: Ink::Default, bg: Ink::Default, effects: Effects::new() };
pub const BOLD: Style = PLAIN.bold();
pub const DIM: Style = Role::Dim.text();
pub const MUTED: Style = Role::Muted.text();
pub const ACCENT: Style = Role::Accent.text();
pub const GOOD: Style = Role::Success.text();
pub const BAD: Style = Role::Error.text();
pub const CAUTION: Style = Role::Warning.text();

impl Role {
    pub const fn text(self) -> Style {
        PLAIN.colored(self)
    }
}

impl Style {
    pub const fn colored(self, role: Role) -> Self {
        Self { fg: Ink::Role(role), ..self }
    }

    pub const fn on(self, role: Role) -> Self {
        Self { bg: Ink::Role(role), ..self }
    }

    pub const fn bold(self) -> Self {
        self.with(Effects::BOLD)
    }

    pub const fn italic(self) -> Self {
        self.with(Effects::ITALIC)
    }

    pub const fn underline(self) -> Self {
        self.with(Effects::UNDERLINE)
    }

    pub const fn strikethrough(self) -> Self {
        self.with(Effects::STRIKETHROUGH)
    }

    pub const fn inverted(self) -> Self {
        self.with(Effects::INVERT)
    }

    const fn with(self, effects: Effects) -> Self {
        Self { effects: self.effects.insert(effects), ..self }
    }
}
