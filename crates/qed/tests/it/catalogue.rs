//! The built-in providers, their own lists of models, and what models.dev says of those.

use std::collections::BTreeMap;

use qed_testkit::{Reply, Request, Run, Value, Wire, World, json};

use crate::world;

const VENDORS: &str = include_str!("../../../qed-llm/data/vendors.tsv");
const MODELS: &str = "~/.pi/agent/models.json";
const CATALOGUE: &str = "~/.qed/models/catalogue.tsv";
const MODELS_DEV: &str = "/models.dev/api.json";

/// A world whose only model provider is this built-in one, at the test's server, and in which qed may download.
fn online(provider: &str, wire: Wire, variable: &str) -> World {
    let mut world = world();
    world.sh("rm ~/.pi/agent/settings.json");
    reroute(&world, provider, wire);
    world.set_env(variable, "secret-key").env.remove("PI_OFFLINE");
    world
}

fn groq() -> World {
    online("groq", Wire::Chat, "GROQ_API_KEY")
}

fn reroute(world: &World, provider: &str, wire: Wire) {
    world.write(MODELS, json!({"providers": {provider: {"baseUrl": world.server.base_url(wire)}}}).to_string());
}

/// The models that qed lists, by id.
#[track_caller]
fn listed(world: &World, flags: &[&str]) -> BTreeMap<String, Value> {
    let models = world.run(&[flags, &["--json", "--list-models"]].concat()).ok().json();
    let models = models.as_array().expect("a list").iter();
    models.map(|model| (model["id"].as_str().expect("an id").to_owned(), model.clone())).collect()
}

fn ids(models: &BTreeMap<String, Value>) -> Vec<&str> {
    models.keys().map(String::as_str).collect()
}

fn offer(world: &World, cards: Value) {
    world.server.route("/v1/models", Reply::json(json!({"data": cards})));
}

#[track_caller]
fn talk(world: &World, flags: &[&str]) -> Run {
    world.play([Reply::text("Hi.")], flags).ok().prints("Hi.\n")
}

#[test]
fn every_built_in_provider_completes_a_turn_in_each_of_its_formats_given_only_its_variable() {
    let mut world = world();
    world.sh("rm ~/.pi/agent/settings.json");
    world.server.keyless().allow_fields(&["thinking", "reasoning", "enable_thinking"]);
    let environment = world.env.clone();
    for row in VENDORS.lines().filter(|line| !line.starts_with('#')) {
        let [provider, api, _, variables, _, default, ..] = Vec::from_iter(row.split('\t'))[..] else {
            panic!("{row}")
        };
        let wire = Wire::ALL.into_iter().find(|wire| wire.api() == api).expect("a format of the kit");
        let key = world.endpoint(wire)["apiKey"].as_str().expect("a key").to_owned();
        world.env.clone_from(&environment);
        reroute(&world, provider, wire);
        match variables.split(',').rfind(|variable| !variable.contains(':')).filter(|variable| !variable.is_empty()) {
            Some(variable) => drop(world.set_env(variable, &key)),
            // It is for logins alone, so the token has no variable.
            None => drop(world.merge_json(MODELS, json!({"providers": {provider: {"apiKey": key}}}))),
        }
        let mut flags = vec!["--set", "transport=sse", "--provider", provider];
        let models = listed(&world, &[]);
        if models[default]["api"] != api {
            // Only OpenCode Go has a format in which the snapshot lists no model.
            let found = models.iter().find(|(_, model)| model["provider"] == provider && model["api"] == api);
            flags.extend(["--model", found.map_or("gemini-new", |(id, _)| id)]);
        }
        talk(&world, &flags);

        let request = world.server.last_request();
        let header = match (provider, wire) {
            ("cloudflare-ai-gateway", _) => "cf-aig-authorization",
            ("github-copilot", _) => "authorization",
            (_, Wire::Anthropic) => "x-api-key",
            (_, Wire::Azure) => "api-key",
            (_, Wire::Gemini | Wire::Vertex) => "x-goog-api-key",
            _ => "authorization",
        };
        let value = if header.ends_with("authorization") { format!("Bearer {key}") } else { key.clone() };
        let carriers = Vec::from_iter(request.headers.iter().filter(|(_, value)| value.contains(&key)).cloned());
        assert_eq!((request.wire(), carriers), (Some(wire), vec![(header.to_owned(), value)]), "{provider}");
    }
}

