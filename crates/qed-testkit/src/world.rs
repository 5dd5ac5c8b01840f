//! A throwaway home and git project, with a scripted server as its only model.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run::json_lines;
use crate::{Launch, Process, Reply, Run, Server, Terminal, Wire};

/// Home, project and `$TMPDIR` are siblings, so that a rule about one says nothing of the others.
///
/// The default model is `test/m`, with the key `test-key`. Relative paths are taken from the project, and paths
/// that start with `~/` from the home.
pub struct World {
    /// What is to last as long as the world, such as servers.
    pub companions: Vec<Box<dyn Any + Send + Sync>>,
    pub server: Server,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub tmp: PathBuf,
    pub binary: PathBuf,
    /// The whole environment of what runs here.
    pub env: BTreeMap<String, OsString>,
    _directory: TempDir,
}

/// A transparent pixel, in base64.
pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

const MODELS: &str = "~/.pi/agent/models.json";
const SETTINGS: &str = "~/.pi/agent/settings.json";

impl World {
    /// The project starts with one commit of a `README.md`, on `main`. The binary is on `PATH` under its own name.
    pub fn new(binary: impl AsRef<Path>) -> Self {
        let directory = TempDir::with_prefix("qed-world-").expect("a temporary directory");
        let root = directory.path().canonicalize().expect("the directory that was just made");
        let [home, project, tmp, bin] = ["home", "project", "tmp", "bin"].map(|name| root.join(name));
        for path in [&home, &project, &tmp, &bin] {
            fs::create_dir(path).expect("a writable temporary directory");
        }
        let binary = std::path::absolute(binary).expect("a path to the binary");
        symlink(&binary, bin.join(binary.file_name().expect("a binary's name"))).expect("a link to the binary");
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited))).expect("a valid PATH");
        let server = Server::start();
        let (origin, host) = (server.origin(), format!("127.0.0.1:{}", server.port()));
        let catalogue = format!("{origin}/models.dev/api.json");
        let variables = [
            ("HOME", home.as_os_str()),
            ("TMPDIR", tmp.as_os_str()),
            ("PATH", &path),
            ("GIT_CEILING_DIRECTORIES", root.as_os_str()),
            ("GIT_CONFIG_NOSYSTEM", "1".as_ref()),
            ("LANG", "C.UTF-8".as_ref()),
            ("TERM", "xterm-256color".as_ref()),
            ("PI_OFFLINE", "1".as_ref()),
            // No default endpoint is reached. Those on HTTPS end at the server, which opens no tunnel.
            ("HTTPS_PROXY", origin.as_ref()),
            ("QED_LOCAL_SERVERS", "".as_ref()),
            ("QED_MODELS_DEV_URL", catalogue.as_ref()),
            ("AWS_EC2_METADATA_DISABLED", "true".as_ref()),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", origin.as_ref()),
            ("GCE_METADATA_HOST", host.as_ref()),
        ];
        let env = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let world =
            Self { companions: Vec::new(), server, root, home, project, tmp, binary, env, _directory: directory };
        world.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n");
        world.write("README.md", "A project for tests.\n");
        world.sh("git init -q -b main --template= && git add README.md && git commit -qm 'Add a README'");
        world.provider("test", Wire::Chat, json!([{"id": "m", "contextWindow": 10_000_000}]));
        world.settings(json!({"defaultProvider": "test", "defaultModel": "m", "retry": {"baseDelayMs": 1}}));
        world
    }

    /// Makes the provider `test` use another format than Chat Completions.
    #[must_use]
    pub fn speaking(self, wire: Wire) -> Self {
        self.merge_json(MODELS, json!({"providers": {"test": self.endpoint(wire)}}));
        self
    }

    /// Adds a provider on the same server. `models` is its list in `models.json`.
    pub fn provider(&self, name: &str, wire: Wire, models: Value) -> &Self {
        let mut provider = self.endpoint(wire);
        provider["models"] = models;
        self.merge_json(MODELS, json!({"providers": {name: provider}}))
    }

    /// The fields of a provider in `models.json` that lead to the server.
    pub fn endpoint(&self, wire: Wire) -> Value {
        json!({"api": wire.api(), "baseUrl": self.server.base_url(wire), "apiKey": wire.format().sample_key()})
    }

    /// Merges fields into the entry of `test/m`.
    pub fn model(&self, fields: Value) -> &Self {
        let mut models = self.read_json(MODELS);
        merge(&mut models["providers"]["test"]["models"][0], fields);
        self.write(MODELS, format!("{models:#}"))
    }

    /// Merges into the global `settings.json`.
    pub fn settings(&self, settings: Value) -> &Self {
        self.merge_json(SETTINGS, settings)
    }

    /// Merges objects key by key into a file, which need not exist. `null` removes a key.
    pub fn merge_json(&self, path: impl AsRef<Path>, patch: Value) -> &Self {
        let mut document = if self.exists(&path) { self.read_json(&path) } else { json!({}) };
        merge(&mut document, patch);
        self.write(path, format!("{document:#}"))
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        path.as_ref().strip_prefix("~").map_or_else(|_| self.project.join(&path), |rest| self.home.join(rest))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    /// Creates missing parents too.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        assert!(written.is_ok(), "cannot write {}: {written:?}", path.display());
        self
    }

    /// Writes [`PNG`].
    pub fn write_image(&self, path: impl AsRef<Path>) -> &Self {
        self.write(path, BASE64_STANDARD.decode(PNG).expect("base64"))
    }

    /// Puts a shell script on `PATH`, ahead of any real program of that name.
    pub fn fake_program(&self, name: &str, script: &str) -> &Self {
        // Written by another process: a fork in a parallel test could inherit our descriptor, and a file that is
        // open for writing cannot be run.
        let install =
            self.program("sh", &["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(self.root.join("bin").join(name));
        install.stdin(format!("#!/bin/sh\n{script}\n")).run().ok();
        self
    }

    #[track_caller]
    pub fn read_bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(path);
        fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.read_bytes(path)).expect("a UTF-8 file")
    }

    #[track_caller]
    pub fn read_json(&self, path: impl AsRef<Path>) -> Value {
        serde_json::from_slice(&self.read_bytes(path)).expect("a JSON file")
    }

    /// Every file below a directory, sorted. There are none below one that does not exist.
    pub fn files(&self, directory: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(directory)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> =
            entries.flat_map(|path| if path.is_dir() { self.files(path) } else { vec![path] }).collect();
        files.sort();
        files
    }

    /// Sorted by path, which for one project is by age.
    pub fn session_files(&self) -> Vec<PathBuf> {
        let mut files = self.files("~/.pi/agent/sessions");
        files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        files
    }

    /// The only session's file.
    #[track_caller]
    pub fn session_file(&self) -> PathBuf {
        let mut files = self.session_files();
        assert_eq!(files.len(), 1, "expected one session, found {files:#?}");
        files.remove(0)
    }

    /// The lines of the only session, header first.
    #[track_caller]
    pub fn entries(&self) -> Vec<Value> {
        self.entries_of(self.session_file())
    }

    #[track_caller]
    pub fn entries_of(&self, path: impl AsRef<Path>) -> Vec<Value> {
        json_lines(&self.read(path))
    }

    /// Runs a script that must succeed, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.program("sh", &["-c", script]).run().ok().stdout
    }

    /// The binary with these arguments, ready to be adjusted and started.
    pub fn qed(&self, args: &[&str]) -> Launch {
        self.program(&self.binary, args)
    }

    pub fn program(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Launch {
        Launch::new(self, program.as_ref(), args)
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.qed(args).run()
    }

    #[track_caller]
    pub fn start(&self, args: &[&str]) -> Process {
        self.qed(args).start()
    }

    /// Scripts the server, and runs the binary with `FLAGS -p go`.
    #[track_caller]
    pub fn play(&self, replies: impl IntoIterator<Item = Reply>, flags: &[&str]) -> Run {
        self.server.script(replies);
        self.run(&[flags, &["-p", "go"]].concat())
    }

    /// Runs a program, such as `["qed", "ask", "hi"]` or `["sh"]`, on a new terminal of 24 rows and 80 columns.
    #[track_caller]
    pub fn terminal(&self, argv: &[&str]) -> Terminal {
        self.program(argv[0], &argv[1..]).env("PS1", "$ ").terminal(24, 80)
    }
}

/// JSON Merge Patch (RFC 7396).
pub(crate) fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(fields.shift_remove(&key)),
                    value => merge(fields.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (target, patch) => *target = patch,
    }
}
