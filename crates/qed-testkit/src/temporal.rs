//! A Temporal development server on a free loopback port, and a git remote to go with it.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::{Launch, Process, World};

pub struct Temporal {
    pub port: u16,
    /// A bare repository.
    pub remote: PathBuf,
    program: PathBuf,
    /// With a file, it keeps its state over a restart.
    file: Option<PathBuf>,
    server: Option<Process>,
}

impl Temporal {
    /// Makes it the world's cluster. `program` is `temporal`.
    pub fn start(world: &World, program: &Path, file: Option<PathBuf>) -> Self {
        let companion = world.binary.with_file_name("qed-cluster");
        assert!(companion.exists(), "{} is missing: build qed-cluster", companion.display());
        world.sh("git init -q --bare --template= ../remote.git");
        let (port, remote) = (free_port(), world.root.join("remote.git"));
        world.settings(json!({"cluster": {"address": format!("127.0.0.1:{port}"), "gitRemote": remote}}));
        let mut temporal = Self { port, remote, program: program.to_owned(), file, server: None };
        temporal.revive(world);
        temporal
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn revive(&mut self, world: &World) {
        let port = self.port.to_string();
        let start =
            world.program(&self.program, &["server", "start-dev", "--headless", "--ip=127.0.0.1", "--port", &port]);
        let start = self.file.iter().fold(start, |start, file| start.arg("--db-filename").arg(file));
        let is_up = || self.ask(world, &["workflow", "count"]).command().output().is_ok_and(|it| it.status.success());
        let server = start.start();
        server.wait_for_stdout("Server:").wait_until("Temporal is up", is_up);
        self.server = Some(server);
    }

    /// Temporal's own client.
    pub fn ask(&self, world: &World, arguments: &[&str]) -> Launch {
        world.program(&self.program, arguments).arg(format!("--address=127.0.0.1:{}", self.port))
    }

    /// A worker as on another host: with a state directory of its own, and outside the project.
    pub fn worker(world: &World, name: &str, flags: &[&str]) -> Launch {
        let state = world.root.join("hosts").join(name);
        world.qed(&[&["worker", "run"], flags].concat()).arg("--state-dir").arg(state).dir(&world.home)
    }
}

/// Another program may take it first, which is rare enough for a test.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}
