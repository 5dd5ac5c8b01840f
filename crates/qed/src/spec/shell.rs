//! `qed spec`.

use clap::Subcommand;
use qed_agent::{CommandError, Events, Person};

use super::grammar::Verb;
use super::sitting::Sitting;
use crate::families::{Call, Exit, Family};
use crate::missions::Desk;
use crate::{front, setup, signals};

pub const FAMILY: Family = Family { name: "spec", grammar: Verb::augment_subcommands, run: |call| Box::pin(run(call)) };

async fn run(call: Call) -> Exit {
    let (verb, console) = (call.subcommand()?, call.console);
    let config = setup::settle_trust(&call.flags, call.config()?, &console)?;
    config.warnings.iter().for_each(|warning| console.warn(warning));
    let ((events, received), (person, questions)) = (Events::channel(), Person::channel());
    let sitting = Sitting {
        desk: Desk::open(call)?,
        config,
        person: if console.may_ask() && console.has_person() { person } else { Person::default() },
        events,
        cancel: signals::cancellation().map_err(CommandError::failed)?,
        accounts: None,
        said: String::new(),
        command: "qed spec",
    };
    let (report, status) = front::oversee(console, &sitting.config, (received, questions), sitting.obey(verb)).await?;
    Ok(sitting.desk.call.print(&report)?.max(status.exit_code()))
}
