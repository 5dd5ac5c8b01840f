//! The process of an agent that has work: a host, with the fleet's worker in the place of a screen.

use std::env::ArgsOs;
use std::io::{self, Write};
use std::time::Duration;

use qed_agent::CommandError;
use qed_config::{Config, Dirs};
use qed_fleet::{Ending, WORKER_ARGUMENT, Worker};
use qed_session::Session;

use crate::cli::{self, Flags};
use crate::setup::{self, Extras};
use crate::{host, signals};

const SECONDS_A_DAY: f64 = 86_400.0;

/// Does not return if this process was started for an agent.
pub fn serve_if_asked() {
    if let Some(arguments) = qed_exec::helper::started_with(WORKER_ARGUMENT) {
        let served = crate::to_the_end(serve(arguments));
        let _ = served.as_ref().map_err(|error| writeln!(io::stderr(), "{error}"));
        std::process::exit(served.is_err().into());
    }
}

async fn serve(arguments: ArgsOs) -> Result<(), CommandError> {
    let quit = signals::cancellation().map_err(CommandError::failed)?;
    let mut worker = Worker::start(arguments)?;
    loop {
        let (checks, mut keep) = (worker.checks()?, None);
        let hosted = match open(&worker, &checks) {
            Ok((flags, config, mut session)) => {
                worker.recover(Some(&mut session))?;
                let days = config.settings.fleet.keep_days.filter(|days| *days > 0.0);
                keep = days.and_then(|days| Duration::try_from_secs_f64(days * SECONDS_A_DAY).ok());
                let extras = Extras { hooks: vec![worker.hook()], background: true, ..Extras::default() };
                let (own_end, host_end) = qed_link::pair();
                let host = host::for_program(&flags, config, session, extras, host_end, quit.child_token(), false);
                let (served, hosted) = tokio::join!(worker.serve(own_end, &checks, &quit), host);
                served.map(|()| hosted)?
            }
            Err(error) => worker.recover(None).map(|()| Err(error))?,
        };
        if quit.is_cancelled() {
            return Ok(());
        }
        let ending = match hosted {
            Ok(()) => Ending::Served,
            Err(error) => worker.hold(&error.to_string()).map(|()| Ending::Failed)?,
        };
        if worker.leave(ending, keep)? {
            return Ok(());
        }
    }
}

fn open(worker: &Worker, checks: &[String]) -> Result<(Flags, Config, Session), CommandError> {
    let (launch, (cwd, file)) = (&worker.launch, worker.place()?);
    let (mut flags, _) = cli::agent_flags(&launch.flags).map_err(CommandError::Usage)?;
    flags.gate.check.extend_from_slice(checks);
    std::env::set_current_dir(&cwd)
        .map_err(|error| CommandError::failed(format!("cannot work in {}: {error}", cwd.display())))?;
    let dirs = Dirs { agent: launch.agent_dir.clone(), state: worker.state_dir().to_owned() };
    let mut config = setup::config(&flags, dirs, &launch.origin)?;
    let mut session = if file.exists() { Session::open(file) } else { Session::create_at(file, &cwd) }?;
    config.cwd = cwd;

    // Named outright, the session's model cannot give way to whichever other the waker has a key for.
    let model = &mut flags.model;
    if let Some((provider, id)) = session.model().filter(|_| model.base_url.is_none()) {
        (model.provider, model.model, model.thinking) = (Some(provider), Some(id), session.thinking());
    }
    Ok((flags, config, session))
}
