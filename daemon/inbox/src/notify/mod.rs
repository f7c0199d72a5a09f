//! Desktop notifications.
//!
//! Each is shown by a process of its own, which takes it down when its standard input closes. So a banner goes with
//! its request even if the daemon is killed, macOS gets the main thread that it needs, and a fault on the session bus
//! costs one banner.

#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "freedesktop.rs")]
mod desktop;
mod limit;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use limit::Limit;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};
use wisp_store::Recorder;
use wisp_store::config::Notifications;
use wisp_store::secrets::Markers;
use wisp_types::event::{Delivery, Notified, Route};
use wisp_types::text::{clip, inert, inert_line};

pub const MAX_TITLE_CHARS: usize = 64;
pub const MAX_BODY_CHARS: usize = 256;
/// A notification service may have to be started first.
const PATIENCE: Duration = Duration::from_secs(5);

/// All of its text is inert, and none of it is markup.
#[derive(Default, Serialize, Deserialize)]
pub struct Banner {
    pub(crate) title: String,
    pub(crate) subtitle: String,
    pub(crate) body: String,
    pub(crate) sound: bool,
    /// It stays until it is taken down.
    pub(crate) is_request: bool,
    pub(crate) yes: Option<Button>,
    pub(crate) no: Option<Button>,
    /// On macOS no button of a banner answers. One opens a dialog with this text, and this way to say yes.
    pub(crate) review: Option<(String, Button)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Button {
    pub key: String,
    pub label: String,
}

impl Banner {
    pub fn message(title: &str, subtitle: &str, body: &str, sound: bool) -> Self {
        Self { title: title.into(), subtitle: subtitle.into(), body: body.into(), sound, ..Self::default() }
    }

    /// Masked first, since a secret that has been cut cannot be told for one.
    fn fit_to_show(&mut self, markers: &Markers) {
        for text in [&mut self.title, &mut self.subtitle] {
            *text = clip(&inert_line(&markers.mask_output(text)), MAX_TITLE_CHARS).into();
        }
        self.body = clip(&inert(&markers.mask_output(&self.body)), MAX_BODY_CHARS).into();
    }

    fn event(&self, source: &str, outcome: Delivery, route: Option<Route>, reason: Option<String>) -> Notified {
        Notified { title: self.title.clone(), body: self.body.clone(), source: source.into(), outcome, route, reason }
    }
}

/// What a banner's process says, one a line.
#[derive(Serialize, Deserialize)]
enum Report {
    Shown,
    Failed(String),
    Pressed(String),
}

impl Report {
    fn send(&self) {
        // If the daemon has gone, standard input says so.
        _ = serde_json::to_string(self).map(|line| writeln!(io::stdout(), "{line}"));
    }
}

/// The banner's process: shows the one on standard input.
pub fn present() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let (gone, is_gone) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), drop(gone)));
    _ = desktop::show(&serde_json::from_str(&line)?, is_gone).map_err(|problem| Report::Failed(problem).send());
    Ok(())
}

/// A banner that is up, until this is dropped.
pub(crate) struct Shown {
    _input: ChildStdin,
    reports: Lines<BufReader<ChildStdout>>,
}

impl Shown {
    async fn report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.reports.next_line().await.ok()??).ok()
    }

    /// The key of the next button that is pressed. `None` once the banner has gone.
    pub async fn pressed(&mut self) -> Option<String> {
        if let Report::Pressed(key) = self.report().await? { Some(key) } else { None }
    }
}

/// Each has the rate limit to itself, so that a chatty model cannot hold up a request's banner.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Requests,
    Messages,
}

pub struct Notifier {
    program: PathBuf,
    limits: Mutex<[Limit; 2]>,
}

impl Notifier {
    pub(crate) fn new(program: PathBuf) -> Self {
        Self { program, limits: Mutex::default() }
    }

    pub(crate) fn take_turn(&self, lane: Lane, per_minute: usize) -> Result<(), Duration> {
        self.limits.lock()[lane as usize].take(Instant::now(), per_minute)
    }

    /// Posts a message that wants no answer, and records what came of it.
    pub async fn post(
        &self,
        mut banner: Banner,
        source: &str,
        settings: &Notifications,
        recorder: &Recorder,
    ) -> Notified {
        banner.fit_to_show(recorder.markers());
        let withheld = |outcome, reason: String| banner.event(source, outcome, None, Some(reason));
        let event = if !settings.enabled {
            withheld(Delivery::Disabled, "notifications.enabled is false".into())
        } else if let Err(wait) = self.take_turn(Lane::Messages, settings.per_minute) {
            let (most, seconds) = (settings.per_minute, wait.as_secs() + 1);
            withheld(
                Delivery::RateLimited,
                format!("notifications.perMinute is {most}; try again in {seconds} seconds"),
            )
        } else {
            self.show(&banner, source).await.0
        };
        recorder.record(event.clone());
        event
    }

    /// With no notification service, the event tells the client to ring its terminal's bell.
    pub(crate) async fn show(&self, banner: &Banner, source: &str) -> (Notified, Option<Shown>) {
        let started = tokio::time::timeout(PATIENCE, self.start(banner)).await;
        match started.unwrap_or_else(|_| Err(io::Error::other("it does not answer"))) {
            Ok(shown) => (banner.event(source, Delivery::Posted, Some(Route::Desktop), None), Some(shown)),
            Err(error) => {
                let reason = format!("there is no notification service: {error}");
                (banner.event(source, Delivery::Posted, Some(Route::Bell), Some(reason)), None)
            }
        }
    }

    async fn start(&self, banner: &Banner) -> io::Result<Shown> {
        // It gets the daemon's own session bus. A caller's could be a stand-in, there to read the secret.
        let mut command = Command::new(&self.program);
        let mut child =
            command.arg("banner").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        tokio::spawn(async move { child.wait().await });
        input.write_all((serde_json::to_string(banner)? + "\n").as_bytes()).await?;
        let mut shown = Shown { _input: input, reports: BufReader::new(output).lines() };
        match shown.report().await {
            Some(Report::Shown) => Ok(shown),
            Some(Report::Failed(problem)) => Err(io::Error::other(problem)),
            _ => Err(io::Error::other("the banner's process ended")),
        }
    }
}
