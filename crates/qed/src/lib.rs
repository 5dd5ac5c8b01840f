//! A terminal coding agent that proves its work.

mod acp;
mod app;
mod auth;
mod cli;
mod front;
mod host;
mod jobs;
mod mcp;
mod prompt;
mod proof;
mod rpc;
mod session;
mod setup;
mod share;
mod signals;
mod update;

use std::process::ExitCode;

/// The `qed` program.
pub fn main() -> ExitCode {
    qed_pdf::serve_if_asked();
    let invocation = match cli::parse(std::env::args_os(), &setup::command_specs()) {
        Ok(invocation) => invocation,
        Err(error) => return cli::refuse(&error),
    };
    for (name, value) in invocation.flags.variables() {
        #[expect(unsafe_code, reason = "every child, whoever starts it, should see what the flags say")]
        // SAFETY: no other thread exists yet.
        unsafe {
            std::env::set_var(name, value);
        }
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system refused the descriptors that an event loop needs");
    let code = runtime.block_on(app::run(invocation));
    runtime.block_on(qed_llm::renewals_saved());
    qed_exec::stop_background();
    // Dropping the tasks kills the processes that they own. A search still running on another thread is not waited for.
    runtime.shutdown_background();
    qed_exec::stop_background();
    ExitCode::from(code)
}
