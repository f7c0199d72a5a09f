//! A program in a real pseudo-terminal, and what a person would see of it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Condvar, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::PATIENCE;

const ROWS: u16 = 200;
const COLUMNS: u16 = 200;

struct Display {
    parser: vt100::Parser,
    bells: usize,
    is_closed: bool,
}

pub struct Terminal {
    child: Child,
    keyboard: File,
    display: Arc<(Mutex<Display>, Condvar)>,
}

impl Terminal {
    #[expect(unsafe_code, reason = "a controlling terminal can only be taken between fork and exec")]
    pub fn open(mut command: Command) -> Self {
        #[cfg(target_os = "linux")]
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        #[cfg(not(target_os = "linux"))]
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)
            .and(grantpt(&master))
            .and(unlockpt(&master))
            .unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let line = File::from(rustix::fs::open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap());
        rustix::termios::tcsetwinsize(
            &line,
            rustix::termios::Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
        command.env("TERM", "xterm").stdin(line.try_clone().unwrap()).stdout(line.try_clone().unwrap()).stderr(line);
        // SAFETY: both are bare system calls, which allocate nothing.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        let (child, keyboard) = (command.spawn().unwrap(), File::from(master));
        let display = Arc::new((
            Mutex::new(Display { parser: vt100::Parser::new(ROWS, COLUMNS, 0), bells: 0, is_closed: false }),
            Condvar::new(),
        ));
        let (mut output, shared) = (keyboard.try_clone().unwrap(), Arc::clone(&display));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut display = shared.0.lock().unwrap();
                display.parser.process(&buffer[..length]);
                display.bells += buffer[..length].iter().filter(|byte| **byte == 7).count();
                shared.1.notify_all();
            }
            shared.0.lock().unwrap().is_closed = true;
            shared.1.notify_all();
        });
        Self { child, keyboard, display }
    }

    /// Gives the screen once `is_ready` holds for it.
    #[track_caller]
    pub fn wait_until(&self, what: &str, is_ready: impl Fn(&str) -> bool) -> String {
        let is_waiting = |display: &mut Display| !display.is_closed && !is_ready(&display.parser.screen().contents());
        let screen = self
            .display
            .1
            .wait_timeout_while(self.display.0.lock().unwrap(), PATIENCE, is_waiting)
            .unwrap()
            .0
            .parser
            .screen()
            .contents();
        assert!(is_ready(&screen), "the screen never showed {what}:\n{screen}");
        screen
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_for_bell(&self) {
        let is_silent = |display: &mut Display| display.bells == 0 && !display.is_closed;
        assert!(
            self.display.1.wait_timeout_while(self.display.0.lock().unwrap(), PATIENCE, is_silent).unwrap().0.bells > 0
        );
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.display.0.lock().unwrap().parser.screen_mut().set_size(rows, columns);
        let size = rustix::termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(&self.keyboard, size).unwrap();
    }

    /// The screen with its colours and modes.
    pub fn screen(&self) -> vt100::Screen {
        self.display.0.lock().unwrap().parser.screen().clone()
    }

    pub fn paste(&mut self, text: &str) {
        assert!(self.screen().bracketed_paste(), "a paste would pass for typing");
        self.press(&format!("\x1b[200~{}\x1b[201~", text.replace('\n', "\r")));
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line of chat at its prompt.
    #[track_caller]
    pub fn enter(&mut self, line: &str) {
        self.wait_for_prompt();
        self.press(line);
        self.wait_until("the line", |screen| screen.trim_end().ends_with(line));
        self.press("\r");
    }

    #[track_caller]
    pub fn wait_for_prompt(&self) -> String {
        self.wait_until("chat's prompt", |screen| screen.trim_end().ends_with('›'))
    }

    /// Answers the approval dialog.
    #[track_caller]
    pub fn answer(&mut self, keys: &str) -> String {
        let screen = self.wait_until("a dialog", |screen| screen.trim_end().ends_with("Allow?"));
        self.press(&format!("{keys}\r"));
        self.wait_until("the dialog closed", |now| {
            !now.contains("Allow?") || now.matches(", request ").count() > screen.matches(", request ").count()
        });
        screen
    }

    /// The exit code and the last screen.
    pub fn finish(mut self) -> (i32, String) {
        let (display, waited) = self
            .display
            .1
            .wait_timeout_while(self.display.0.lock().unwrap(), PATIENCE, |display| !display.is_closed)
            .unwrap();
        let screen = display.parser.screen().contents();
        drop(display);
        assert!(!waited.timed_out(), "it never ended:\n{screen}");
        (self.child.wait().unwrap().code().unwrap_or(-1), screen)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
