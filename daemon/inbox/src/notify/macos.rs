//! A banner in Notification Centre.
//!
//! The system reports a button that it cannot match as the first one, so no button answers: one opens a dialog.

use std::process::Stdio;

use notify_rust::Notification;
use tokio::process::Command;
use tokio::sync::oneshot::{self, Receiver};

use super::{Banner, Button, Report};

/// The request reaches AppleScript as arguments, never as script. Return presses the button that says no.
const DIALOG: &str = "on run {heading, body, refusal, consent}
    activate
    button returned of (display dialog body with title heading buttons {\"Later\", refusal, consent} \
        default button refusal cancel button \"Later\" with icon caution)
end run";

/// The key of the button that the person chose.
async fn review(title: &str, text: &str, no: &Button, yes: &Button) -> Option<String> {
    let mut command = Command::new("/usr/bin/osascript");
    // The title comes first and is wisp's own, so nothing after it is read as an option.
    command
        .args(["-e", DIALOG, title, text, &no.label, &yes.label])
        .env_clear()
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command.output().await.ok()?;
    [no, yes]
        .into_iter()
        .find(|button| output.stdout.trim_ascii() == button.label.as_bytes())
        .map(|button| button.key.clone())
}

pub fn show(banner: &Banner, mut is_gone: Receiver<()>) -> Result<(), String> {
    let mut notification = Notification::new();
    notification.summary(&banner.title).subtitle(&banner.subtitle).body(&banner.body);
    if banner.sound {
        notification.sound_name("Glass");
    }
    let (Some((text, yes)), Some(no)) = (&banner.review, &banner.no) else {
        // It is sent when its handle is dropped.
        return notification.show().map(drop).map(|()| Report::Shown.send()).map_err(|error| error.to_string());
    };
    let handle = notification.action("review", "Review").show().map_err(|error| error.to_string())?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
    Report::Shown.send();
    let (open, is_opened) = oneshot::channel();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let reviewing = async {
                is_opened.await.ok()?;
                review(&banner.title, text, no, yes).await
            };
            let key = runtime.block_on(async {
                tokio::select! { key = reviewing => key, _ = &mut is_gone => None }
            });
            key.into_iter().for_each(|key| Report::Pressed(key).send());
            // Nothing else interrupts the main thread's wait.
            std::process::exit(0);
        });
        // This has to be the main thread, whose run loop delivers the click.
        handle.wait_for_action(|action| _ = (action != "__closed").then(|| open.send(())));
    });
    Ok(())
}