#[test]
fn the_manual_names_every_built_in_provider_and_variable() {
    let manual = include_str!("../../../../docs/models.md");
    for row in VENDORS.lines().filter(|line| !line.starts_with('#')) {
        let cells = Vec::from_iter(row.split('\t'));
        let variables = cells[3].split_terminator(',').filter(|variable| !variable.starts_with("ambient:"));
        for name in variables.map(|variable| variable.trim_start_matches("bearer:")).chain([cells[0]]) {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
fn a_cloud_s_credentials_do_not_take_the_place_of_a_local_server() {
    let mut world = world();
    world.sh("rm ~/.pi/agent/models.json ~/.pi/agent/settings.json");
    let (origin, bedrock) = (world.server.origin(), world.server.base_url(Wire::Bedrock));
    world.set_env("QED_LOCAL_SERVERS", format!("vllm={origin}")).set_env("AWS_ENDPOINT_URL", bedrock);
    world.set_env("AWS_BEARER_TOKEN_BEDROCK", "test-key").server.keyless();
    talk(&world, &[]);
    assert_eq!(world.server.last_request().wire(), Some(Wire::Bedrock));
    offer(&world, json!([{"id": "mine", "owned_by": "vllm"}]));
    talk(&world, &[]);
    assert_eq!(world.server.last_request().model(), "mine");
}

#[test]
fn a_key_whose_provider_lacks_its_address_names_the_variable_to_set() {
    let world = world();
    world.sh("rm ~/.pi/agent/models.json ~/.pi/agent/settings.json");
    for (key, missing) in
        [("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_BASE_URL"), ("CLOUDFLARE_API_KEY", "CLOUDFLARE_ACCOUNT_ID")]
    {
        world.qed(&["-p", "go"]).env(key, "k").run().exits(1).stderr_has(missing);
    }
}

#[test]
fn a_plan_has_no_price_of_zero_and_none_from_another_provider() {
    let world = world();
    world.write(MODELS, json!({"providers": {"openai-codex": {"apiKey": "k"}, "zai": {"apiKey": "k"}}}).to_string());
    let models = listed(&world, &[]);
    assert!(models.contains_key("glm-5.3") && models.contains_key("gpt-5.6-sol") && !models.contains_key("gpt-4o"));
    assert!(models.values().all(|model| model["plan"] == true && model["cost"].is_null()), "{models:#?}");
}

#[test]
fn each_format_s_list_is_read_to_its_last_page() {
    let anthropic = |request: &Request| match request.query("after_id").as_deref() {
        _ if request.header("anthropic-version").is_none() => json!({}),
        None => json!({"data": [{"id": "other", "type": "model"}], "has_more": true, "last_id": "other"}),
        Some(_) => json!({"has_more": false, "last_id": "new", "data": [{
            "id": "new", "max_input_tokens": 7000, "capabilities": {"image_input": {"supported": true}},
        }]}),
    };
    let gemini = |request: &Request| match request.query("pageToken").as_deref() {
        Some("a+b=") => json!({"models": [{"name": "models/new", "inputTokenLimit": 7000}]}),
        _ => json!({"nextPageToken": "a+b=", "models": [
            {"name": "models/other", "supportedGenerationMethods": ["generateContent"]},
            {"name": "models/aqa", "supportedGenerationMethods": ["generateAnswer"]},
        ]}),
    };
    let mistral = |_: &Request| {
        let new = json!({"id": "new", "max_context_length": 7000, "capabilities": {"vision": true}});
        json!({"data": [new, {"id": "other"}, {"id": "ocr", "capabilities": {"function_calling": false}}]})
    };
    let openrouter = |_: &Request| {
        let new = json!({"id": "new", "context_length": 7000, "architecture": {"input_modalities": ["image"]}});
        json!({"data": [new, {"id": "other", "supported_parameters": ["tools"]}, {"id": "x", "supported_parameters": []}]})
    };
    let together =
        |_: &Request| json!([{"id": "new", "context_length": 7000}, {"id": "other"}, {"id": "x", "type": "image"}]);
    let radius = |_: &Request| json!({"models": [{"id": "new", "contextWindow": 7000}, {"id": "other"}, 7]});
    let chatgpt = |_: &Request| {
        let new = json!({"slug": "new", "visibility": "list", "context_window": 7000, "input_modalities": ["image"]});
        json!({"models": [new, {"slug": "other"}, {"slug": "x", "visibility": "hide"}]})
    };
    let fireworks = |_: &Request| {
        let new = json!({"id": "new", "context_length": 7000, "supports_image_input": true, "supports_tools": true});
        json!({"data": [new, {"id": "other"}, {"id": "x", "supports_tools": false}]})
    };
    let kimi = |_: &Request| {
        let new = json!({"id": "new", "context_length": 7000, "supports_image_in": true});
        json!({"data": [new, {"id": "other"}]})
    };
    let vercel = |_: &Request| {
        let new = json!({"id": "new", "context_window": 7000, "modalities": {"input": ["text", "image"]}});
        json!({"data": [new, {"id": "other", "type": "language"}, {"id": "x", "type": "embedding"}]})
    };
    let router =
        |_: &Request| json!({"data": [{"id": "new", "providers": [{"context_length": 7000}]}, {"id": "other"}]});
    let lists = [
        (
            "anthropic",
            Wire::Anthropic,
            "ANTHROPIC_API_KEY",
            "/v1/models",
            "x-api-key",
            anthropic as fn(&Request) -> Value,
        ),
        ("google", Wire::Gemini, "GEMINI_API_KEY", "/models", "x-goog-api-key", gemini),
        ("mistral", Wire::Mistral, "MISTRAL_API_KEY", "/v1/models", "authorization", mistral),
        ("openrouter", Wire::Chat, "OPENROUTER_API_KEY", "/models/user", "authorization", openrouter),
        ("together", Wire::Chat, "TOGETHER_API_KEY", "/models", "authorization", together),
        ("radius", Wire::PiMessages, "RADIUS_API_KEY", "/config", "authorization", radius),
        ("openai", Wire::Responses, "OPENAI_API_KEY", "/models", "authorization", chatgpt),
        ("fireworks", Wire::Chat, "FIREWORKS_API_KEY", "/models", "authorization", fireworks),
        ("kimi-coding", Wire::Chat, "KIMI_API_KEY", "/models", "authorization", kimi),
        ("vercel-ai-gateway", Wire::Anthropic, "AI_GATEWAY_API_KEY", "/v1/models", "x-api-key", vercel),
        ("huggingface", Wire::Chat, "HF_TOKEN", "/models", "authorization", router),
    ];
    for (provider, wire, variable, path, header, answer) in lists {
        let world = online(provider, wire, variable);
        let path = world.server.base_url(wire).replace(&world.server.origin(), "") + path;
        world.server.route_with(&path, move |request| Reply::json(answer(request)));
        let models = listed(&world, &[]);
        assert_eq!((ids(&models), &models["new"]["contextWindow"]), (vec!["new", "other"], &json!(7000)), "{provider}");
        let says_nothing_of_images = ["google", "together", "radius", "huggingface"].contains(&provider);
        assert!(models["new"]["images"] == true || says_nothing_of_images, "{provider}");
        for request in world.server.requests_to(&path) {
            assert!(request.header(header).is_some_and(|key| key.ends_with("secret-key")), "{request:?}");
        }
    }
}

#[test]
fn a_known_model_is_run_without_asking_anyone() {
    let world = groq();
    for flags in [&[][..], &["--model", "groq/openai/gpt-oss-20b"], &["--model", "oss-120"]] {
        talk(&world, flags).quiet();
    }
    assert!(world.server.other_requests().is_empty());
}

#[test]
fn an_unknown_name_is_looked_up_once_and_then_known() {
    let world = groq();
    offer(&world, json!([{"id": "brand-new-9"}, {"id": "whisper-new"}]));
    for name in ["brand-new", "groq/brand-new-9"] {
        talk(&world, &["--model", name]).quiet();
        assert_eq!(world.server.last_request().model(), "brand-new-9");
    }
    talk(&world, &["--model", "groq/private"]).stderr_has("is not listed");
    world.play([], &["--model", "whisper-new"]).exits(2);
    assert_eq!(world.server.other_requests().len(), 1);
    assert_eq!(ids(&listed(&world, &["--offline"])), ["brand-new-9"]);
}

#[test]
fn setup_says_what_it_could_not_refresh_and_keeps_what_it_learns() {
    let world = groq();
    offer(&world, json!([{"id": "brand-new-9"}]));
    world.server.route(MODELS_DEV, Reply::error(503, "Down"));
    let qed = world.settings(json!({"defaultProvider": "groq"})).qed(&["/setup", "model"]).terminal(24, 200);
    qed.expect("Enter alone skips").enter("1");
    qed.wait().ok().stdout_has("models.dev: not refreshed").stdout_has("start with groq/brand-new-9");
    talk(&world, &[]).quiet();
    assert_eq!(world.server.requests_to("/v1/models").len(), 1);
}

#[test]
fn a_key_on_the_command_line_is_not_shown_around() {
    let world = groq();
    world.play([], &["--model", "brand-new", "--api-key", "for-another"]).exits(2);
    assert!(world.server.other_requests().is_empty());
}

#[test]
fn a_model_that_the_provider_dropped_is_found_by_its_whole_id_only() {
    let world = online("anthropic", Wire::Anthropic, "ANTHROPIC_API_KEY");
    offer(&world, json!([{"id": "claude-opus-4-8"}, {"id": "claude-haiku-4-5-20251001"}]));
    assert_eq!(ids(&listed(&world, &[])), ["claude-haiku-4-5", "claude-haiku-4-5-20251001", "claude-opus-4-8"]);
    for (flags, id) in [
        (&[][..], "claude-opus-4-8"),
        (&["--model", "opus"], "claude-opus-4-8"),
        (&["--models", "*opus*"], "claude-opus-4-8"),
        (&["--model", "claude-opus-5"], "claude-opus-5"),
    ] {
        talk(&world, flags).quiet();
        assert_eq!(world.server.last_request().model(), id);
    }
}

#[test]
fn a_list_outlives_a_bad_answer_but_not_a_change_of_address() {
    let world = groq();
    offer(&world, json!([{"id": "kept"}]));
    listed(&world, &[]);
    let endless = json!({"data": [{"id": "again"}], "has_more": true, "last_id": "again"});
    for bad in
        [Reply::error(401, "secret-key?"), Reply::raw("<html>"), Reply::json(json!({"data": []})), Reply::json(endless)]
    {
        world.server.route("/v1/models", bad);
        world.run(&["update", "--models"]).exits(1).stderr_has("groq: not refreshed").stderr_lacks("secret-key");
        assert_eq!(ids(&listed(&world, &["--offline"])), ["kept"]);
    }
    world.write(MODELS, "{}");
    assert!(!listed(&world, &["--offline"]).contains_key("kept"));
}

#[test]
fn abilities_are_borrowed_from_another_provider_and_prices_are_not() {
    let world = groq();
    offer(&world, json!([{"id": "resold/Claude-Haiku-4.5"}, {"id": "claude-haiku-4-5", "input": ["text"]}]));
    let models = listed(&world, &[]);
    let facts = |id: &str| ["reasoning", "images"].map(|fact| models[id][fact].clone());
    assert_eq!(facts("resold/Claude-Haiku-4.5"), [true, true]);
    assert_eq!(facts("claude-haiku-4-5"), [true, false]);
    assert!(models.values().all(|model| model["cost"].is_null()));
}

/// models.dev with one model, which answers a request that has its ETag with 304.
fn publish(world: &World, etag: &'static str, input_price: f64) {
    let long = json!({"input": 20, "output": 40, "tier": {"type": "context", "size": 1000}});
    let card = json!({
        "id": "fresh", "name": "Fresh", "tool_call": true, "limit": {"context": 900_000, "output": 100},
        "modalities": {"input": ["text"], "output": ["text"]}, "cost": {"input": input_price, "output": 4, "tiers": [long]},
    });
    world.server.route_with(MODELS_DEV, move |request| match request.header("if-none-match") {
        Some(known) if known == etag => Reply::raw("").status(304),
        _ => Reply::json(json!({"groq": {"models": {"fresh": card}}})).header("etag", etag),
    });
}

#[test]
fn a_download_overrides_the_snapshot_and_prices_a_long_prompt_by_its_tier() {
    let world = groq();
    publish(&world, "\"1\"", 2.0);
    offer(&world, json!([{"id": "fresh"}]));
    world.run(&["update", "--models"]).ok().stdout_has("models.dev: ").stdout_has("groq: 1 model\n");
    for (tokens, dollars) in [(1000, 0.002), (2000, 0.04)] {
        let run = world.play([Reply::text("Hi.").usage(tokens, 0)], &["--mode", "json", "--model", "fresh"]).ok();
        assert_eq!(run.events_of("turn_end")[0]["message"]["usage"]["cost"]["total"], dollars);
    }
    assert_eq!(world.server.other_requests().len(), 2);
    assert_eq!(world.server.requests_to(MODELS_DEV)[0].key(), None);
    // A provider that the download lacks keeps its models.
    world.qed(&["--offline", "--list-models"]).env("OPENAI_API_KEY", "k").run().ok().stdout_has("gpt-5");
}

#[test]
fn a_listing_refreshes_a_stale_catalogue_by_conditional_request() {
    let world = groq();
    let price_and_requests = || {
        let price = listed(&world, &[])["fresh"]["cost"]["input"].as_f64();
        (price.expect("a price"), world.server.requests_to(MODELS_DEV).len())
    };
    let age = || world.sh(&format!("touch -t 200001010000 {CATALOGUE}"));
    publish(&world, "W/\"1\"", 2.0);
    assert_eq!([price_and_requests(), price_and_requests()], [(2.0, 1); 2]);
    age();
    talk(&world, &["--model", "fresh"]);
    assert_eq!([price_and_requests(), price_and_requests()], [(2.0, 2); 2]);
    assert_eq!(world.server.requests_to(MODELS_DEV)[1].header("if-none-match"), Some("W/\"1\""));
    publish(&world, "W/\"2\"", 3.0);
    age();
    assert_eq!(price_and_requests(), (3.0, 3));
}

#[test]
fn a_bad_download_never_replaces_a_good_one() {
    let world = groq();
    publish(&world, "\"1\"", 2.0);
    listed(&world, &[]);
    let good = world.read(CATALOGUE);
    for (bad, reason) in [
        (Reply::error(503, "Down"), "503"),
        (Reply::raw("<html>Sign in to the network</html>"), "no catalogue"),
        (Reply::raw(r#"{"groq": {"models": {"fre"#), "no catalogue"),
        (Reply::json(json!({"groq": {"models": {"m": {"id": "m"}}}})), "lists no model"),
    ] {
        world.server.route(MODELS_DEV, bad.header("etag", "\"2\""));
        world.run(&["update", "--models"]).exits(1).stderr_has("models.dev: not refreshed").stderr_has(reason);
        assert_eq!(world.read(CATALOGUE), good);
    }
}

#[test]
fn a_kept_catalogue_that_is_damaged_or_older_than_the_snapshot_is_passed_over_and_replaced() {
    let world = groq();
    publish(&world, "\"1\"", 2.0);
    listed(&world, &[]);
    let good = world.read(CATALOGUE);
    let old = format!("# 2020-01-01{}", &good["# 2020-01-01".len()..]);
    for kept in [old.as_bytes(), good.trim_end().as_bytes(), b"\xff\n", b"", b"# junk\ngroq\tfresh\n"] {
        world.write(CATALOGUE, kept);
        assert!(!listed(&world, &["--offline"]).contains_key("fresh"));
        assert!(listed(&world, &[]).contains_key("fresh"));
    }
}

#[test]
fn offline_nobody_is_asked() {
    let world = groq();
    listed(&world, &["--offline"]);
    talk(&world, &["--offline", "--model", "groq/unheard-of"]);
    world.run(&["--offline", "/setup", "model", "groq/unheard-of"]).ok();
    world.run(&["--offline", "auth", "check", "--model", "unheard-of"]).exits(2);
    world.qed(&["update", "--models"]).env("PI_OFFLINE", "1").run().exits(1).stderr_has("PI_OFFLINE");
    assert!(world.server.other_requests().is_empty());
}
