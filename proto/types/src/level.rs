//! The gate's vocabulary.

use crate::named_enum;

named_enum! {
    /// How much harm an action could do.
    pub enum Level {
        Safe = "safe",
        Moderate = "moderate",
        Dangerous = "dangerous",
    }
}

named_enum! {
    /// The lowest level at which the person is asked, strictest first.
    pub enum Threshold {
        Safe = "safe",
        Moderate = "moderate",
        Dangerous = "dangerous",
        Never = "never",
    }
}

impl Threshold {
    pub fn asks_at(self, level: Level) -> bool {
        match self {
            Self::Safe => true,
            Self::Moderate => level >= Level::Moderate,
            Self::Dangerous => level == Level::Dangerous,
            Self::Never => false,
        }
    }
}

named_enum! {
    /// What a session runs without asking, strictest first.
    #[derive(Default)]
    pub enum Mode {
        ReadOnly = "read-only",
        AskAll = "ask-all",
        #[default]
        Standard = "standard",
        AcceptEdits = "accept-edits",
        Autopilot = "autopilot",
    }
}

named_enum! {
    /// How long and where an approval holds, narrowest first.
    pub enum Scope {
        Once = "once",
        Session = "session",
        Project = "project",
        Always = "always",
    }
}

impl Scope {
    /// What a dialog calls it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Once => "this turn",
            Self::Session => "this session",
            Self::Project => "this project",
            Self::Always => "always",
        }
    }

    pub fn outlives_session(self) -> bool {
        self >= Self::Project
    }
}
