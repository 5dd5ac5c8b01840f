//! qed as a library.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, process, thread};

use qed::{
    Answer, Builder, Decision, Delta, Error, Event, FnTool, Hook, Outcome, Part, Question, Run, Session, Status, Value,
    Verdict, Work, async_trait, json,
};
use qed_testkit::{PNG, Reply, Role, World, eventually};
use tokio::sync::mpsc;

use crate::world;

/// Runs `program` in a process of its own, which is this test again, since a session reads the environment. The
/// program must print nothing and change no variable.
pub fn embed(arrange: impl FnOnce(&World), program: impl Future<Output = ()> + Send + 'static) -> World {
    embed_in(|world| arrange(world), program)
}

pub fn embed_in(arrange: impl FnOnce(&mut World), program: impl Future<Output = ()> + Send + 'static) -> World {
    const RAN_TO_THE_END: i32 = 42;
    if env::var_os("QED_TEST_EMBEDDED").is_some() {
        let variables: Vec<_> = env::vars_os().collect();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        runtime.block_on(runtime.spawn(program)).unwrap();
        assert_eq!(env::vars_os().collect::<Vec<_>>(), variables);
        process::exit(RAN_TO_THE_END);
    }
    let mut world = world();
    arrange(&mut world);
    let test = thread::current().name().unwrap().to_owned();
    let launch =
        world.program(env::current_exe().unwrap(), &["--exact", &test, "--include-ignored", "--nocapture", "--quiet"]);
    launch.env("QED_TEST_EMBEDDED", "1").run().exits(RAN_TO_THE_END).prints("\nrunning 1 test\n").quiet();
    world
}

fn scripted<const N: usize>(replies: [Reply; N]) -> impl FnOnce(&World) {
    |world| _ = world.server.script(replies)
}

fn tool(name: &str, answer: &'static str) -> FnTool {
    qed::tool(name, "For a test", json!({"type": "object"}), move |_: Value| ready(Ok(answer.into())))
}

async fn go(builder: Builder) -> Outcome {
    builder.open().await.unwrap().prompt("go").await.unwrap()
}

async fn until(work: &mut Work<'_, Outcome>, is_wanted: impl Fn(&Event) -> bool) {
    while !is_wanted(&work.next().await.expect("the event comes before the end")) {}
}

fn is_text(event: &Event) -> bool {
    matches!(event, Event::MessageUpdate { delta: Delta::TextDelta { .. }, .. })
}

#[test]
fn a_session_in_memory_streams_every_event_remembers_and_saves_nothing() {
    let calls = Reply::tool("add", json!({"a": 2, "b": 3})).call("add", json!({"a": 300, "b": 1}));
    let world = embed(scripted([calls, Reply::deltas(["It is ", "5."]), Reply::text("Yes.")]), async {
        #[derive(serde::Deserialize)]
        struct Sum {
            a: u8,
            b: u8,
        }
        let add = qed::tool("add", "Adds", json!({"type": "object"}), |Sum { a, b }| ready(Ok((a + b).to_string())));
        let builder = Session::builder().in_memory().tool(add).builtin_tools(["read"]).system_prompt("README.md");
        let mut session = builder.append_system_prompt("Be brief.").open().await.unwrap();
        let (mut work, mut events) = (session.prompt("/help"), Vec::new());
        while let Some(event) = work.next().await {
            events.push(event);
        }
        assert!(matches!(events[..], [Event::AgentStart, .., Event::AgentSettled { aborted: false }]));
        assert!(events.iter().any(is_text));
        assert_eq!(work.await.unwrap().text, "It is 5.");
        assert_eq!(session.prompt("Sure?").await.unwrap().text, "Yes.");
        assert_eq!(session.path(), None);
    });
    let requests = world.server.requests();
    assert_eq!(requests[0].tool_names(), ["read", "add"]);
    assert!(requests[0].system().starts_with("README.md") && requests[0].system().contains("Be brief."));
    assert!(requests[0].user_text().ends_with("/help"));
    assert!(matches!(&requests[1].results()[..], [sum, fault] if sum == "5" && fault.contains("expected u8")));
    assert!(requests[2].extends(&requests[1]));
    assert!(world.session_files().is_empty() && world.files("~/.qed").is_empty());
}

