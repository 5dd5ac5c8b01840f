//! pi's RPC protocol, on the standard streams. It is a front end of the same host as the screen, on the host's thread.

mod commands;
mod desk;
mod dialogs;
mod entries;
pub mod stdio;
mod updates;

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::FuturesUnordered;
use qed_agent::CommandError;
use qed_config::Config;
use qed_link::{ScreenEnd, Update};
use qed_session::Session;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep_until;

use self::commands::Command;
use self::desk::{Desk, Sender};
use self::dialogs::{Dialogs, Response};
use self::stdio::{BadLine, Lines, Output};
use crate::cli::Flags;
use crate::setup::Extras;
use crate::{host, signals};

/// More than the host lets wait, so that what it has refused is soon out of the way.
const MAX_TASKS: usize = 512;
const BYTES_PER_WRITE: usize = 64 << 10;

/// Returns the exit code.
pub async fn serve(flags: &Flags, config: Config, session: Session) -> Result<u8, CommandError> {
    let signalled = signals::cancellation().map_err(CommandError::failed)?;
    let (front_end, host_end) = qed_link::pair();
    let held = host::for_program(flags, config, session, Extras::default(), host_end, signalled.child_token(), false);
    let (served, held) = tokio::join!(converse(front_end, Dialogs::new(flags.io.answer_timeout)), held);
    held?;
    stdio::exit_code(served, &signalled)
}

enum Heard {
    Line(Result<(Sender, Record), (Sender, String)>),
    End,
    Update(Option<Update>),
    Silence,
}

enum Record {
    Command(Command),
    Response(Response),
}

/// Until the host is gone. Nothing is read while output waits, so neither side can pile anything up.
async fn converse(ScreenEnd { orders, mut updates }: ScreenEnd, mut dialogs: Dialogs) -> io::Result<()> {
    let (mut lines, output) = (Lines::open(), Output::open());
    let (desk, is_held) = (&Desk::new(orders), &Cell::new(false));
    let (mut handlers, mut put_off) = (FuturesUnordered::new(), VecDeque::new());
    loop {
        // A command that holds up the others may itself wait for the answer to an extension's dialog.
        let is_free = !is_held.get() || dialogs.is_open();
        let listens = desk.is_open() && is_free && desk.tasks.borrow().len() + put_off.len() < MAX_TASKS;
        let hearing = async {
            if let Some(line) = put_off.pop_front_if(|_| !is_held.get()) {
                return Heard::Line(Ok(line));
            }
            tokio::select! {
                line = lines.next(), if listens => line.map_or(Heard::End, parse),
                update = updates.recv() => Heard::Update(update),
                Some(()) = OptionFuture::from(dialogs.deadline().map(sleep_until)) => Heard::Silence,
            }
        };
        let heard = tokio::select! {
            biased;
            Some(()) = handlers.next() => None,
            heard = hearing => Some(heard),
        };
        match heard {
            None => {}
            Some(Heard::Line(Ok(line @ (_, Record::Command(_))))) if is_held.get() => put_off.push_back(line),
            Some(Heard::Line(Ok((sender, Record::Command(command))))) => {
                let holds = !command.is_long();
                is_held.set(holds);
                handlers.push(async move {
                    desk.obey(sender, command).await;
                    is_held.set(is_held.get() && !holds);
                });
            }
            Some(Heard::Line(Ok((_, Record::Response(response))))) => dialogs.hear(response, desk),
            Some(Heard::Line(Err((sender, fault)))) => desk.reply(&sender, Err(fault)),
            Some(Heard::Silence) => dialogs.give_up(desk),
            Some(Heard::End) => desk.hang_up(),
            Some(Heard::Update(Some(update))) => desk.take(update, &mut dialogs),
            Some(Heard::Update(None)) => break,
        }
        if updates.is_empty() || desk.out.borrow().len() >= BYTES_PER_WRITE {
            let out = desk.out.take();
            output.write(&out).await?;
            if !out.is_empty() && handlers.is_empty() && desk.tasks.borrow().is_empty() {
                lines.linger();
            }
        }
    }
    desk.abandon();
    while handlers.next().await.is_some() {}
    output.write(&desk.out.take()).await
}

fn parse(line: Result<Value, BadLine>) -> Heard {
    let record = match line {
        Ok(record) => record,
        Err(BadLine { fault, head }) => {
            return Heard::Line(Err((Sender { id: head.get("id").cloned(), command: "parse".into() }, fault)));
        }
    };
    let kind = record["type"].as_str();
    let sender = Sender { id: record.get("id").cloned(), command: kind.unwrap_or("parse").into() };
    let read = match kind {
        None => Err("a command is an object with a `type`".into()),
        Some("extension_ui_response") => Ok(Record::Response(Response(record))),
        Some(_) => Command::deserialize(record).map(Record::Command).map_err(|error| error.to_string()),
    };
    Heard::Line(match read {
        Ok(record) => Ok((sender, record)),
        Err(fault) => Err((sender, fault)),
    })
}
