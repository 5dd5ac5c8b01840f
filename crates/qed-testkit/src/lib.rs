//! A strict scripted model server, and a harness that drives the real binary against it.
//!
//! ```no_run
//! use qed_testkit::{Gate, Reply, Signal, Wire, World, json};
//!
//! // A throwaway home and git project, with a server configured as the model `test/m`.
//! let world = World::new("target/debug/qed").speaking(Wire::Anthropic);
//! world.settings(json!({"retry": {"maxRetries": 1}})).write("a.txt", "apple\n");
//!
//! // `play` scripts the server and runs `qed FLAGS -p go`.
//! world.play([Reply::tool("read", json!({"path": "a.txt"})), Reply::text("Fruit.")], &[]).ok().prints("Fruit.\n");
//! let requests = world.server.requests();
//! assert!(requests[1].results()[0].contains("apple"));
//! assert!(requests[1].extends(&requests[0]));
//!
//! // A reply can be held mid-stream while the test acts.
//! let gate = Gate::new();
//! world.server.script([Reply::deltas(["Half", " done"]).hold_after(1, &gate)]);
//! let qed = world.qed(&["-p", "go"]).env("NO_COLOR", "1").start();
//! gate.wait_until_reached();
//! qed.signal(Signal::INT);
//! qed.wait().exits(130).stderr_lacks("panicked");
//! ```
//!
//! A request that a hosted provider would refuse, or one that the script has no reply for, fails the test.

mod gate;
mod http;
mod launch;
mod process;
mod reply;
mod request;
mod rules;
mod run;
mod server;
mod temporal;
mod terminal;
mod wait;
mod websocket;
mod wire;
mod world;

pub use gate::Gate;
pub use launch::Launch;
pub use process::Process;
pub use reply::{Finish, Reply};
pub use request::{Call, Message, Request, Role};
pub use run::Run;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::Server;
pub use temporal::{Temporal, free_port};
pub use terminal::Terminal;
pub use wait::eventually;
pub use wire::Wire;
pub use world::{PNG, World};
