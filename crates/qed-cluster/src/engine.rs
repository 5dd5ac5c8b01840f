//! The connection to Temporal.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use qed_config::Cluster;
use qed_runner::cluster::{API_KEY_VARIABLE, endpoint};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::request_extensions::RetryConfigForCall;
use temporalio_client::tonic::{Code, Request};
use temporalio_client::{
    Client, ClientKeepAliveOptions, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, RetryOptions,
    RpcOptions, TlsOptions, Url, WorkflowExecutionInfo, WorkflowHandle,
};
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeWorkflowExecutionRequest, DescribeWorkflowExecutionResponse,
};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::{MissionWorkflow, wire};

/// For any call but a long poll.
pub const CALL: Duration = Duration::from_secs(5);
/// Between one failure and the next try.
pub const PAUSE: Duration = Duration::from_millis(500);
/// How long a mission waits for the host that has it in memory, before another replays it.
const STICKINESS: Duration = Duration::from_secs(2);

pub struct Engine {
    pub client: Client,
    pub namespace: String,
}

impl Engine {
    pub async fn connect(cluster: &Cluster) -> Result<Self> {
        let read = |file: &Option<PathBuf>| {
            let read =
                |path: &PathBuf| qed_files::read_text(path).with_context(|| format!("cannot read {}", path.display()));
            file.as_ref().map(read).transpose()
        };
        let key = read(&cluster.api_key_file)?.or(std::env::var(API_KEY_VARIABLE).ok());
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let address = endpoint(cluster, key.is_some()).map_err(|fault| anyhow!(fault))?;
        let identity = read(&cluster.client_cert)?.zip(read(&cluster.client_key)?).map(|(certificate, key)| {
            ClientTlsOptions::builder()
                .client_cert(certificate.into_bytes())
                .client_private_key(key.into_bytes())
                .build()
        });
        let tls = TlsOptions::builder()
            .maybe_server_root_ca_cert(read(&cluster.ca_cert)?.map(String::into_bytes))
            .maybe_domain(cluster.server_name.clone())
            .maybe_client_tls_options(identity);
        let options = ConnectionOptions::new(Url::parse(&address).context("cluster.address")?)
            .identity(format!("qed@{}", host()))
            .maybe_tls_options(address.starts_with("https:").then(|| tls.build()))
            .maybe_api_key(key)
            .connect_timeout(CALL)
            .keep_alive(Some(ClientKeepAliveOptions::builder().interval(Duration::from_secs(15)).timeout(CALL).build()))
            .build();
        let connect = async {
            let connection = Connection::connect(options).await?;
            let namespace = cluster.namespace.clone();
            let engine =
                Self { client: Client::new(connection, ClientOptions::new(namespace.clone()).build())?, namespace };
            let asked = DescribeNamespaceRequest { namespace: engine.namespace.clone(), ..Default::default() };
            engine.service().describe_namespace(call(asked, CALL)).await.map_err(plain)?;
            anyhow::Ok(engine)
        };
        let connected = tokio::time::timeout(2 * CALL, connect).await.unwrap_or_else(|_| Err(anyhow!("no answer")));
        connected.map_err(|error| anyhow!("cannot use Temporal at {address}: {}", error.root_cause()))
    }

    pub fn service(&self) -> impl WorkflowService + use<> {
        self.client.clone()
    }

    /// With no `run`, the latest.
    pub fn workflow(&self, id: &str, run: Option<&str>) -> WorkflowHandle<Client, MissionWorkflow> {
        let info = WorkflowExecutionInfo::builder().namespace(self.namespace.clone()).workflow_id(id.to_owned());
        WorkflowHandle::new(self.client.clone(), info.maybe_run_id(run.map(str::to_owned)).build())
    }

    /// `None` if Temporal knows of no such run.
    pub async fn describe(&self, id: &str, run: Option<&str>) -> Result<Option<DescribeWorkflowExecutionResponse>> {
        let execution = Some(WorkflowExecution { workflow_id: id.into(), run_id: run.unwrap_or_default().into() });
        let asked = DescribeWorkflowExecutionRequest { namespace: self.namespace.clone(), execution };
        match self.service().describe_workflow_execution(call(asked, CALL)).await {
            Ok(response) => Ok(Some(response.into_inner())),
            Err(status) if status.code() == Code::NotFound => Ok(None),
            Err(status) => Err(plain(status)),
        }
    }

    /// Runs missions' workflows, anyone's, for as long as `work` lasts.
    pub async fn hosting<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let options = WorkerOptions::new(wire::MISSIONS)
            .register_workflow::<MissionWorkflow>()?
            // By default it is a checksum of this program, which takes a while.
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
            .sticky_queue_schedule_to_start_timeout(STICKINESS)
            .build();
        let mut worker = Worker::new(&runtime, self.client.clone(), options)?;
        let stop = worker.shutdown_handle();
        let mut hosting = std::pin::pin!(worker.run());
        let done = tokio::select! {
            done = work => done,
            failed = &mut hosting => return Err(failed.err().map_or(anyhow!("it has stopped"), anyhow::Error::from).context("cannot run workflows")),
        };
        // This tells Temporal to hand its missions to others at once.
        stop();
        let _ = tokio::time::timeout(PAUSE, hosting).await;
        done
    }
}

/// One try. Whoever calls knows best whether another is of use.
pub fn call<T>(message: T, limit: Duration) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(limit);
    request.extensions_mut().insert(RetryConfigForCall(RetryOptions::no_retries()));
    request
}

pub fn briefly() -> RpcOptions {
    RpcOptions::builder().timeout(CALL).retry_options(RetryOptions::no_retries()).build()
}

pub fn plain(status: temporalio_client::tonic::Status) -> anyhow::Error {
    let cause = anyhow::Error::from(status.clone());
    match std::error::Error::source(&status) {
        Some(_) => anyhow!("{}", cause.root_cause()),
        None => anyhow!("{}", status.message()),
    }
}

pub fn host() -> String {
    gethostname::gethostname().to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}
