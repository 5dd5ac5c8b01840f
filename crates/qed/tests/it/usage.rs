//! What requests cost: the ledger, `/usage`, the cost limit and service tiers.

use qed_testkit::{Finish, Gate, Reply, Request, Signal, Value, Wire, World, json};

use crate::world;

const RESULT: &[&str] = &["--output-format", "json"];

/// A dollar buys 100,000 tokens of input or 10,000 of output.
pub fn paid() -> Value {
    json!({"cost": {"input": 10, "output": 100, "cacheRead": 1, "cacheWrite": 10}, "maxTokens": 2000})
}

fn paid_world() -> World {
    let world = world();
    world.model(paid());
    world
}

/// Puts a paid model `id` at a provider that qed knows, and makes it the default.
fn world_at(provider: &str, wire: Wire, id: &str) -> World {
    let (world, mut model) = (world(), paid());
    model["id"] = id.into();
    world.provider(provider, wire, json!([model])).settings(json!({"defaultProvider": provider, "defaultModel": id}));
    world
}

fn ledger(world: &World) -> Vec<Value> {
    let files = world.files("~/.qed/usage").into_iter().filter(|file| file.extension().unwrap() == "jsonl");
    files.flat_map(|file| world.entries_of(file)).collect()
}

pub fn column(world: &World, field: &str) -> Value {
    ledger(world).iter().map(|line| line[field].clone()).collect()
}

fn usage(world: &World, period: &str) -> Value {
    world.run(&["usage", period, "--json"]).ok().json()
}

#[track_caller]
fn assert_dollars(cost: &Value, dollars: f64) {
    assert!(cost.as_f64().is_some_and(|cost| (cost - dollars).abs() < 1e-9), "{cost} is not {dollars}");
}

fn output_limit(request: &Request) -> u64 {
    request.body["max_tokens"].as_u64().or(request.body["max_completion_tokens"].as_u64()).unwrap()
}

#[test]
fn each_request_is_a_line_and_the_report_sums_them() {
    let world = paid_world();
    let replies = [Reply::error(503, "Busy"), Reply::bash("echo secret-word").usage(10_000, 1000)];
    world.play(replies.into_iter().chain([Reply::text("Hi.").usage(1000, 100).cached(10_000, 0)]), &[]).ok();
    assert_eq!(column(&world, "cost_status"), json!(["estimated", "estimated"]));
    assert!(!json!(ledger(&world)).to_string().contains("secret-word"));

    let report = usage(&world, "day");
    let counts = ["requests", "unpriced_requests", "input_tokens", "cache_read_tokens"].map(|name| &report[name]);
    assert_eq!(counts, [2, 0, 11_000, 10_000]);
    assert_dollars(&report["cost"], 0.23);
    assert_dollars(&report["models"][0]["cost"], 0.23);
    world.run(&["usage", "week"]).ok().stdout_has("$0.23").stdout_has("test/m").stdout_has("█");
    world.run(&["usage", "fortnight"]).exits(2).stderr_has("session|day");
}

#[test]
fn periods_and_sessions_hold_only_their_own_requests() {
    let world = paid_world();
    assert_eq!(usage(&world, "all")["requests"], 0);
    (0..2).for_each(|_| drop(world.play([Reply::text("Hi.").usage(900, 100)], &[]).ok()));
    let mut old = ledger(&world)[0].clone();
    old["time"] = "2020-02-02T10:00:00Z".into();
    world.write("~/.qed/usage/2020-02-02.jsonl", format!("\u{feff}{old}\r\n{{\"v\":1,\"ti"));

    let (month, all) = (usage(&world, "month"), usage(&world, "all"));
    assert_eq!([&month["requests"], &all["requests"], &all["unreadable_lines"]], [2, 3, 1]);
    assert_eq!(all["days"][0]["date"], "2020-02-02");
    let session = world.run(&["-c", "/usage", "--json"]).ok().json();
    assert_eq!([&session["requests"], &session["context_left"]], [1, 9_999_000]);
}

