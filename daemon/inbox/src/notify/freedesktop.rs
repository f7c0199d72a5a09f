//! A banner on the session bus.

use std::time::Duration;

use notify_rust::{Notification, NotificationResponse, Timeout, Urgency};
use tokio::sync::oneshot::Receiver;

use super::{Banner, Report};

/// A service that hangs must not keep this process for ever.
const PATIENCE: Duration = Duration::from_secs(30);

fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn notification(banner: &Banner, reads_markup: bool) -> Notification {
    let body =
        if banner.subtitle.is_empty() { banner.body.clone() } else { format!("{}\n{}", banner.subtitle, banner.body) };
    let mut notification = Notification::new();
    notification.appname("wisp").summary(&banner.title).body(&if reads_markup { escape_markup(&body) } else { body });
    if banner.sound {
        notification.sound_name("message-new-instant");
    }
    if banner.is_request {
        notification.icon("dialog-question").timeout(Timeout::Never).urgency(Urgency::Normal);
    }
    for button in banner.yes.iter().chain(&banner.no) {
        notification.action(&button.key, &button.label);
    }
    notification
}

pub fn show(banner: &Banner, mut is_gone: Receiver<()>) -> Result<(), String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(|error| error.to_string())?;
    let showing = async {
        let abilities =
            tokio::task::spawn_blocking(notify_rust::get_capabilities).await.map_err(|error| error.to_string())?;
        let reads_markup = abilities.map_err(|error| error.to_string())?.iter().any(|ability| ability == "body-markup");
        notification(banner, reads_markup).show_async().await.map_err(|error| error.to_string())
    };
    let shown = runtime.block_on(async {
        let handle = tokio::time::timeout(PATIENCE, showing).await.map_err(|error| error.to_string())??;
        Report::Shown.send();
        let mut is_up = banner.is_request;
        while is_up {
            is_up = false;
            let waiting = handle.wait_for_action_async(|response| {
                // A key may be forged, so the banner goes on waiting for the real one.
                is_up = !matches!(response, NotificationResponse::Closed(_));
                if let NotificationResponse::Action(key) = response {
                    Report::Pressed(key.clone()).send();
                }
            });
            tokio::select! {
                () = waiting => {}
                _ = &mut is_gone => drop(tokio::time::timeout(PATIENCE, handle.close_async()).await),
            }
        }
        Ok(())
    });
    runtime.shutdown_background();
    shown
}
