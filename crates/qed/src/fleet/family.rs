//! `qed fleet`.

use std::io;

use clap::Subcommand;
use qed_agent::{CommandError, Outcome, Report, Status, Stop};
use qed_draw::units::counted;
use qed_files::os::AsFd;
use qed_fleet::{Agent, Fleet, Letter, Since, views};
use qed_link::Update;
use serde_json::json;

use super::NewAgent;
use super::create::{create, selects_session};
use crate::cli::Flags;
use crate::families::{Call, Exit, Family};
use crate::front::{protocol, write_all};
use crate::{host, prompt, signals};

pub const FAMILY: Family =
    Family { name: "fleet", grammar: Verb::augment_subcommands, run: |call| Box::pin(run(call)) };

/// Named agents that outlive the terminal. Every command takes --json and --state-dir
#[derive(Subcommand)]
enum Verb {
    /// Make an idle agent, here or in --cwd, with the usual profile or --agent-dir
    Create {
        name: String,
        /// Work in a copy of the checkout
        #[arg(long)]
        worktree: bool,
        /// Flags of qed's, such as --model, --check or --session
        #[arg(last = true)]
        flags: Vec<String>,
    },
    /// Every agent, and how it stands
    List,
    /// How one agent stands, and what it needs
    Status { name: String },
    /// Give it a message, which is on the disk when this returns and is delivered once
    Send {
        name: String,
        /// Or --prompt-file FILE
        text: Vec<String>,
        /// Let the run in hand end first
        #[arg(long)]
        follow_up: bool,
        /// However often it is sent under this key, it is one message
        #[arg(long)]
        key: Option<String>,
        /// Print the answer, and exit as `qed -p` would
        #[arg(long)]
        wait: bool,
        /// A command or probe that must pass; the message gets a run of its own
        #[arg(long)]
        check: Vec<String>,
    },
    /// Follow what it does; --verbose shows all of each tool's output
    Receive {
        name: String,
        /// Replay its history first
        #[arg(long)]
        from_start: bool,
        /// Go on after the event that had this cursor
        #[arg(long, value_name = "CURSOR", conflicts_with = "from_start")]
        after: Option<String>,
    },
    /// Wait until it is done or needs a person, and print its last answer
    Wait { name: String },
    /// Cancel the run in hand
    Cancel {
        name: String,
        /// Also drop the messages that wait
        #[arg(long)]
        all: bool,
    },
    /// Open the screen on it, to watch, talk and answer its questions; Ctrl-D detaches
    Attach { name: String },
    /// Stop it, erase its history and free its name
    Destroy { name: String },
}

async fn run(call: Call) -> Exit {
    let (verb, fleet) = (call.subcommand()?, Fleet::open(&call.dirs.state, None)?);
    match verb {
        Verb::Create { name, worktree, flags } => {
            let new = NewAgent {
                name,
                cwd: Some(call.cwd.clone()),
                agent_dir: None,
                worktree,
                flags: shaping(&call, flags)?,
            };
            let agent = create(&fleet, call.dirs.clone(), new, Some(&call.console)).await?;
            call.print(&views::status(&agent.status()?))
        }
        Verb::List => call.print(&views::list(&fleet.list()?)),
        Verb::Status { name } => call.print(&views::status(&fleet.get(&name)?.status()?)),
        Verb::Send { name, mut text, follow_up, key, wait, check } => {
            if has_unsaved_flags(&call.flags) || !(call.profile.model.is_empty() && call.profile.other.is_empty()) {
                return Err(CommandError::Usage("an agent keeps the flags that it was made with".into()));
            }
            text.splice(..0, call.flags.io.prompt_file.as_deref().map(prompt::read_flag_file).transpose()?);
            let letter = check.into_iter().fold(Letter::new(text.join(" ")), Letter::check);
            let letter = key.into_iter().fold(if follow_up { letter.follow_up() } else { letter }, Letter::key);
            send(&call, &fleet.get(&name)?, letter, wait).await
        }
        Verb::Receive { name, from_start, after } => {
            let since = after.map(|cursor| cursor.parse().map(Since::After)).transpose()?;
            receive(&call, &fleet.get(&name)?, since.unwrap_or(if from_start { Since::Start } else { Since::Now }))
                .await
        }
        Verb::Wait { name } => {
            let agent = fleet.get(&name)?;
            conclude(&call, &agent, agent.wait()).await
        }
        Verb::Cancel { name, all } => {
            let agent = fleet.get(&name)?;
            let (cancelled, dropped) = if all { agent.cancel_all().await? } else { (agent.cancel().await?, 0) };
            let run = if cancelled { format!("Cancelled the run of {name}.") } else { format!("{name} had no run.") };
            let more = if dropped > 0 { format!(" Dropped {}.", counted(dropped, "message")) } else { String::new() };
            call.print(&Report::text(run + &more, json!({"name": name, "cancelled": cancelled, "dropped": dropped})))
        }
        Verb::Attach { name } => attach(&call, &fleet.get(&name)?).await,
        Verb::Destroy { name } => call.print(&views::destroyed(&name, &fleet.get(&name)?.destroy().await?)),
    }
}

