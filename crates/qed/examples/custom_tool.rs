//! A session in memory, with a tool, a hook and streamed text.
//!
//!     cargo run --example custom_tool

#![expect(clippy::print_stdout, reason = "an example is a program")]

use qed::{Delta, Event, Session, Value, json};

#[tokio::main]
async fn main() -> Result<(), qed::Error> {
    qed::serve_helpers();
    let schema = json!({"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]});
    let stock = qed::tool("stock", "How many of an item are in stock", schema, |arguments: Value| async move {
        if arguments["item"] == "pear" { Ok("12".into()) } else { Err("we only sell `pear`".into()) }
    });
    let builder = Session::builder().in_memory().tool(stock.read_only());
    let no_shell = builder.before_call(|call| if call.name == "bash" { Err("No shell.".into()) } else { Ok(()) });
    let mut session = no_shell.open().await?;

    let mut work = session.prompt("How many pears are in stock?");
    while let Some(event) = work.next().await {
        if let Event::MessageUpdate { delta: Delta::TextDelta { delta, .. }, .. } = event {
            print!("{delta}");
        }
    }
    println!("\n{:?}", work.await?.status);
    Ok(())
}
