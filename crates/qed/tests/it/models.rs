//! Choosing a model, finding its key, and finding a server when nothing is set up.

use std::sync::Arc;

use qed_testkit::{Launch, Reply, Request, Run, Server, Value, Wire, World, json};

use crate::world;

const MODELS: &str = "~/.pi/agent/models.json";
const AUTH: &str = "~/.pi/agent/auth.json";

/// A world in which no model is set up.
fn bare() -> World {
    let world = world();
    world.sh("rm ~/.pi/agent/models.json ~/.pi/agent/settings.json");
    world
}

/// Points a built-in provider at the test's server and changes nothing else about it.
fn reroute(world: &World, provider: &str) {
    let url = if provider == "anthropic" { world.server.origin() } else { world.server.url() };
    world.merge_json(MODELS, json!({"providers": {provider: {"baseUrl": url}}}));
}

fn prompt(world: &World, flags: &[&str]) -> Launch {
    world.server.script([Reply::text("Hi.")]);
    world.qed(&[flags, &["-p", "go"]].concat())
}

/// The request of a run that must succeed.
#[track_caller]
fn sent(world: &World, launch: Launch) -> Arc<Request> {
    launch.run().ok().prints("Hi.\n");
    world.server.last_request()
}

fn refused(world: &World, flags: &[&str]) -> Run {
    world.play([], flags)
}

#[test]
fn files_work_as_people_save_them() {
    let world = world();
    let untidy =
        |text: String| format!("\u{feff}// mine\n{}/* end */\n", text.replace("\n}", ",\n}")).replace('\n', "\r\n");
    let models = untidy(world.read(MODELS));
    world.write(MODELS, &models).write(AUTH, untidy(format!("{:#}", json!({"test": {"type": "api_key", "key": "k"}}))));
    prompt(&world, &[]).run().ok().quiet();
    assert_eq!(world.server.last_request().key(), Some("k"));
    assert_eq!(world.read(MODELS), models);
}

#[test]
fn a_syntax_error_names_the_file_and_place_and_leaves_the_file_alone() {
    for file in [MODELS, AUTH] {
        let world = world();
        let broken = "{\n  \"a\": {}\n  \"b\": {}\n}\n";
        world.write(file, broken);
        refused(&world, &[]).exits(1).stderr_has(&file[1..]).stderr_has("line 2, column");
        assert_eq!(world.read(file), broken);
    }
}

#[test]
fn a_wrong_type_names_its_field() {
    for (fields, field) in [
        (json!({"contextWindow": "32000"}), "providers.test.models[0].contextWindow"),
        (json!({"maxTokens": 0}), "providers.test.models[0].maxTokens"),
        (json!({"compat": {"supportsStore": "no"}}), "providers.test.models[0].compat.supportsStore"),
        (json!({"id": null}), "needs an `id`"),
    ] {
        refused(world().model(fields), &[]).exits(1).stderr_has("models.json").stderr_has(field);
    }
}

#[test]
fn an_error_in_auth_json_does_not_show_the_key() {
    let world = world();
    world.merge_json(AUTH, json!({"test": "sk-secret"}));
    refused(&world, &[]).exits(1).stderr_has("auth.json: `test`").stderr_has("api_key").stderr_lacks("sk-secret");
}

#[test]
fn a_misspelt_key_gets_a_suggestion_and_one_of_pi_s_gets_none() {
    let world = world();
    world.model(json!({"contextWindw": 9, "promptCache": {"short": 300}, "compat": {"supportsToolSearch": true}}));
    world.merge_json(AUTH, json!({"test": {"type": "api_key", "kye": "k"}}));
    (prompt(&world, &[]).run().ok())
        .stderr_has("`providers.test.models[0].contextWindw`; did you mean `contextWindow`?")
        .stderr_has("`test.kye`; did you mean `key`?")
        .stderr_lacks("promptCache")
        .stderr_lacks("supportsToolSearch");
}

#[test]
fn a_misspelt_key_is_named_when_it_is_why_the_model_is_missing() {
    let world = bare();
    world.merge_json(MODELS, json!({"provider": {"mine": {"models": [{"id": "mine-1"}]}}}));
    refused(&world, &["--model", "mine/mine-1"]).exits(2).stderr_has("did you mean `providers`?");
}