/// The flags of a new agent. Those before `--` count too, or else are refused.
fn shaping(Call { flags, profile, .. }: &Call, after: Vec<String>) -> Result<Vec<String>, CommandError> {
    if has_unsaved_flags(flags) || !flags.gate.check.is_empty() || flags.io.mode.is_some() {
        return Err(CommandError::Usage("an agent's flags go after `--`: qed fleet create NAME -- FLAGS".into()));
    }
    Ok([&profile.model[..], &profile.other, &after].concat())
}

/// Whether there are flags that shape a run, and that neither a profile nor a message carries.
fn has_unsaved_flags(flags: &Flags) -> bool {
    let (gate, session) = (&flags.gate, &flags.session);
    let has_contract = [&gate.hidden_check, &gate.scope, &gate.unpin].iter().any(|list| !list.is_empty());
    let has_session = selects_session(flags) || !session.saves() || session.name.is_some();
    has_contract || has_session || flags.model.api_key.is_some()
}

async fn send(call: &Call, agent: &Agent, letter: Letter, wait: bool) -> Exit {
    let sent = agent.send(letter).await?;
    if wait {
        return conclude(call, agent, agent.answer(sent.message_id)).await;
    }
    sent.held.iter().for_each(|reason| call.console.warn(reason));
    let (name, id) = (agent.name(), sent.message_id);
    let text = if sent.is_repeat {
        format!("{name} has this already, as message {id}.")
    } else {
        format!("Sent to {name} as message {id}.")
    };
    call.print(&Report::text(text, json!(sent)))
}

async fn conclude(
    call: &Call,
    agent: &Agent,
    ending: impl Future<Output = Result<Outcome, super::FleetError>>,
) -> Exit {
    let quit = signals::cancellation().map_err(CommandError::failed)?;
    let given_up = || Stop { reason: format!("stopped waiting; {} goes on", agent.name()), ..Stop::cancelled() };
    let outcome = quit.run_until_cancelled(ending).await.ok_or_else(given_up)??;
    let session_id = || Some(qed_session::Reader::open(&agent.status().ok()?.session).ok()?.header().id.clone());
    Ok(call.console.outcome(&outcome, session_id().as_deref(), !call.flags.io.no_color))
}

async fn receive(call: &Call, agent: &Agent, since: Since) -> Exit {
    let (quit, mut events) = (signals::cancellation().map_err(CommandError::failed)?, agent.receive(since)?);
    let follow = async {
        while let Some(event) = events.next().await? {
            let mut bytes = Vec::new();
            match call.console.is_for_programs() {
                true => protocol::line(&event, &mut bytes),
                false => bytes = views::block(&event, call.console.verbose).unwrap_or_default().into_bytes(),
            }
            // On another thread, so that a reader who has stopped does not keep a signal from being heard.
            let written = tokio::task::spawn_blocking(move || write_all(io::stdout().as_fd(), &bytes)).await;
            match written.map_err(CommandError::failed)? {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                written => {
                    written.map_err(|error| CommandError::failed(format!("cannot write the output: {error}")))?
                }
            }
        }
        Ok(0)
    };
    quit.run_until_cancelled(follow).await.unwrap_or(Ok(Status::Cancelled.exit_code()))
}

async fn attach(call: &Call, agent: &Agent) -> Exit {
    if !(call.console.is_attended() && call.console.can_draw()) {
        return Err(CommandError::Usage("attach needs a terminal; `qed fleet receive` follows without one".into()));
    }
    let (quit, mut remote) = (signals::cancellation().map_err(CommandError::failed)?, agent.attach().await?);
    let Some(Update::Loaded(loaded)) = remote.updates.recv().await else {
        return Err(CommandError::failed(format!("{} runs another version of qed", agent.name())));
    };
    let way_back = Some(format!("qed fleet attach {}", agent.name()));
    let start =
        qed_tui::Start { dirs: call.dirs.clone(), loaded: (*loaded).clone(), saves: true, opening: None, way_back };
    let (screen_end, mut near) = qed_link::pair();
    let screen = host::on_own_thread(start, screen_end)?;
    let (updates, mut next) = (near.updates, Some(Update::Loaded(loaded)));
    let inward = async move {
        while let Some(update) = next.take()
            && updates.send(update).await.is_ok()
        {
            next = remote.updates.recv().await;
        }
    };
    let outward = async {
        while let Some(order) = near.orders.recv().await {
            let _ = remote.orders.send(order);
        }
    };
    tokio::select! { () = inward => {}, () = outward => {}, () = quit.cancelled() => {} }
    let code = host::parted(screen, &quit).await?;
    call.console.warn(&match agent.status() {
        Ok(status) => format!("detached from {}, which is {}", agent.name(), status.state),
        Err(_) => format!("{} was destroyed", agent.name()),
    });
    Ok(code)
}
