//! A terminal coding agent that proves its work.

fn main() -> std::process::ExitCode {
    qed::main()
}
