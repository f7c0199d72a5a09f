fn main() -> std::process::ExitCode {
    wisp::wisp_tui()
}
