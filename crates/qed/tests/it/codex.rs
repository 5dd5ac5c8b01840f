//! The Codex backend, Azure and quotas.

use std::time::{SystemTime, UNIX_EPOCH};

use qed_testkit::{Reply, Server, Value, Wire, World, json};

const PATH: &str = "/openai-codex-responses/backend-api/codex/responses";

fn codex(transport: &str) -> World {
    let world = crate::world().speaking(Wire::Codex);
    world.settings(json!({"transport": transport, "retry": {"enabled": false}})).model(json!({"reasoning": true}));
    world
}

fn look() -> Reply {
    Reply::text("Looking.").thinking("Hm.", "sig").call("read", json!({"path": "README.md"}))
}

fn done() -> Reply {
    Reply::text("Done.")
}

fn refusal(status: u16, error: Value) -> Reply {
    Reply::json(json!({"error": error})).status(status)
}

/// For each request: `http`, or which socket it took and whether it sent all of its items or only the newest.
fn ways(world: &World) -> Vec<String> {
    let requests = world.server.requests();
    let mut sockets = Vec::from_iter(requests.iter().map(|request| request.connection));
    sockets.dedup();
    Vec::from_iter(requests.iter().map(|request| {
        let socket = sockets.iter().position(|&socket| socket == request.connection).unwrap();
        match request.header("items-sent").map(|count| count.parse::<usize>().unwrap()) {
            None => "http".into(),
            Some(count) if count == request.body["input"].as_array().unwrap().len() => format!("{socket} all"),
            Some(count) => format!("{socket} last {count}"),
        }
    }))
}

#[test]
fn turns_share_a_socket_and_send_only_what_is_new() {
    for transport in ["auto", "websocket", "websocket-cached"] {
        let world = codex(transport);
        let two = look().call("read", json!({"path": "absent"}));
        world.play([look(), two, done()], &[]).ok().prints("Done.\n");
        assert_eq!(ways(&world), ["0 all", "0 last 1", "0 last 2"]);
        let request = world.server.last_request();
        assert_eq!((request.calls().len(), request.results().len()), (3, 3));
        assert_eq!(request.header("originator"), Some("qed"));
    }
    let world = codex("sse");
    world.play([look(), done()], &[]).ok();
    assert_eq!(ways(&world), ["http", "http"]);
}

#[test]
fn a_conversation_that_the_server_holds_otherwise_is_sent_whole() {
    let world = codex("auto");
    // The second call is sent back under a new id, which the server has never seen.
    world.play([look().id("same"), look().id("same"), look(), done()], &[]).ok();
    assert_eq!(ways(&world), ["0 all", "0 last 1", "0 all", "0 last 1"]);
}

#[test]
fn a_summary_leaves_the_socket_alone_and_the_compacted_conversation_is_sent_whole() {
    let world = codex("auto");
    world.settings(json!({"compaction": {"keepRecentTokens": 1}})).model(json!({"contextWindow": 100_000}));
    let full = look().say("Long. ".repeat(500)).usage(99_000, 10);
    world.play([look(), full, Reply::text("The gist."), done()], &[]).ok().prints("Done.\n");
    assert_eq!(ways(&world), ["0 all", "0 last 1", "1 all", "0 all"]);
}

#[test]
fn a_socket_that_has_closed_or_forgotten_is_replaced_without_a_retry() {
    let stale = ["previous_response_not_found", "websocket_connection_limit_reached"];
    for trouble in stale.map(|code| refusal(400, json!({"code": code}))).into_iter().chain([done().cut_after(0)]) {
        let world = codex("websocket");
        world.play([look(), trouble, look(), done()], &[]).ok().prints("Done.\n");
        assert_eq!(ways(&world), ["0 all", "0 last 1", "1 all", "1 last 1"]);
    }
}

#[test]
fn only_auto_falls_back_to_http_and_then_stays_there() {
    let world = codex("auto");
    world.play([done().cut_after(0), look(), done()], &[]).ok().prints("Done.\n");
    assert_eq!(ways(&world), ["0 all", "http", "http"]);

    world.server.route(PATH, Reply::error(403, "No upgrades"));
    world.play([look(), done()], &[]).ok().prints("Done.\n");
    assert_eq!((ways(&world), world.server.requests_to(PATH).len()), (vec!["http".to_owned(); 2], 1));
    world.settings(json!({"transport": "websocket"})).play([], &[]).exits(1).stderr_has("403 Forbidden: No upgrades");
}

