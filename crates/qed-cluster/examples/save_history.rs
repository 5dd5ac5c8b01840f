//! `save_history URL MISSION FILE` saves the history of a mission's first run, as protobuf, for the tests to replay.
//!
//! The SDK cannot read the JSON that Temporal's own client exports.

use anyhow::{Context, Result, bail};
use prost::Message;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::Request;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, Url};
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionRequest, GetWorkflowExecutionHistoryRequest,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [url, mission, file] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        bail!("usage: save_history URL MISSION FILE")
    };
    let connection = Connection::connect(ConnectionOptions::new(Url::parse(url)?).build()).await?;
    let namespace = "default".to_owned();
    let mut client = Client::new(connection, ClientOptions::new(namespace.clone()).build())?;
    let run = |run_id| Some(WorkflowExecution { workflow_id: mission.clone(), run_id });

    let asked = DescribeWorkflowExecutionRequest { namespace: namespace.clone(), execution: run(String::new()) };
    let latest = client.describe_workflow_execution(Request::new(asked)).await?.into_inner().workflow_execution_info;
    let execution = run(latest.context("it has no run")?.first_run_id);
    let asked = GetWorkflowExecutionHistoryRequest { namespace, execution, ..Default::default() };
    let history = client.get_workflow_execution_history(Request::new(asked)).await?.into_inner().history;
    Ok(std::fs::write(file, history.context("it has no history")?.encode_to_vec())?)
}
