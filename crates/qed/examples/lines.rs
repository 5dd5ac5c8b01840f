//! Takes each line of input as a prompt or a slash command, and answers with a line of JSON.
//!
//!     printf 'hello\n/session\n' | cargo run --example lines -- [SESSION]

#![expect(clippy::print_stdout, reason = "an example is a program")]

use qed::{Session, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    qed::serve_helpers();
    let builder = std::env::args().nth(1).into_iter().fold(Session::builder(), qed::Builder::resume);
    let mut session = builder.open().await?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let reply = match line.starts_with('/') {
            true => session.command(line).await.map(|report| json!({"data": report.data})),
            false => session.prompt(line).await.map(|outcome| json!({"text": outcome.text, "error": outcome.error})),
        };
        println!("{}", reply.unwrap_or_else(|error| json!({"error": error.to_string()})));
    }
    session.close().await;
    Ok(())
}