#[test]
fn an_unknown_cost_is_never_shown_as_zero() {
    for (world, reply) in [(world(), Reply::text("Hi.")), (paid_world(), Reply::text("Hi.").no_usage())] {
        let result = world.play([reply], RESULT).ok().json();
        assert_eq!([&result["usage"]["cost"], &result["usage"]["unpricedRequests"]], [&Value::Null, &json!(1)]);
        assert_eq!((column(&world, "cost"), column(&world, "cost_status")), (json!([null]), json!(["unknown"])));
        let report = usage(&world, "day");
        assert_eq!([&report["cost"], &report["unpriced_requests"]], [&Value::Null, &json!(1)]);
        for command in ["/usage", "/session"] {
            world.run(&["-c", command]).ok().stdout_has("1 request of unknown cost").stdout_lacks("$0");
        }
        world.model(paid()).play([Reply::text("Hi.").usage(10_000, 0)], &["-c"]).ok();
        world.run(&["-c", "/session"]).ok().stdout_has("$0.10 + 1 request of unknown cost");
    }
    let world = world();
    world.server.script([Reply::text("Hi.")]);
    world.terminal(&["qed", "ask", "go"]).wait().ok().stdout_has("of unknown cost");
}

#[test]
fn a_providers_own_figure_a_local_model_and_a_plan_are_told_apart() {
    let world = paid_world();
    world.play([Reply::text("Hi.").billed(0.5)], &[]).ok();
    world.provider("zai-coding-cn", Wire::Chat, json!([{"id": "planned"}]));
    world.play([Reply::text("Hi.")], &["--model", "zai-coding-cn/planned", "--max-cost", "0.0001"]).ok();
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"test": {"local": true}}}));
    world.play([Reply::text("Hi.")], &["--max-cost", "0.0001"]).ok();
    assert_eq!(column(&world, "cost_status"), json!(["exact", "contract", "local"]));
    assert_eq!(column(&world, "cost"), json!([0.5, null, 0.0]));
    world.run(&["usage"]).ok().stdout_has("$0.50 + 1 request on a plan");
}

#[test]
fn a_long_prompt_is_priced_at_the_long_context_rates() {
    let world = paid_world();
    let long = json!({"inputTokensAbove": 200_000, "input": 20, "output": 200, "cacheRead": 2, "cacheWrite": 20});
    world.model(json!({"cost": {"tiers": [long]}}));
    world.play([Reply::text("Hi.").usage(100_000, 1000).cached(150_000, 0)], &[]).ok();
    assert_dollars(&usage(&world, "day")["cost"], 2.5);
}

#[test]
fn failed_cancelled_and_side_requests_are_recorded() {
    let world = paid_world().speaking(Wire::Anthropic);
    let words = || Reply::deltas(["word ".repeat(800), "more".into()]).usage(1000, 1000);
    world.play([words().cut_after(1), Reply::text("Hi.")], &[]).ok();
    assert!(ledger(&world)[0]["output"].as_u64().unwrap() >= 1000, "what was streamed is paid for");

    let gate = Gate::new();
    world.server.script([words().hold_after(1, &gate)]);
    let qed = world.start(&["-c", "-p", "again"]);
    gate.wait_until_reached();
    qed.signal(Signal::INT);
    qed.wait().exits(130);

    world.server.script([Reply::text("Notes.")]);
    world.run(&["-c", "/compact"]).ok();
    assert_eq!(column(&world, "stop_reason"), json!(["error", "stop", "aborted", "stop"]));
    assert_eq!(column(&world, "purpose"), json!(["turn", "turn", "turn", "summary"]));
}

#[test]
fn a_reply_that_breaks_before_its_first_word_is_recorded_but_a_refusal_in_its_place_is_not() {
    let stream = |body: &str| Reply::raw(body).header("content-type", "text/event-stream");
    let refusal = json!({"error": {"message": "Overloaded", "type": "overloaded_error"}});
    for (first, recorded) in [
        (stream(": working\n\n"), json!(["unknown", "estimated"])),
        (stream(&format!("data: {refusal}\n\n")), json!(["estimated"])),
        (Reply::json(refusal), json!(["estimated"])),
    ] {
        let world = paid_world();
        world.play([first, Reply::text("Hi.")], &[]).ok();
        assert_eq!(column(&world, "cost_status"), recorded);
    }
}

#[test]
fn a_cancelled_probe_is_recorded_and_stores_no_verdict() {
    let (world, gate) = (paid_world(), Gate::new());
    world.server.script([Reply::deltas(["Let me", " see"]).hold_after(1, &gate)]);
    let qed = world.start(&["/toolprobe"]);
    gate.wait_until_reached();
    qed.signal(Signal::INT);
    qed.wait().exits(130);
    assert_eq!((column(&world, "purpose"), column(&world, "stop_reason")), (json!(["probe"]), json!(["aborted"])));
    assert!(!world.exists("~/.qed/tool-health.json"));
}

