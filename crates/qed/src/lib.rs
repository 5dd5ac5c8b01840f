//! A terminal coding agent that proves its work, as a library.
//!
//! ```no_run
//! # async fn example() -> Result<(), qed::Error> {
//! let mut session = qed::Session::builder().in_memory().check("cargo test").open().await?;
//! let mut work = session.prompt("Make the failing test pass");
//! while let Some(event) = work.next().await {
//!     if let qed::Event::MessageUpdate { delta: qed::Delta::TextDelta { delta, .. }, .. } = event {
//!         print!("{delta}");
//!     }
//! }
//! let outcome = work.await?;
//! println!("{}: {}", outcome.verdict, outcome.verdict.meaning());
//! # Ok(())
//! # }
//! ```
//!
//! A [`Builder`] describes a [`Session`], whose prompts and commands are [`Work`]. A session has the settings,
//! credentials, sandbox and policy that the `qed` program has. It prints nothing and sets no environment variable.

#![warn(missing_docs)]

mod acp;
mod app;
mod auth;
mod cli;
mod doctor;
mod eval;
mod families;
pub mod fleet;
mod front;
mod host;
mod import;
mod inference;
mod jobs;
mod mcp;
mod missions;
mod packages;
mod prompt;
mod proof;
mod remote;
mod roles;
mod routing;
mod rpc;
mod sdk;
mod search;
mod session;
mod setup;
mod share;
mod signals;
mod spec;
mod update;
mod upkeep;

use std::process::ExitCode;

#[doc(inline)]
pub use qed_agent::{
    Admission, Answer, Approval, Body, CallContext, CancellationToken, Cause, CheckPhase, Choice, ChoiceOption, Claim,
    CompactionReason, CompactionResult, Decision, Effect, Event, Hook, Outcome, Permit, Question, Report, Retry, Run,
    Selection, Status, Stop, Tool, ToolOutput, Verdict, async_trait,
};
#[doc(inline)]
pub use qed_config::ConfigError;
#[doc(inline)]
pub use qed_llm::{
    AssistantMessage, Block, Cost, Delta, JsonObject, Message, Part, StopReason, Thinking, ToolCall, Usage,
};
#[doc(no_inline)]
pub use serde_json::{Value, json};

pub use self::sdk::{Builder, Control, Error, FnTool, Session, Work, tool};

/// Lets sessions read PDFs and web pages and run codemode scripts, and a [`fleet`] wake its agents. Call it first thing in `main`.
///
/// That work is done in a child process, which is this same program. In such a child, this does the work and exits.
/// In a program that never calls it, the model gets an error in place of the PDF or the script's result.
pub fn serve_helpers() {
    qed_pdf::serve_if_asked();
    qed_web::serve_if_asked();
    qed_codemode::serve_if_asked();
    fleet::serve_if_asked();
}

/// A provider may have voided the old token, so a new one must reach the disk before the process ends.
async fn renewals_saved() {
    qed_llm::renewals_saved().await;
    qed_mcp::auth::renewals_saved().await;
}

/// The whole `qed` program, which takes this process's arguments, signals and terminal for its own.
pub fn main() -> ExitCode {
    serve_helpers();
    let invocation = match cli::parse(std::env::args_os(), &setup::command_specs()) {
        Ok(invocation) => invocation,
        Err(error) => match cli::parse_with_foreign(std::env::args_os().collect(), &setup::command_specs()) {
            Some(invocation) if setup::has_extensions(&invocation.flags) => invocation,
            _ => return cli::refuse(error),
        },
    };
    for (name, value) in invocation.flags.variables() {
        #[expect(unsafe_code, reason = "every child, whoever starts it, should see what the flags say")]
        // SAFETY: no other thread exists yet.
        unsafe {
            std::env::set_var(name, value);
        }
    }
    ExitCode::from(to_the_end(app::run(invocation)))
}

/// Does the one piece of work that a process is for, and cleans up after it.
fn to_the_end<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system refused the descriptors that an event loop needs");
    let done = runtime.block_on(work);
    runtime.block_on(renewals_saved());
    qed_exec::stop_background();
    // Dropping the tasks kills the processes that they own. A search still running on another thread is not waited for.
    runtime.shutdown_background();
    qed_exec::stop_background();
    done
}
