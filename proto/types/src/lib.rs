//! Plain data that every part of wisp shares. Nothing here does IO.

pub mod agent;
pub mod changes;
pub mod chat;
pub mod encoding;
pub mod engine;
pub mod event;
pub mod extension;
pub mod fact;
mod failure;
mod grant;
pub mod id;
mod level;
pub mod pull;
pub mod report;
pub mod request;
pub mod schema;
mod summary;
pub mod text;
pub mod thread;
mod update;
pub mod verification;
pub mod view;

pub use failure::{Failure, FailureKind};
pub use grant::{Audience, Grant};
pub use level::{Level, Mode, Scope, Threshold};
pub use update::{Stream, Update};

/// The release that this binary belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Declares an enum whose variants have one name in JSON, on the command line and on screen.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err(format!("`{text}` is not one of {}", [$($text),+].join(", "))),
                }
            }
        }
    };
}
