//! Workers on hosts of their own, as far as the network can tell.

use qed_testkit::{Request, Signal, Wire};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

/// Where a host finds this machine.
const NEAR: &str = "192.0.2.1";

/// A worker in a network namespace whose only way out is a cable to Temporal, the git remote and the model.
pub struct Host {
    name: String,
    cable: Process,
    flags: Vec<String>,
    worker: Option<Process>,
}

impl Host {
    /// With a `git_port`, the remote is reached through git's daemon.
    pub fn new(world: &World, name: &str, temporal: &Temporal, git_port: Option<u16>) -> Self {
        let cable =
            relay(world, "cable", &Vec::from_iter([temporal.port, world.server.port()].into_iter().chain(git_port)));
        let flags = [
            "--slots=2".into(),
            "--provider=test".into(),
            "--model=m".into(),
            format!("--api-key=key-of-{name}"),
            format!("--base-url={}", world.server.base_url(Wire::Chat).replace("127.0.0.1", NEAR)),
            format!("--set=cluster.address={NEAR}:{}", temporal.port),
            "--set=cluster.serverName=server.test".into(),
            "--set=cluster.caCert=~/ca.pem".into(),
            "--set=cluster.clientCert=~/client.pem".into(),
            "--set=cluster.clientKey=~/client.key".into(),
        ];
        let remote =
            git_port.map(|port| format!("--set=cluster.gitRemote=git://{NEAR}:{port}{}", temporal.remote.display()));
        let mut host =
            Self { name: name.into(), cable, flags: flags.into_iter().chain(remote).collect(), worker: None };
        host.restart(world);
        host
    }

    /// The worker that it had is killed.
    pub fn restart(&mut self, world: &World) {
        self.worker = None;
        let worker = Temporal::worker(world, &self.name, &Vec::from_iter(self.flags.iter().map(String::as_str)));
        let worker = worker.after(&format!("exec {} \"$@\"", self.enter("root/run/netns/host"))).start();
        worker.wait_for_stderr(" offers ");
        self.worker = Some(worker);
    }

    pub fn has_sent(name: &str, request: &Request) -> bool {
        request.key() == Some(&format!("key-of-{name}"))
    }

    pub fn pid(&self) -> u32 {
        self.worker.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        self.worker.as_ref().unwrap().signal(signal);
    }

    /// `state` is `up` or `down`.
    pub fn set_link(&self, world: &World, state: &str) {
        world.sh(&format!("{} ip link set near {state}", self.enter("ns/net")));
    }

    fn enter(&self, namespace: &str) -> String {
        let holder = self.cable.stdout().trim().to_owned();
        format!("nsenter --target {holder} --user --preserve-credentials --net=/proc/{holder}/{namespace}")
    }
}

/// Starts `relay.py`. The home gets `ca.pem`, and a `.pem` and a `.key` for `server.test` and for `client.test`.
pub fn relay(world: &World, mode: &str, ports: &[u16]) -> Process {
    if !world.exists("~/ca.pem") {
        certify(world);
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/outside/cluster/relay.py");
    let python = crate::outside::installed("python/bin/python");
    let relay = world.program(python, &["-B", script, mode, "server.pem", "server.key", "ca.pem"]).dir(&world.home);
    let relay = ports.iter().fold(relay, |relay, port| relay.arg(port.to_string())).start();
    relay.wait_for_stdout("\n");
    relay
}

fn certify(world: &World) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    world.write("~/ca.pem", authority.pem());
    for name in ["server", "client"] {
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new([format!("{name}.test")]).unwrap().signed_by(&key, &authority).unwrap();
        world.write(format!("~/{name}.pem"), leaf.pem()).write(format!("~/{name}.key"), key.serialize_pem());
    }
}