#[test]
fn a_request_in_flight_at_a_kill_is_entered_once_by_the_next_report_or_request() {
    let world = paid_world();
    let in_flight = |gate: &Gate| {
        world.server.script([Reply::deltas(["Half", " done"]).hold_after(1, gate)]);
        let qed = world.start(&["-p", "go"]);
        gate.wait_until_reached();
        qed
    };
    let gates = [Gate::new(), Gate::new()];
    let running = gates.each_ref().map(in_flight);
    assert_eq!(usage(&world, "day")["requests"], 0);
    for qed in running {
        qed.signal(Signal::KILL);
        qed.wait();
    }
    world.play([Reply::text("Hi.")], &[]).ok();
    assert_eq!(column(&world, "cost_status"), json!(["unknown", "estimated"]));
    for report in [usage(&world, "day"), usage(&world, "day")] {
        assert_eq!([&report["requests"], &report["unpriced_requests"]], [3, 2]);
    }
}

#[test]
fn incognito_records_nothing_and_a_ledger_that_cannot_be_written_only_warns() {
    let world = paid_world();
    world.play([Reply::text("Hi.")], &["--incognito"]).ok();
    assert!(!world.exists("~/.qed/usage"));
    world.play([Reply::text("Hi.")], &["--no-session"]).ok();
    assert_eq!(ledger(&world).len(), 1);

    let world = paid_world();
    world.write("~/.qed/usage", "in the way");
    world.play([Reply::text("Hi.")], &[]).ok().prints("Hi.\n").stderr_has("cannot record the cost");
}

#[test]
fn quota_windows_are_shown_apart_from_spend_until_they_reset() {
    let world = paid_world().speaking(Wire::Anthropic);
    let window = |reply: Reply, name, reset| {
        let header = |field| format!("anthropic-ratelimit-unified-{name}-{field}");
        reply.header(&header("utilization"), "0.4").header(&header("reset"), reset)
    };
    world.play([window(window(Reply::text("Hi."), "5h", "1000000000"), "7d", "9000000000")], &[]).ok();
    let quotas = usage(&world, "day")["quotas"].clone();
    assert_eq!((quotas.as_array().unwrap().len(), &quotas[0]["window"]), (1, &json!("7d")));
    world.run(&["usage"]).ok().stdout_has("test 7d").stdout_has("40%");
}

#[test]
fn the_cost_limit_stops_before_the_request_that_would_pass_it() {
    let world = paid_world();
    let step = |n| Reply::bash(&format!("echo {n}")).usage(30_000, 1000);
    let result = world.play((0..5).map(step), &["--max-cost", "1", "--output-format", "json"]).exits(1).json();
    assert_eq!((&result["status"], world.server.requests().len()), (&json!("limit"), 2));
    assert!(result["error"].as_str().unwrap().contains("--max-cost"), "{result}");
    assert_dollars(&usage(&world, "day")["cost"], 0.8);
}

#[test]
fn the_cost_limit_holds_though_every_reply_uses_all_its_room() {
    let mut random = fastrand::Rng::with_seed(5);
    for limit in [Value::Null, json!(3000), json!(64_000)] {
        let (world, dollars) = (paid_world(), random.f64() + 0.5);
        world.model(json!({"maxTokens": limit})).server.script_with(|request| {
            let step = Reply::bash(&format!("echo {}", request.results().len()));
            step.usage(request.tokens(), output_limit(request) as usize)
        });
        world.run(&["-p", "go", "--max-cost", &dollars.to_string()]).exits(1).stderr_has("cost limit");
        let spent = usage(&world, "day")["cost"].as_f64().unwrap();
        assert!((dollars - 0.3..=dollars).contains(&spent), "{spent} of {dollars}");
    }
}

#[test]
fn an_answer_cut_to_fit_the_cost_limit_says_so() {
    let world = paid_world();
    world.settings(json!({"maxCost": 0.2}));
    world.play([Reply::text("Half").finish(Finish::Length)], &[]).exits(1).stderr_has("cut off to fit");
    assert!((1024..2000).contains(&output_limit(&world.server.last_request())));
}

#[test]
fn the_cost_limit_refuses_an_unknown_price_and_counts_replies_without_usage() {
    let world = world();
    world.play([], &["--max-cost", "100"]).exits(1).stderr_has("test/m has no known price");
    assert!(world.server.requests().is_empty());

    let step = |n| Reply::bash(&format!("echo {n}")).say("word ".repeat(1000)).no_usage();
    world.model(paid()).play((0..9).map(step), &["--max-cost", "0.6"]).exits(1).stderr_has("cost limit");
    assert!((1..5).contains(&world.server.requests().len()));
}