#[test]
fn a_provider_with_another_api_fails_only_when_chosen() {
    let world = world();
    let provider = json!({"api": "carrier-pigeon", "baseUrl": world.server.url(), "models": [{"id": "g"}]});
    world.merge_json(MODELS, json!({"providers": {"other": provider}}));
    prompt(&world, &[]).run().ok().quiet();
    refused(&world, &["--model", "other/g"]).exits(1).stderr_has("carrier-pigeon").stderr_has("openai-responses");
}

#[test]
fn an_exact_id_wins_whatever_it_holds() {
    let world = world();
    let ids = ["org/big", "org/big:high", "org/big[1m]", "openai/gpt-5", "q:8b"];
    world.provider("mine", Wire::Chat, ids.map(|id| json!({"id": id})).into());
    for id in ids {
        for name in [id.to_owned(), format!("mine/{id}"), format!("MINE/{id}:off")] {
            assert_eq!(sent(&world, prompt(&world, &["--model", &name])).model(), id);
        }
        assert_eq!(sent(&world, prompt(&world, &["--models", id])).model(), id);
    }
}

#[test]
fn a_model_is_found_by_part_of_its_name_and_takes_a_level() {
    let world = world();
    world.provider("mine", Wire::Chat, json!([{"id": "x-1", "name": "Quick Zebra", "reasoning": true}]));
    let request = sent(&world, prompt(&world, &["--model", "zebra:low"]));
    assert_eq!((request.model(), &request.body["reasoning_effort"]), ("x-1", &json!("low")));
    assert_eq!(sent(&world, prompt(&world, &["--models", "none-*,mine/X-*"])).model(), "x-1");
}

#[test]
fn a_name_that_means_no_single_model_is_a_usage_error() {
    let world = world();
    for provider in ["one", "two"] {
        world.provider(provider, Wire::Chat, json!([{"id": "shared-id"}]));
    }
    refused(&world, &["--model", "shared-id"]).exits(2).stderr_has("one/shared-id, two/shared-id");
    refused(&world, &["--model", "shraed-id"]).exits(2).stderr_has("did you mean `shared-id`?");
    refused(&world, &["--provider", "antropic", "--model", "x"]).exits(2).stderr_has("did you mean `anthropic`?");
    refused(&world, &["--base-url", "box:8080"]).exits(2).stderr_has("--base-url");
}

#[test]
fn an_unlisted_model_of_a_known_provider_works() {
    let world = bare();
    reroute(&world, "anthropic");
    let launch = prompt(&world, &["--model", "anthropic/claude-opus-99:high"]).env("ANTHROPIC_API_KEY", "k");
    launch.run().ok().stderr_has("anthropic/claude-opus-99 is not listed");
    let request = world.server.last_request();
    assert_eq!((request.model(), &request.body["thinking"]["type"]), ("claude-opus-99", &json!("adaptive")));
}

#[test]
fn a_provider_with_a_key_is_preferred_unless_the_key_is_on_the_command_line() {
    let mut world = bare();
    reroute(&world, "openai");
    reroute(&world, "openrouter");
    world.set_env("OPENROUTER_API_KEY", "router").server.lenient();
    let request = sent(&world, prompt(&world, &["--model", "openai/gpt-4o"]));
    assert_eq!((request.model(), request.key()), ("openai/gpt-4o", Some("router")));
    let request = sent(&world, prompt(&world, &["--model", "openai/gpt-4o", "--api-key", "flag"]));
    assert_eq!((request.model(), request.key()), ("gpt-4o", Some("flag")));
}

#[test]
fn stray_slashes_and_line_breaks_are_trimmed() {
    let world = world();
    let provider = json!({"baseUrl": format!("{}/", world.server.url()), "apiKey": " test-key\r\n"});
    world.merge_json(MODELS, json!({"providers": {"test": provider}}));
    let request = sent(&world, prompt(&world, &[]));
    assert_eq!((request.path.as_str(), request.key()), ("/v1/chat/completions", Some("test-key")));
}

#[test]
fn the_flag_comes_before_auth_json_then_models_json_then_the_environment() {
    let mut world = bare();
    reroute(&world, "anthropic");
    world.set_env("ANTHROPIC_API_KEY", "environment\n");
    let key = |flags: &[&str]| sent(&world, prompt(&world, flags)).key().map(str::to_owned).unwrap();
    assert_eq!(key(&[]), "environment");
    world.merge_json(MODELS, json!({"providers": {"anthropic": {"apiKey": "models"}}}));
    assert_eq!(key(&[]), "models");
    world.merge_json(AUTH, json!({"anthropic": {"type": "api_key", "key": "$OWN", "env": {"OWN": "auth"}}}));
    assert_eq!(key(&[]), "auth");
    assert_eq!(key(&["--model", "anthropic/opus", "--api-key", "flag"]), "flag");
}