#[test]
fn a_socket_that_breaks_after_output_fails_the_reply_and_the_retry_takes_http() {
    let world = codex("auto");
    world.play([look().cut_after(2)], &[]).exits(1).stderr_has("the connection");
    world.settings(json!({"retry": {"enabled": true}, "httpIdleTimeoutMs": 1500}));
    for trouble in [look().cut_after(2), look().stall_after(0)] {
        world.play([trouble, done()], &[]).ok().prints("Done.\n");
        assert_eq!(ways(&world), ["0 all", "http"]);
    }
}

#[test]
fn quota_windows_are_read_from_headers_events_and_refusals() {
    let window = json!({"used_percent": 42, "window_minutes": 300, "reset_at": FAR_OFF});
    let event = json!({"type": "codex.rate_limits", "rate_limits": {"primary": window, "secondary": null}});
    let headed = |reply: Reply| {
        reply.header("x-codex-primary-used-percent", "42").header("x-codex-primary-window-minutes", "300")
    };
    for (transport, reply) in [
        ("sse", headed(done())),
        ("sse", headed(spent(FAR_OFF))),
        ("auto", done().transform(move |body| format!("data: {event}\n\n{body}"))),
        ("auto", headed(spent(FAR_OFF))),
    ] {
        let world = codex(transport);
        world.play([reply], &[]);
        world.run(&["usage", "all"]).ok().stdout_has("test 5h").stdout_has("42%");
    }
}

fn spent(resets_at: u64) -> Reply {
    refusal(429, json!({"type": "usage_limit_reached", "message": "The limit is reached", "resets_at": resets_at}))
}

/// In the year 2100.
const FAR_OFF: u64 = 4_102_444_800;

#[test]
fn with_nobody_there_a_spent_quota_stops_at_once_and_names_the_time() {
    for transport in ["sse", "auto"] {
        let mut world = codex(transport);
        world.set_env("TZ", "CET-1").settings(json!({"retry": {"enabled": true}}));
        let result = world.play([spent(FAR_OFF)], &["--output-format", "json"]).exits(1).json();
        assert_eq!(result["status"], "limit");
        assert!(
            result["error"].as_str().unwrap().ends_with("reached (the quota resets at 2100-01-01 01:00 CET)"),
            "{result}"
        );
    }
}

#[test]
fn a_person_may_wait_for_the_reset_or_decline_or_give_up_waiting() {
    let world = codex("auto");
    let asked = |replies: Vec<Reply>| {
        world.server.script(replies);
        let terminal = world.terminal(&["qed", "ask", "go"]);
        terminal.expect("Wait for the quota");
        terminal
    };
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let soon = now() + 1;
    let terminal = asked(vec![spent(soon), done()]);
    terminal.enter("y").expect("Done.");
    assert!(now() >= soon);
    terminal.wait().ok();

    let terminal = asked(vec![spent(FAR_OFF)]);
    terminal.enter("n");
    terminal.wait().exits(1);

    let terminal = asked(vec![spent(FAR_OFF)]);
    terminal.enter("y").expect("Retry 1").type_keys("\x03");
    terminal.wait().exits(130);
}

#[test]
fn azure_s_variables_do_not_take_another_provider_s_key_elsewhere() {
    let (mut world, elsewhere) = (crate::world().speaking(Wire::Azure), Server::start());
    world.set_env("AZURE_OPENAI_BASE_URL", elsewhere.base_url(Wire::Azure)).play([done()], &[]).ok();
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn azure_is_found_by_its_variables_and_asked_for_the_deployment() {
    let mut world = crate::world();
    let base = world.server.base_url(Wire::Azure);
    world.set_env("AZURE_OPENAI_API_KEY", "azure-key");
    world.play([], &["--model", "azure/gpt-5.5"]).stderr_has("set AZURE_OPENAI_BASE_URL or AZURE_OPENAI_RESOURCE_NAME");

    world.set_env("AZURE_OPENAI_BASE_URL", format!("{base}/")).set_env("AZURE_OPENAI_API_VERSION", "preview");
    world.set_env("AZURE_OPENAI_DEPLOYMENT_NAME_MAP", "odd, gpt-5.5 = ours,deepseek-v4-pro=theirs,");
    world.play([done()], &["--model", "azure/gpt-5.5"]).ok();
    let request = world.server.last_request();
    assert_eq!((request.model(), request.header("api-key"), request.bearer()), ("ours", Some("azure-key"), None));
    assert_eq!(request.query("api-version").unwrap(), "preview");
    assert_eq!(crate::streams::stored_replies(&world)[0]["model"], "gpt-5.5");

    let base = world.server.url();
    world.set_env("AZURE_OPENAI_BASE_URL", base).play([done()], &["--model", "azure/deepseek-v4-pro"]).ok();
    let request = world.server.last_request();
    assert_eq!((request.wire(), request.model(), request.key()), (Some(Wire::Chat), "theirs", Some("azure-key")));
}
