//! A mission's jobs on other hosts, through the system's `ssh`.
//!
//! A job is an [errand](qed_runner::errand). Home asks the host's [`Depot`] which commits it has, sends a bundle of the
//! rest, stays on the line while the job is done, and fetches a bundle of the result. The host never calls home.

mod depot;
mod ssh;
mod trip;

use std::io;

use futures_util::future::join_all;
use qed_runner::errand::PROTOCOL;
use qed_runner::{Address, Host, Hosts, Offer};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::depot::Depot;
pub use self::ssh::check_address;
pub use self::trip::send;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A line of a host's output. Its login scripts may print others.
#[derive(Serialize, Deserialize)]
struct Answer<T> {
    qed: String,
    protocol: u32,
    body: T,
}

/// What a host prints in answer to a question.
pub fn answer(body: impl Serialize) -> String {
    format!("\n{}\n", json!(Answer { qed: VERSION.into(), protocol: PROTOCOL, body }))
}

/// Asks a host what it offers. The error says what is wrong, and what to do about it.
pub async fn describe(address: &Address) -> io::Result<Offer> {
    ask(address, &["describe"]).await
}

/// Tries these registered hosts, all at once, and saves what is found. One that cannot be used has a `trouble`.
///
/// For a check of the whole installation, pass [`Hosts::names`].
pub async fn probe(hosts: &Hosts, names: &[String]) -> io::Result<Vec<Host>> {
    let probe = async |name: &String| {
        let found = describe(&hosts.get(name)?.address).await;
        hosts.update(name, |host| {
            let found = found.map(|offer| host.offer = offer);
            host.tried(found.err().map(|trouble| trouble.to_string()));
        })
    };
    join_all(names.iter().map(probe)).await.into_iter().collect()
}

async fn ask<T: DeserializeOwned>(address: &Address, words: &[&str]) -> io::Result<T> {
    let output = ssh::finish(address, ssh::command(address, words)?, ssh::QUESTION).await?;
    let said = output.split(|byte| *byte == b'\n').find_map(|line| serde_json::from_slice(line).ok());
    let Some(Answer::<serde_json::Value> { qed, protocol, body }) = said else {
        return Err(io::Error::other(format!("`{}` there did not answer as qed does", address.program)));
    };
    match (qed == VERSION, protocol == PROTOCOL) {
        (true, true) => Ok(serde_json::from_value(body)?),
        (true, false) => {
            Err(io::Error::other(format!("its qed is another build of {VERSION}: install this one there")))
        }
        (false, _) => {
            Err(io::Error::other(format!("it has qed {qed:.32}, and this is {VERSION}: install the same on both")))
        }
    }
}