#[test]
fn the_cost_limit_does_not_rely_on_an_output_limit_that_cannot_be_sent() {
    let world = paid_world().speaking(Wire::Responses);
    world.model(json!({"maxTokens": 64_000, "compat": {"supportsMaxOutputTokens": false}}));
    world.play([], &["--max-cost", "1"]).exits(1).stderr_has("could cost $6.4");
    world.play([Reply::text("Hi.")], &["--max-cost", "7"]).ok();
}

#[test]
fn a_limit_that_a_reload_sets_or_changes_counts_what_was_spent_before() {
    for first in [Value::Null, json!(100)] {
        let world = paid_world();
        world.settings(json!({"maxCost": first})).server.script([Reply::text("One.").usage(100, 20_000)]);
        let terminal = world.terminal(&["qed", "first"]);
        terminal.expect("$2.00");
        world.settings(json!({"maxCost": 1}));
        terminal.enter("/reload").expect("Reloaded");
        terminal.enter("second").expect("--max-cost");
        assert_eq!(world.server.requests().len(), 1);
    }
}

#[test]
fn a_project_can_choose_a_cheaper_tier_but_not_a_dearer_one() {
    for (user, project, sent) in [
        (json!({}), json!({"openai": "flex"}), json!("flex")),
        (json!({}), json!({"openai": " Priority"}), Value::Null),
        (json!({"openai": "priority"}), json!({"openai": "standard"}), json!("default")),
        (json!({"openai": "flex"}), json!({"openai": "gold"}), json!("flex")),
        (json!({"openai": "flex"}), Value::Null, json!("flex")),
    ] {
        let world = world_at("openai", Wire::Responses, "m");
        world.settings(json!({"serviceTiers": user}));
        world.write(".pi/settings.json", json!({"serviceTiers": project}).to_string());
        world.play([Reply::text("Hi.")], &["--approve"]).ok();
        assert_eq!(world.server.last_request().body["service_tier"], sent, "{user} {project}");
    }
}

#[test]
fn a_project_can_lower_the_cost_limit_but_not_raise_or_lift_it() {
    for (user, project) in [(100.0, json!(0.001)), (0.001, json!(100)), (0.001, Value::Null)] {
        let world = paid_world();
        world.settings(json!({"maxCost": user})).write(".pi/settings.json", json!({"maxCost": project}).to_string());
        world.play([], &["--approve"]).exits(1).stderr_has("cost limit");
        assert!(world.server.requests().is_empty());
    }
}

#[test]
fn a_request_is_priced_by_the_tier_that_was_served() {
    for (id, asked, served, name, dollars) in [
        ("m", "flex", "flex", "flex", 0.05),
        ("m", "priority", "default", "standard", 0.1),
        ("m", "priority", "fast", "priority", 0.2),
        ("gpt-5.5", "priority", "priority", "priority", 0.25),
        ("gpt-6-astra", "ultrafast", "ultrafast", "ultrafast", 0.6),
    ] {
        let world = world_at("openai", Wire::Responses, id);
        world.play([Reply::text("Hi.").usage(10_000, 0).tier(served)], &["--service-tier", asked]).ok();
        assert_eq!(world.server.last_request().body["service_tier"], asked);
        let line = &ledger(&world)[0];
        assert_eq!([&line["requested_tier"], &line["served_tier"]], [asked, name]);
        assert_dollars(&line["cost"], dollars);
    }
}

#[test]
fn a_saved_tier_is_used_for_turns_and_side_requests_drop_to_standard() {
    let world = world_at("anthropic", Wire::Anthropic, "m");
    world.settings(json!({"serviceTiers": {"anthropic": "Priority"}}));
    world.server.script(["One.", "Two.", "Notes."].map(|text| Reply::text(text).tier("priority")));
    world.run(&["-p", "first step", "second step"]).ok();
    world.run(&["-c", "/compact"]).ok();
    let sent: Value = world.server.requests().iter().map(|request| request.body["service_tier"].clone()).collect();
    assert_eq!(sent, json!(["auto", "auto", "standard_only"]));
    assert_eq!(ledger(&world)[0]["cost_status"], "contract");
}

#[test]
fn an_impossible_tier_is_an_error_if_asked_for_and_a_notice_if_saved() {
    let world = world_at("openai", Wire::Responses, "m");
    world.play([], &["--service-tier", "ultrafast"]).exits(2).stderr_has("only standard, flex, priority");
    world.play([], &["--service-tier", "gold"]).exits(2).stderr_has("flex");
    world.play([Reply::text("Hi.")], &["--set", "serviceTiers.openai=ultrafast"]).ok().stderr_has("using standard");
    assert_eq!(world.server.last_request().body["service_tier"], "default");
}
