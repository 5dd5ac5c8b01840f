//! What passes through Temporal. It is all small, and none of it is a key or a file.

use std::collections::BTreeMap;
use std::time::Duration;

use qed_mission::{Amounts, Fence, Mission};
use qed_runner::cluster::Happening;
use qed_runner::errand::{Errand, Posting, Return};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::MemoValues;
use temporalio_common::protos::coresdk::{AsJsonPayloadExt, FromJsonPayloadExt};
use temporalio_common::protos::temporal::api::common::v1::{Memo, Payloads};

/// Every name has this in it. It has to change whenever the saved histories of the tests no longer replay, so that
/// workers of two versions can share a server.
macro_rules! named {
    ($name:literal) => {
        concat!("qed-1/", $name)
    };
}

pub const MISSIONS: &str = named!("missions");
pub const MERGES: &str = named!("merges");
pub const CREW: &str = named!("crew");
const JOBS: &str = named!("jobs");
const NOTICE: &str = "qed";

/// What a run of the workflow starts with, and hands to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charter {
    pub trip: String,
    pub posting: Posting,
    pub lease: Duration,
    pub history_events: u32,
    pub mission: Mission,
    /// The last of each task.
    pub parcels: BTreeMap<String, String>,
    /// How many of home's events it has had.
    pub heard: u64,
    /// How often in a row a job has been lost, by task or else by kind.
    pub losses: BTreeMap<String, u32>,
}

/// The workflow's memo, which a listing shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub trip: String,
    /// Each has a queue, which the workers that meet it poll.
    pub needs: Vec<Vec<String>>,
}

/// An activity's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub fence: Fence,
    /// Under `refs/qed/MISSION/`, where its result goes.
    pub place: String,
    pub lease: Duration,
    pub merge: Option<Merging>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merging {
    pub head: String,
    pub commit: String,
    /// It must hold `commit`.
    pub parcel: String,
    pub message: String,
}

/// An activity's result. Without a return, the worker has not begun the job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub worker: String,
    pub back: Option<Return>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub fence: Fence,
    pub worker: String,
    pub caps: Amounts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub errand: Errand,
    /// The parcels that hold the reports which it needs, by task.
    pub sources: BTreeMap<String, String>,
}

/// A heartbeat's details: the end of the job's log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tail {
    pub fence: Fence,
    pub task: Option<String>,
    /// How many lines came before.
    pub after: usize,
    pub lines: Vec<String>,
}

/// What has happened in a run, from some point on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    pub happenings: Vec<Happening>,
    /// With the last of them: the mission, and how many of home's events it has had.
    pub state: Option<(Mission, u64)>,
}

impl Charter {
    pub fn memo(&self) -> MemoValues {
        let mut memo = MemoValues::new();
        memo.insert(NOTICE, Notice { trip: self.trip.clone(), needs: self.mission.all_needs() });
        memo
    }
}

impl Notice {
    pub fn of(memo: Option<&Memo>) -> Option<Self> {
        Self::from_json_payload(memo?.fields.get(NOTICE)?).ok()
    }
}

/// Temporal matches queues by name alone.
pub fn queue(needs: &[String]) -> String {
    if needs.is_empty() { JOBS.into() } else { format!("{JOBS}/{}", digest(&needs.join("\0"))) }
}

pub fn digest(text: &str) -> String {
    qed_files::short_sha256(text, 16)
}

pub fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

pub fn encode(value: &impl Serialize) -> Option<Payloads> {
    value.as_json_payload().ok().map(Payloads::from)
}

pub fn decode<T: DeserializeOwned>(payloads: Option<&Payloads>) -> Option<T> {
    T::from_json_payload(payloads?.payloads.first()?).ok()
}
