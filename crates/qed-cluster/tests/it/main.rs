//! A running mission survives an upgrade of its workers only if its history still replays.
//!
//! If one here no longer does, raise the number in `wire::named!`, and record them anew as `docs/testing.md` says.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as freely as the test")]

use std::fs;
use std::path::Path;
use std::process::Command;

use prost::Message;
use qed_cluster::MissionWorkflow;
use temporalio_common::protos::temporal::api::enums::v1::EventType;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_sdk::workflow_replayer::{
    WorkflowReplayError, WorkflowReplayFailure, WorkflowReplayer, WorkflowReplayerOptions,
};

fn saved(name: &str) -> History {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/it/histories/{name}.pb"));
    History::decode(&fs::read(file).unwrap()[..]).unwrap()
}

async fn replay(history: History) -> Result<(), WorkflowReplayError> {
    let options = WorkflowReplayerOptions::new().register_workflow::<MissionWorkflow>().unwrap().build();
    WorkflowReplayer::new(options)?.replay_workflow(history.into()).await
}

#[tokio::test]
async fn saved_histories_replay() {
    for (name, event) in [
        ("retried", EventType::WorkflowExecutionCompleted),
        ("continued", EventType::WorkflowExecutionContinuedAsNew),
        ("killed", EventType::ActivityTaskTimedOut),
        ("cancelled", EventType::WorkflowExecutionSignaled),
        ("cancelled-in-temporal", EventType::WorkflowExecutionCancelRequested),
    ] {
        let history = saved(name);
        assert!(history.events.iter().any(|it| it.event_type() == event), "{name} has no {event:?}");
        replay(history).await.unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[tokio::test]
async fn a_history_of_other_decisions_does_not() {
    let mut history = saved("retried");
    for event in &mut history.events {
        if let Some(Attributes::ActivityTaskScheduledEventAttributes(scheduled)) = &mut event.attributes {
            scheduled.activity_type.iter_mut().filter(|it| it.name == "merge").for_each(|it| it.name = "grade".into());
        }
    }
    let replayed = replay(history).await;
    assert!(
        matches!(replayed, Err(WorkflowReplayError::Replay(WorkflowReplayFailure::Nondeterminism { .. }))),
        "{replayed:?}"
    );
}

#[test]
fn it_serves_only_a_qed_of_its_own_version() {
    for (argument, complaint) in [("run", "qed starts this program"), ("--for=0.0.0", "install both of one version")] {
        let output = Command::new(env!("CARGO_BIN_EXE_qed-cluster")).arg(argument).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
}