#[test]
fn a_token_goes_in_the_authorization_header() {
    let world = bare();
    reroute(&world, "anthropic");
    let request = sent(&world, prompt(&world, &[]).env("ANTHROPIC_AUTH_TOKEN", "token"));
    assert_eq!(request.header("authorization"), Some("Bearer token"));
}

#[test]
fn a_stored_command_runs_once_and_only_for_the_chosen_provider() {
    let world = world();
    let entry = |name| json!({"type": "api_key", "key": format!("!echo {name} | tee -a ~/asked")});
    world.merge_json(AUTH, json!({"test": entry("mine"), "groq": entry("other")}));
    world.play([Reply::bash("true"), Reply::text("Done.")], &[]).ok();
    assert_eq!(world.server.last_request().key(), Some("mine"));
    assert_eq!(world.read("~/asked"), "mine\n");
}

#[test]
fn a_key_that_cannot_be_had_says_why() {
    let world = world();
    reroute(&world, "groq");
    refused(&world, &["--provider", "groq"]).exits(1).stderr_has("set GROQ_API_KEY");
    for (key, reason) in [
        ("$MY_KEY", "MY_KEY is not set"),
        ("!echo locked >&2; exit 3", "locked"),
        ("!true", "printed nothing"),
        ("!printf 'hunter2\\nnotes'", "line break"),
    ] {
        world.merge_json(MODELS, json!({"providers": {"test": {"apiKey": key}}}));
        refused(&world, &[]).exits(1).stderr_has("models.json").stderr_has(reason).stderr_lacks("hunter2");
    }
}

#[test]
fn a_login_that_pi_stored_is_left_alone() {
    let world = bare();
    reroute(&world, "anthropic");
    world.merge_json(AUTH, json!({"anthropic": {"type": "oauth", "access": "a", "refresh": "r", "expires": 1}}));
    let stored = world.read(AUTH);
    refused(&world, &[]).exits(1).stderr_has("anthropic login in auth.json");
    refused(&world, &["--provider", "anthropic"]).exits(1).stderr_has("login").stderr_has("set ANTHROPIC_API_KEY");
    prompt(&world, &[]).env("ANTHROPIC_API_KEY", "k").run().ok().quiet();
    assert_eq!((world.server.last_request().key(), world.read(AUTH)), (Some("k"), stored));
}

#[test]
fn a_model_s_headers_and_overrides_go_over_its_provider_s() {
    let world = world();
    let changes = json!({"m": {"headers": {"X-TEAM": "!echo blue"}, "samplingParams": {"temperature": 0.5}}});
    let provider = json!({"headers": {"x-team": "red", "x-user": "id-$WHO"}, "modelOverrides": changes});
    world.merge_json(MODELS, json!({"providers": {"test": provider}}));
    let request = sent(&world, prompt(&world, &[]).env("WHO", "7"));
    assert_eq!((request.header("x-team"), request.header("x-user")), (Some("blue"), Some("id-7")));
    assert_eq!(request.body["temperature"], 0.5);
}

#[test]
fn with_nothing_set_up_three_lines_say_what_to_do() {
    let run = refused(&bare(), &[]).exits(1).prints("");
    let run = run.stderr_has("ANTHROPIC_API_KEY").stderr_has("Ollama").stderr_has("models.json");
    assert_eq!(run.stderr.lines().count(), 3);
}

fn serve(server: &Server, routes: Value) {
    server.keyless();
    for (path, body) in routes.as_object().expect("bodies by path") {
        server.route(path, Reply::json(body.clone()));
    }
}

