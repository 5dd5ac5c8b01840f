//! Has the agent make a check pass, and exits as the verdict says. Whatever needs a yes gets a no, with a reason.
//!
//!     cargo run --example verified_fix -- 'cargo test'

#![expect(clippy::print_stdout, reason = "an example is a program")]

use std::process::ExitCode;

use qed::{Answer, Decision, Event, Question, Session};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    qed::serve_helpers();
    let check = std::env::args().nth(1).ok_or("give a command that fails now")?;
    let builder = Session::builder().check(&check).setting("maxTurns", 30).on_question(|question| async move {
        let Question::Approve(approval) = question else { return None };
        println!("refused: {}", approval.subject);
        Some(Answer::Decided(Decision::No { because: "find a way that needs no approval".into() }))
    });
    let mut session = builder.open().await?;

    let mut work = session.prompt(format!("Make `{check}` pass."));
    let control = work.control();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| control.cancel()) });
    while let Some(event) = work.next().await {
        if let Event::CheckEnd { phase, passed, .. } = event {
            println!("{phase:?}: {}", if passed { "green" } else { "red" });
        }
    }
    let outcome = work.await?;
    println!("{}: {}", outcome.verdict, outcome.error.as_deref().unwrap_or(outcome.verdict.meaning()));
    println!("to go on: qed resume {}", session.id());
    Ok(outcome.status.exit_code().into())
}
