//! How each agent is pointed at the scripted model and given a prompt.

use std::path::Path;
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, io};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use qed_testkit::{Reply, Request, World, json};

/// Ends every final answer, and so shows that the agent got to the end.
pub const LAST_WORD: &str = "COMPLETE";

/// Large enough that no agent compacts.
const CONTEXT_WINDOW: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Agent {
    Qed,
    Pi,
    Codex,
    Jcode,
    Jarv,
    Pif,
}

impl Agent {
    /// Whether it opens pi's session files and has pi's JSON mode.
    pub fn has_pi_formats(self) -> bool {
        matches!(self, Self::Qed | Self::Pi)
    }

    /// The arguments that come before the prompt of a run without a person.
    fn one_shot(self) -> &'static [&'static str] {
        match self {
            Self::Qed | Self::Pi | Self::Pif => &["-p"],
            Self::Codex => &["exec"],
            Self::Jcode => &["--no-update", "run"],
            Self::Jarv => &["--new", "--non-interactive", "--output-format", "text"],
        }
    }

    pub fn interactive(self) -> &'static [&'static str] {
        if self == Self::Jcode { &["--no-update"] } else { &[] }
    }

    pub fn shell_call(self, command: &str) -> Reply {
        match self {
            Self::Qed | Self::Pi | Self::Pif => Reply::bash(command),
            Self::Codex => Reply::tool("exec_command", json!({"cmd": command, "login": false})),
            Self::Jcode => Reply::tool("bash", json!({"command": command, "intent": "measure"})),
            Self::Jarv => Reply::tool("run_command", json!({"command": command})),
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// An agent in a world of its own.
pub struct Contestant {
    pub agent: Agent,
    pub world: World,
    /// The process that all of the agent's processes descend from, even a server that it has detached.
    pub ancestor: u32,
}

/// A run that ended well.
pub struct Lap {
    pub started: Instant,
    pub ended: Instant,
    /// The requests of the conversation itself, without side requests such as for a title.
    pub turns: Vec<Arc<Request>>,
    pub stdout: String,
}

impl Contestant {
    /// Settings stay at their defaults, apart from the model, update checks, telemetry and asking for approval.
    pub fn new(agent: Agent, binary: &Path, isolated: bool) -> Result<Self> {
        let mut world = World::new(binary);
        let (runtime, url) = (world.root.clone(), world.server.url());
        world.set_env("XDG_RUNTIME_DIR", runtime).set_env("SHELL", "/bin/bash");
        world.set_env(crate::extension::MODULES, std::env::var_os(crate::extension::MODULES).unwrap_or_default());
        world.set_env("DO_NOT_TRACK", "1").set_env("JCODE_NO_TELEMETRY", "1");
        if agent != Agent::Qed {
            world.env.remove("HTTPS_PROXY");
            world.server.lenient();
        }
        match agent {
            Agent::Qed | Agent::Pi | Agent::Pif => {
                world.model(json!({"contextWindow": CONTEXT_WINDOW})).settings(json!({"retry": null}));
            }
            Agent::Codex => {
                world.write("~/.codex/config.toml", codex_config(&url, &world.project));
            }
            Agent::Jcode => {
                let add = format!(
                    "--no-update provider add bench --set-default --no-api-key --model m \
                     --base-url {url} --context-window {CONTEXT_WINDOW}"
                );
                let run = world.run(&Vec::from_iter(add.split(' ')));
                ensure!(run.code == Some(0), "{run}");
            }
            Agent::Jarv => {
                let config = json!({
                    "provider": "vllm", "model": "m", "base_url": url, "api_key": "test-key",
                    "context_window_fallback": CONTEXT_WINDOW, "check_updates": false,
                });
                world.merge_json("~/.jarv/config.json", config);
            }
        }
        Ok(Self { agent, world, ancestor: if isolated { 1 } else { process::id() } })
    }

    /// Runs the agent once against these replies. It must ask for each of them and print the last.
    pub fn run(&self, replies: Vec<Reply>, flags: &[&str]) -> Result<Lap> {
        let expected = replies.len();
        let mut replies = replies.into_iter();
        let is_turn = |request: &Request| !request.tool_names().is_empty();
        self.world.server.script_with(move |request| match is_turn(request) {
            true => replies.next().unwrap_or_else(|| Reply::error(400, "one request too many")),
            false => Reply::text("A benchmark"),
        });
        let mut command = self.world.qed(&[flags, self.agent.one_shot(), &["Do the work"]].concat()).command();
        command.stdin(Stdio::null());

        let started = Instant::now();
        let output = command.output()?;
        let ended = Instant::now();

        let stdout = io::read_to_string(&output.stdout[..])?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{}: {stderr:.500}", output.status);
        ensure!(stdout.contains(LAST_WORD), "it did not print the answer: {stdout:.500}{stderr:.500}");
        let turns: Vec<_> = self.world.server.requests().into_iter().filter(|request| is_turn(request)).collect();
        ensure!(turns.len() == expected, "it took {} turns, not {expected}", turns.len());
        Ok(Lap { started, ended, turns, stdout })
    }
}

fn codex_config(url: &str, project: &Path) -> String {
    format!(
        r#"model = "m"
model_provider = "bench"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.bench]
name = "bench"
wire_api = "responses"
base_url = "{url}"

[projects.{project:?}]
trust_level = "trusted"
"#
    )
}
