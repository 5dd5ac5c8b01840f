//! The journal, and the other machines that missions go to.

use qed_draw::units::counted;
use qed_files::os::Access;
use qed_runner::{Hosts, Journal, JournalError};

use super::exam::Level::{Fail, Warn};
use super::exam::{Exam, can_run, is_open_to_others, may};

const START_AFRESH: &str =
    "move it and its -wal and -shm files aside; qed starts a new one, and missions' branches stay";

pub fn journal(exam: &Exam<'_>) -> String {
    let (state, file) = (&exam.config.dirs.state, Journal::file(&exam.config.dirs.state));
    let nearest = state.ancestors().find(|path| path.exists()).unwrap_or(state);
    if !nearest.is_dir() || !may(nearest, Access::Write) {
        exam.note(
            Fail,
            nearest,
            "qed's state needs a directory that it can write to",
            "make it one, or set QED_STATE_DIR",
        );
        return "out of reach".into();
    } else if is_open_to_others(state) {
        exam.note(Warn, state, "other users can look at qed's state", "chmod 700 it");
    }
    let look = || {
        let Some(journal) = Journal::inspect(state)? else { return Ok("none yet".into()) };
        journal.damage()?.inspect(|damage| exam.note(Fail, &file, damage, START_AFRESH));
        let missions = journal.list()?;
        for (id, fault) in missions.iter().filter_map(|listed| listed.as_ref().err()) {
            exam.note(
                Warn,
                &file,
                format!("the record of `{id}` is corrupt: {fault}"),
                format!("run `qed mission prune {id} --force`"),
            );
        }
        Ok(counted(missions.len(), "mission"))
    };
    look().unwrap_or_else(|error: JournalError| {
        exam.note(
            Fail,
            &file,
            &error,
            if matches!(error, JournalError::Newer(_)) { "run `qed update`" } else { START_AFRESH },
        );
        "unreadable".into()
    })
}

/// No host is called.
pub fn remote(exam: &Exam<'_>) -> String {
    let hosts = Hosts::new(&exam.config.dirs.state);
    let names = hosts.names();
    if !names.is_empty() && !can_run("ssh", &exam.config.cwd) {
        exam.note(Fail, "$PATH", "there is no ssh", "install OpenSSH's client");
    }
    for (name, file) in names.iter().filter_map(|name| Some((name, hosts.path(name).ok()?))) {
        let again = format!("run `qed remote remove {name}`, and register it again");
        match hosts.get(name) {
            Err(error) => exam.relay(Fail, &file, error, &again),
            Ok(host) => {
                let named = [&host.address.identity, &host.address.ssh_config].into_iter().flatten();
                for missing in named.filter(|path| !may(path, Access::Read)) {
                    exam.note(Fail, &file, format!("{} cannot be read", missing.display()), &again);
                }
                let fix = format!("mend that, then run `qed remote probe {name}`");
                host.trouble.inspect(|trouble| exam.note(Warn, &file, format!("the last try failed: {trouble}"), fix));
            }
        }
    }
    if names.is_empty() { "no hosts".into() } else { names.join(", ") }
}

/// Temporal is not called.
pub fn cluster(exam: &Exam<'_>) -> String {
    let cluster = &exam.config.settings.cluster;
    let Some(address) = cluster.address.as_deref().filter(|it| !it.trim().is_empty()) else {
        return "not in use".into();
    };
    if let Err(error) = crate::missions::configured_cluster(&exam.config) {
        exam.note(
            Fail,
            exam.origin("cluster"),
            error,
            "do that, or run `qed /unset cluster.address` to work on this machine",
        );
    }
    let files = [
        ("cluster.clientCert", &cluster.client_cert),
        ("cluster.clientKey", &cluster.client_key),
        ("cluster.apiKeyFile", &cluster.api_key_file),
        ("cluster.caCert", &cluster.ca_cert),
    ];
    for (key, file) in files.into_iter().filter_map(|(key, file)| Some((key, file.as_ref()?.to_string_lossy()))) {
        if !may(&qed_files::expand_home(&file), Access::Read) {
            exam.blame(Fail, key, format!("{file} cannot be read"), "correct the path");
        }
    }
    format!("{address}; `qed worker list` tries it")
}