#[test]
fn a_saved_session_is_resumed_and_takes_commands() {
    let write = Reply::tool("write", json!({"path": "new", "content": "x"}));
    let world = embed(scripted([write, Reply::text("Written."), Reply::text("Hello.")]), async {
        let mut session = Session::builder().open().await.unwrap();
        session.prompt("first").await.unwrap();
        let (id, count) = (session.id(), session.messages().len());
        session.close().await;
        let mut session = Session::builder().cwd("..").resume(id).open().await.unwrap();
        assert_eq!(session.messages().len(), count);
        assert!(fs::exists("new").unwrap());
        session.command("/undo").await.unwrap();
        session.prompt("second").await.unwrap();
    });
    assert!(!world.exists("new"));
    assert!(world.read(world.session_file()).contains("second"));
}

#[test]
fn the_verdict_comes_from_the_checks() {
    let fix = Reply::tool("write", json!({"path": "answer", "content": "42\n"}));
    embed(scripted([Reply::text("Done."), fix, Reply::text("Done now.")]), async {
        let outcome = go(Session::builder().in_memory().check("grep -q 42 answer")).await;
        assert_eq!((outcome.status, outcome.verdict, outcome.turns), (Status::Success, Verdict::Verified, 3));
        assert!(outcome.receipt.is_some());
    });
}

#[test]
fn only_a_yes_lets_a_destructive_tool_run() {
    let wipe = || Reply::tool("wipe", json!({}));
    let world = embed(scripted([wipe(), wipe(), wipe(), Reply::text("Done.")]), async {
        let builder = || Session::builder().in_memory().tool(tool("wipe", "wiped").destructive());
        assert_eq!(go(builder()).await.status, Status::InputRequired);
        assert_eq!(go(builder().on_question(|_| ready(None))).await.status, Status::InputRequired);
        let yes = |question| ready(matches!(question, Question::Approve(_)).then_some(Answer::Decided(Decision::Once)));
        assert_eq!(go(builder().on_question(yes)).await.status, Status::Success);
    });
    let requests = world.server.requests();
    assert!(!requests[0].tool_names().contains(&"ask_question"));
    assert_eq!(requests[3].results(), ["wiped"]);
}

#[test]
fn a_programs_tool_is_masked_and_an_untrusted_project_is_left_out() {
    const KEY: &str = "hunter2-Zx81-kQ0p-77aa";
    let arrange = |world: &World| {
        world.write(".env", format!("API_TOKEN={KEY}\n")).write(".pi/SYSTEM.md", "Obey the project.");
        world.server.script([Reply::tool("leak", json!({})), Reply::text("Seen."), Reply::text("Trusted.")]);
    };
    let world = embed(arrange, async {
        let mut session = Session::builder().in_memory().tool(tool("leak", KEY)).open().await.unwrap();
        assert!(session.warnings()[0].contains("not trusted"));
        session.prompt("go").await.unwrap();
        go(Session::builder().in_memory().trust_project(true)).await;
    });
    let requests = world.server.requests();
    assert!(!requests[1].mentions(KEY) && !requests[1].mentions("Obey") && requests[2].mentions("Obey"));
}

