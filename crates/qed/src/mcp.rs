//! `qed mcp`, with pi's exit codes.

use std::ffi::OsString;

use clap::Parser;
use clap::error::ErrorKind;
use qed_agent::{CommandError, Event, Events, Person, Report, Stop};
use qed_config::Config;
use qed_mcp::cli::Command;
use qed_secrets::{Secrets, Sources};

use crate::front::{Console, attend};
use crate::signals;

/// `words` are those after `mcp`, as they were typed. Returns the exit code.
pub async fn run(words: Vec<OsString>, config: Config, console: &Console) -> Result<u8, CommandError> {
    let command = match Command::try_parse_from(if words.is_empty() { vec!["--help".into()] } else { words }) {
        Ok(command) => command,
        Err(error) => {
            let _ = error.print();
            return Ok((error.kind() != ErrorKind::DisplayHelp).into());
        }
    };
    let quit = signals::cancellation().map_err(CommandError::failed)?;
    let secrets = Secrets::new(Sources { workspace: Some(config.cwd.clone()), agent_dir: config.dirs.agent.clone() });
    let ((events, mut notices), (person, questions)) = (Events::channel(), Person::channel());
    let person = if console.has_person() { person } else { Person::default() };
    let show = async {
        while let Some(Event::Notice { message }) = notices.recv().await {
            console.report(&Report::text(&message, message.as_str().into()), false);
        }
    };
    // Notices go to standard output, as in pi, so the dialog gets none: its channel only says when to stop.
    let (working, no_notices) = Events::channel();
    let work = async {
        let _working = working;
        quit.run_until_cancelled(command.run(&config, secrets, person, events)).await
    };
    match tokio::join!(biased; work, show, attend(no_notices, questions)).0.ok_or_else(Stop::cancelled)? {
        Ok((report, is_well)) => Ok(console.report(&report, true).max((!is_well).into())),
        Err(reason) => {
            console.tell(&reason);
            Ok(1)
        }
    }
}