#[test]
fn a_running_local_server_is_found_with_its_real_window() {
    let lm_studio = |key, instances| {
        let capabilities = json!({"vision": false, "trained_for_tool_use": true});
        json!({"key": key, "loaded_instances": instances, "max_context_length": 900_000, "capabilities": capabilities})
    };
    let ollama = json!({
        "/api/tags": {"models": [{"name": "far:cloud", "remote_host": "https://cloud.test"}, {"name": "idle"}, {"name": "it"}]},
        "/api/ps": {"models": [{"name": "it", "context_length": 77_000}]},
        "/api/show": {"capabilities": ["completion", "tools"]},
    });
    let lm_studio = json!({"/api/v1/models": {"models": [
        {"key": "vectors", "loaded_instances": [{"config": {"context_length": 512}}]},
        lm_studio("idle", json!([])),
        lm_studio("it", json!([{"config": {"context_length": 77_000}}])),
    ]}});
    let llama_cpp = json!({
        "/v1/models": {"data": [{"id": "it", "owned_by": "llamacpp", "meta": {"n_ctx_train": 900_000}}]},
        "/props": {"default_generation_settings": {"n_ctx": 77_000}},
    });
    let vllm = json!({"/v1/models": {"data": [
        {"id": "Qwen3-Embedding", "owned_by": "vllm"},
        {"id": "it", "owned_by": "vllm", "max_model_len": 77_000},
    ]}});
    for (provider, routes) in [("ollama", ollama), ("lmstudio", lm_studio), ("llama.cpp", llama_cpp), ("vllm", vllm)] {
        let (mut world, proxy) = (bare(), Server::start());
        serve(&world.server, routes);
        let servers = format!("{provider}={}", world.server.origin());
        world.set_env("QED_LOCAL_SERVERS", servers).set_env("HTTP_PROXY", proxy.origin());
        for flags in [&[][..], &["--model", "it"], &["--model", &format!("{provider}/it")]] {
            prompt(&world, flags).run().ok().quiet();
            assert_eq!((world.server.last_request().model(), world.server.last_request().key()), ("it", None));
        }
        let listing = world.run(&["--list-models"]).ok().stdout_has(provider).stdout_has("77");
        listing.stdout_lacks("cloud").stdout_lacks("vectors").stdout_lacks("Embedding");
        assert!(proxy.other_requests().is_empty(), "{provider}");
    }
}

#[test]
fn a_server_that_has_no_chat_model_or_is_not_local_is_passed_over() {
    let mut world = bare();
    serve(
        &world.server,
        json!({
            "/api/tags": {"models": [{"name": "vectors"}]},
            "/api/show": {"capabilities": ["embedding"]},
            "/v1/models": {"data": [{"id": "costly", "owned_by": "gateway"}]},
        }),
    );
    let servers = ["ollama", "lmstudio", "llama.cpp", "vllm"].map(|id| format!("{id}={}", world.server.origin()));
    world.set_env("QED_LOCAL_SERVERS", servers.join(","));
    refused(&world, &[]).exits(1).stderr_has("no model is set up");
    refused(&world, &["--model", "sonnet"]).exits(2).stderr_has("has a key; run `qed /login`");
}

#[test]
fn ollama_loads_its_model_to_tell_the_window_and_a_small_one_is_pointed_out() {
    let world = bare();
    serve(
        &world.server,
        json!({
            "/api/tags": {"models": [{"name": "it:latest"}]},
            "/api/ps": {"models": []},
            "/api/show": {"capabilities": ["completion", "tools"]},
            "/api/generate": {"done": true},
        }),
    );
    let launch = prompt(&world, &["--model", "ollama/it"]).env_remove("QED_LOCAL_SERVERS");
    let run = launch.env("OLLAMA_HOST", format!(":{}", world.server.port())).run();
    run.ok().stderr_has("4096 tokens").stderr_has("OLLAMA_CONTEXT_LENGTH");
    let paths: Vec<_> = world.server.other_requests().iter().map(|request| request.path.clone()).collect();
    assert_eq!(paths[paths.len() - 2..], ["/api/generate", "/api/ps"]);
}

#[test]
fn a_base_url_alone_uses_the_server_s_first_model_and_no_vendor_s_key() {
    let mut world = world();
    serve(&world.server, json!({"/v1/models": {"data": [{"id": "first"}, {"id": "second"}]}}));
    world.set_env("OPENAI_API_KEY", "secret");
    let url = world.server.url() + "/";
    let request = sent(&world, prompt(&world, &["--base-url", &url]));
    assert_eq!((request.model(), request.key()), ("first", None));
    let request = sent(&world, prompt(&world, &["--base-url", &url, "--model", "sec", "--api-key", "k"]));
    assert_eq!((request.model(), request.key()), ("sec", Some("k")));
}

#[test]
fn the_list_holds_the_models_that_can_be_used() {
    let world = world();
    world.run(&["--list-models"]).ok().stdout_has("test").stdout_lacks("claude");
    let list = |search| world.qed(&["--list-models", search]).env("ANTHROPIC_API_KEY", "k").run().ok();
    list("OPUS anthropic").stdout_has("claude-opus").stdout_lacks("haiku").stdout_lacks("openrouter");
}