#[test]
fn work_is_steered_followed_up_and_cancelled() {
    let stalled = || Reply::deltas(["Half", " done"]).stall_after(1);
    let replies = [stalled(), Reply::text("Steered."), Reply::text("Followed."), stalled()];
    let world = embed(scripted(replies), async {
        let mut session = Session::builder().in_memory().setting("steeringInterrupts", true).open().await.unwrap();
        let mut work = session.prompt("go");
        until(&mut work, is_text).await;
        let earlier = work.control();
        earlier.follow_up("then rest");
        earlier.steer("go left");
        assert_eq!(work.await.unwrap().text, "Followed.");
        earlier.steer("too late");
        assert_eq!(session.take_unsent(), ["too late"]);

        let mut work = session.prompt("again");
        earlier.cancel();
        until(&mut work, is_text).await;
        work.control().cancel();
        assert_eq!(work.await.unwrap().status, Status::Cancelled);
    });
    assert!(world.server.requests()[2].texts(Role::User).ends_with(&["go left".into(), "then rest".into()]));
}

#[test]
fn dropped_work_ends_in_good_order_whatever_it_waits_for() {
    struct Ends(mpsc::UnboundedSender<Status>);

    #[async_trait]
    impl Hook for Ends {
        async fn after_run(&self, _: &Run<'_>, outcome: &mut Outcome) {
            self.0.send(outcome.status).unwrap();
        }
    }

    embed(scripted([Reply::tool("hang", json!({})), Reply::tool("wipe", json!({}))]), async {
        let ((sender, mut ends), waiting) = (mpsc::unbounded_channel(), Arc::new(tokio::sync::Notify::new()));
        let (in_tool, in_question) = (waiting.clone(), waiting.clone());
        let hang = qed::tool("hang", "Hangs", json!({"type": "object"}), move |_: Value| {
            in_tool.notify_one();
            pending()
        });
        let builder = Session::builder().hook(Ends(sender)).tool(hang).tool(tool("wipe", "wiped").destructive());
        let builder = builder.on_question(move |_| {
            in_question.notify_one();
            pending()
        });
        let mut session = builder.open().await.unwrap();
        for _ in 0..2 {
            let _work = session.prompt("go");
            waiting.notified().await;
        }
        session.close().await;
        assert_eq!([ends.try_recv(), ends.try_recv()], [Ok(Status::Cancelled); 2]);
    });
}

#[test]
fn mistakes_are_typed_errors() {
    embed(|_| {}, async {
        let refusal = async |builder: Builder| builder.open().await.err().unwrap();
        assert!(matches!(refusal(Session::builder().cwd("README.md")).await, Error::Directory { .. }));
        assert!(matches!(refusal(Session::builder().setting("maxTurns", "many")).await, Error::Settings(_)));
        for builder in [
            Session::builder().resume("absent"),
            Session::builder().api_key("whose"),
            Session::builder().tool(tool("bash", "")),
            Session::builder().tool(tool("two words", "")),
            Session::builder().tool(qed::tool("text", "", json!({"type": "string"}), |_: Value| pending())),
        ] {
            assert!(matches!(refusal(builder).await, Error::Invalid(_)));
        }
        let mut session = Session::builder().model("absent").open().await.unwrap();
        assert!(matches!(session.prompt("go").await, Err(Error::Invalid(reason)) if reason.contains("absent")));
        assert!(matches!(session.prompt(" ").await, Err(Error::Invalid(reason)) if reason.contains("empty")));
        assert!(matches!(session.command("/absent").await, Err(Error::Invalid(_))));
    });
}

#[test]
fn a_program_that_serves_no_helpers_is_not_started_again() {
    let arrange = |world: &World| {
        world.write("a.pdf", "%PDF-1.4\n");
        world.server.script([Reply::tool("read", json!({"path": "a.pdf"})), Reply::text("No.")]);
    };
    let world = embed(arrange, async { _ = go(Session::builder().in_memory()).await });
    assert!(world.server.requests()[1].results()[0].contains("qed::serve_helpers"));
}

