//! `wisp notify`.

use clap::Args;
use wisp_proto::v1::Notice;
use wisp_types::Failure;
use wisp_types::event::{Notified, Route};

use crate::daemon::Daemon;
use crate::error::Result;
use crate::render::STRONG;
use crate::terminal;

#[derive(Args)]
pub struct Notify {
    /// At most 256 characters are shown
    message: String,
    #[arg(long, default_value = "wisp")]
    title: String,
    #[arg(long)]
    subtitle: Option<String>,
    /// Play the system's sound with it
    #[arg(long)]
    sound: bool,
}

impl Notify {
    pub async fn run(self) -> Result {
        let notice = Notice {
            title: self.title,
            subtitle: self.subtitle.unwrap_or_default(),
            body: self.message,
            sound: self.sound,
        };
        let Notified { title, body, route, reason, .. } =
            Daemon::connect().await?.inbox().notify(notice).await?.get_ref().parse()?;
        let route = route
            .ok_or_else(|| Failure::runtime(format!("no notification was posted: {}", reason.unwrap_or_default())))?;
        if route == Route::Bell {
            terminal::ring();
            terminal::say(STRONG, &format!("{title}: {body}"));
        }
        terminal::print(&format!("notification posted via {route}"))
    }
}
