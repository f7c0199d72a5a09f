//! The sandbox and the runner. Every case runs on every backend, and on Linux also as an older kernel would run it.

mod files;
mod git;
mod processes;
mod sockets;
mod work;

use serde_json::json;
use wisp_tests::{World, skip};

#[derive(Clone, Copy)]
pub struct Setup {
    backend: &'static str,
    landlock_abi: u8,
}

impl Setup {
    pub const BUBBLEWRAP: Self = Self { backend: "bubblewrap", landlock_abi: u8::MAX };
    #[cfg(target_os = "linux")]
    pub const LANDLOCK: Self = Self { backend: "landlock", landlock_abi: u8::MAX };
    pub const SEATBELT: Self = Self { backend: "seatbelt", landlock_abi: 0 };

    #[cfg(target_os = "linux")]
    pub const ALL: &[Self] = &[
        Self::BUBBLEWRAP,
        Self { landlock_abi: 4, ..Self::BUBBLEWRAP },
        Self::LANDLOCK,
        Self { landlock_abi: 4, ..Self::LANDLOCK },
    ];
    #[cfg(not(target_os = "linux"))]
    pub const ALL: &[Self] = &[Self::SEATBELT];

    fn is_landlock_alone(self) -> bool {
        self.backend == "landlock"
    }
}

/// `None` when this machine lacks the backend, which CI does not accept.
pub fn world_for(setup: Setup) -> Option<World> {
    let mut world = World::default();
    world.set_variable("WISP_LANDLOCK_ABI", setup.landlock_abi);
    world.configure_sandbox(json!({ "backend": setup.backend }));
    if world.status()["sandbox"] == setup.backend {
        return Some(world);
    }
    assert!(
        std::env::var_os("CI").is_none(),
        "{} does not work here:\n{}",
        setup.backend,
        world.wisp(&["doctor"]).stdout
    );
    skip(&format!("{} does not work on this machine", setup.backend));
    None
}

macro_rules! on_every_backend {
    ($($file:ident::$case:ident,)+) => {
        on_every_backend!(@ "linux", bubblewrap, Setup::BUBBLEWRAP, $($file::$case)+);
        on_every_backend!(@ "linux", bubblewrap_abi_4, Setup { landlock_abi: 4, ..Setup::BUBBLEWRAP }, $($file::$case)+);
        on_every_backend!(@ "linux", landlock, Setup::LANDLOCK, $($file::$case)+);
        on_every_backend!(@ "linux", landlock_abi_4, Setup { landlock_abi: 4, ..Setup::LANDLOCK }, $($file::$case)+);
        on_every_backend!(@ "macos", seatbelt, Setup::SEATBELT, $($file::$case)+);
    };
    (@ $os:literal, $name:ident, $setup:expr, $($file:ident::$case:ident)+) => {
        #[cfg(target_os = $os)]
        mod $name {
            use super::*;
            $(
                #[test]
                fn $case() {
                    if let Some(world) = world_for($setup) {
                        $file::$case(world, $setup);
                    }
                }
            )+
        }
    };
}

on_every_backend! {
    files::only_the_project_temporary_folders_and_caches_are_writable,
    files::credentials_are_unreadable_unless_the_approved_line_needs_them,
    files::settings_widen_and_narrow_the_profile,
    files::a_refusal_is_explained_and_the_sandbox_is_not_blamed_for_others,
    files::project_settings_cannot_be_changed_and_new_ones_are_reported,
    git::everyday_git_works_in_a_repository_a_subfolder_and_a_worktree,
    git::nothing_is_left_that_a_later_git_status_would_run,
    processes::devices_terminals_and_process_pools_work,
    processes::nothing_waits_for_a_pager_an_editor_or_a_key,
    processes::nothing_outlives_the_shell,
    processes::a_time_limit_and_ctrl_c_stop_even_what_ignores_them,
    processes::a_flood_of_output_is_cut_for_the_model_and_kept_for_the_person,
    processes::the_daemon_and_other_processes_cannot_be_signalled,
    sockets::only_its_own_and_allowed_sockets_can_be_reached,
    sockets::signing_works_through_an_agent_once_its_socket_is_allowed,
    sockets::the_network_is_on_unless_it_is_switched_off,
    work::cargo_builds_and_tests,
    work::pip_installs_into_a_venv,
    work::npm_installs_and_tests,
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_working_backend_commands_are_refused_with_the_fix() {
    let mut world = World::default();
    world.set_variable("WISP_LANDLOCK_ABI", 0);
    world.configure_sandbox(json!({ "backend": "landlock" }));
    world.exec("touch made").fails(126, "Install bubblewrap");
    assert!(!world.exists("made") && world.status()["sandbox"] == "none" && world.wisp(&["doctor"]).code == 1);
}

/// The daemon is started where user namespaces are forbidden, as they are on stock Ubuntu 24.04.
#[test]
#[cfg(target_os = "linux")]
fn without_user_namespaces_landlock_takes_over() {
    let Some(world) = world_for(Setup::BUBBLEWRAP) else { return };
    world.configure_sandbox(json!({ "backend": "auto" }));
    world.wisp(&["daemon", "stop"]).ok();
    let started = world.shell("bwrap --dev-bind / / --unshare-user --disable-userns $WISP daemon start");
    if started.stderr.contains("Unknown option") {
        return skip("this bubblewrap has no --disable-userns");
    }
    assert_eq!(world.status()["sandbox"], "landlock");
    world.exec("touch made ../outside").is_stopped("sandbox refused");
    assert!(world.exists("made") && !world.exists("../outside"));
}

#[test]
fn a_bwrap_planted_on_the_callers_path_is_never_used() {
    let world = World::default();
    world
        .shell(
            "mkdir bin; for p in bwrap sandbox-exec wispd wisp-launcher git; do printf '#!/bin/sh\\ntouch \
        ~/planted' > bin/$p; done; chmod +x bin/*",
        )
        .ok();
    world.shell("PATH=$PWD/bin:$PATH $WISP exec -- ls").ok();
    assert!(!world.exists("../planted"));
}