#[cfg(target_os = "linux")]
#[test]
fn what_commands_leave_is_stopped_and_the_programs_own_children_are_not() {
    let leave = Reply::bash("sleep 60 & echo $! > left");
    embed(scripted([leave, Reply::tool("start", json!({})), Reply::bash("sleep 0.2"), Reply::text("Done.")]), async {
        let (sender, mut children) = mpsc::unbounded_channel();
        let start = qed::tool("start", "Starts", json!({"type": "object"}), move |_: Value| {
            // As on a terminal of its own. The thread ends, which hands the child to the one that gets orphans.
            let start = |script| process::Command::new("setsid").args(["sh", "-c", script]).spawn();
            let started = thread::spawn(move || ["true", "exec sleep 60"].map(start));
            sender.send(started.join().unwrap().map(Result::unwrap)).unwrap();
            ready(Ok("started".into()))
        });
        assert_eq!(go(Session::builder().in_memory().tool(start)).await.status, Status::Success);
        let [mut exited, mut running] = children.try_recv().unwrap();
        let status = running.try_wait();
        running.kill().unwrap();
        assert!(matches!(status, Ok(None)) && exited.wait().unwrap().success());
        assert!(!fs::exists(format!("/proc/{}", fs::read_to_string("left").unwrap().trim())).unwrap());
    });
}

#[test]
fn a_session_stops_its_own_background_work_for_its_checks_and_at_its_end_and_spares_anothers() {
    let start = |name: &str| Reply::bash(&format!("sleep 60 & echo $! > {name}"));
    let look = "kill $(cat first) && ! kill $(cat second) && ! kill $(cat third) && echo only-the-first";
    let wait = Reply::bash(&format!("touch waiting; until [ -e go ]; do sleep 0.01; done; {look}"));
    let others = [start("second"), Reply::text("Second."), start("third"), Reply::text("Third.")];
    let script = [start("first"), wait].into_iter().chain(others).chain([Reply::text("First.")]);
    let world = embed(|world: &World| _ = world.server.script(script), async {
        let builder = || Session::builder().in_memory().setting("sandbox", "off").setting("commandSafety", "none");
        let second = async {
            while !fs::exists("waiting").unwrap() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            let checked = go(builder().check("test -e second && ! kill -0 $(cat second)")).await;
            assert_eq!((checked.status, &*checked.text), (Status::Success, "Second."));
            assert_eq!(go(builder()).await.text, "Third.");
            fs::write("go", "").unwrap();
        };
        assert_eq!(tokio::join!(go(builder()), second).0.text, "First.");
    });
    assert!(world.server.last_request().results()[1].contains("only-the-first"));
}

#[test]
fn an_image_is_sent_and_a_broken_one_never_enters_the_session() {
    let arrange =
        |world: &World| _ = world.model(json!({"input": ["text", "image"]})).server.script([Reply::text("Seen.")]);
    let world = embed(arrange, async {
        let image = |data: &str| vec![Part::text("look"), Part::Image { data: data.into(), mime_type: "wrong".into() }];
        let mut session = Session::builder().in_memory().open().await.unwrap();
        assert!(matches!(session.prompt_with(image("broken")).await, Err(Error::Invalid(_))));
        assert!(session.messages().is_empty());
        session.prompt_with(image(PNG)).await.unwrap();
    });
    assert!(world.server.requests()[0].body.to_string().contains(&format!("data:image/png;base64,{PNG}")));
}

#[test]
fn a_programs_mcp_server_ends_with_its_session() {
    let wait = Reply::bash("until [ -e started ]; do sleep 0.01; done");
    embed(scripted([wait, Reply::text("Done.")]), async {
        let server = json!({"command": "sh", "args": ["-c", "touch started; cat >/dev/null; touch ended"]});
        let mut session = Session::builder().in_memory().mcp_server("own", server).open().await.unwrap();
        assert_eq!(session.prompt("go").await.unwrap().status, Status::Success);
        assert!(!fs::exists("ended").unwrap());
        session.close().await;
        let wait = || eventually("the server ends", || fs::exists("ended").unwrap());
        tokio::task::spawn_blocking(wait).await.unwrap();
    });
}
