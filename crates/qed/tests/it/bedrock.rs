//! Bedrock, with AWS's credentials and regions; and what is particular to Mistral and to pi's own format.
//!
//! The server verifies each signature, so a run that succeeds had the secret and token of the key that it names.

use std::time::UNIX_EPOCH;

use qed_testkit::{Finish, Reply, Request, Value, Wire, World, json};

const CLAUDE: &str = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
pub const ARN: &str = "arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/a1b2";
const ROLE: &str = "arn:aws:iam::123456789012:role/coder";
const SSO_ROLE: &str = "sso_account_id = 123456789012\nsso_role_name = Staff\n";
const SSO_PORTAL: &str = "sso_start_url = https://corp.example/start\nsso_region = eu-west-1\n";
const LATER: &str = "2999-01-01T00:00:00Z";

/// The built-in provider with one more model, and no credentials. Every AWS service is the world's server.
pub fn world(model: Value) -> World {
    let mut world = crate::world();
    let (origin, endpoint) = (world.server.origin(), world.server.base_url(Wire::Bedrock));
    world.set_env("AWS_ENDPOINT_URL", origin).set_env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", endpoint);
    world.settings(json!({"defaultProvider": "amazon-bedrock", "defaultModel": model["id"]}));
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"amazon-bedrock": {"models": [model]}}}));
    world
}

fn with_token(model: Value) -> World {
    let mut world = world(model);
    world.set_env("AWS_BEARER_TOKEN_BEDROCK", "bedrock-token");
    world
}

pub fn export(world: &mut World, id: &str) {
    world.set_env("AWS_ACCESS_KEY_ID", id).set_env("AWS_SECRET_ACCESS_KEY", format!("secret-of-{id}"));
    world.set_env("AWS_SESSION_TOKEN", if id.starts_with("ASIA") { format!("token-of-{id}") } else { String::new() });
}

fn profile_keys(id: &str) -> String {
    format!("aws_access_key_id = {id}\naws_secret_access_key = secret-of-{id}\n")
}

/// As a process, a container or an instance hands them out.
fn temporary(id: &str) -> Value {
    json!({
        "Version": 1, "Code": "Success", "AccessKeyId": id, "SecretAccessKey": format!("secret-of-{id}"),
        "SessionToken": format!("token-of-{id}"), "Token": format!("token-of-{id}"), "Expiration": LATER,
    })
}

fn from_sts(action: &str, id: &str) -> Reply {
    Reply::raw(format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId>\
         <SecretAccessKey>secret-of-{id}</SecretAccessKey><SessionToken>token-of-{id}</SessionToken>\
         <Expiration>{LATER}</Expiration></Credentials></{action}Result></{action}Response>"
    ))
}

fn on_an_instance(world: &mut World) {
    world.env.remove("AWS_EC2_METADATA_DISABLED");
    world.server.route("/latest/api/token", Reply::raw("pass"));
    world.server.route("/latest/meta-data/iam/security-credentials/", Reply::raw("coder"));
    world.server.route("/latest/meta-data/iam/security-credentials/coder", Reply::json(temporary("ASIAEC2")));
}

const NAMED: [&str; 2] = ["--provider", "amazon-bedrock"];

/// The key of each request of a run that makes two.
#[track_caller]
fn keys(world: &World) -> Vec<String> {
    world.play([Reply::tool("read", json!({"path": "README.md"})), Reply::text("Done.")], &NAMED).ok();
    world.server.requests().iter().map(|request| request.key().unwrap().to_owned()).collect()
}

fn parameter(request: &Request, name: &str) -> String {
    request.query(name).or_else(|| request.form(name)).unwrap()
}

#[test]
fn credentials_are_taken_in_order() {
    let mut world = world(json!({"id": CLAUDE}));
    on_an_instance(&mut world);
    assert_eq!(keys(&world), ["ASIAEC2"; 2]);
    assert_eq!(world.server.other_requests().len(), 3);

    world
        .server
        .route("/container", Reply::json(temporary("ASIAECS")))
        .route("/", from_sts("AssumeRoleWithWebIdentity", "ASIAWEB"));
    let address = format!("{}/container", world.server.origin());
    world.set_env("AWS_CONTAINER_CREDENTIALS_FULL_URI", address).set_env("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod");
    assert_eq!(keys(&world), ["ASIAECS"; 2]);
    assert_eq!(world.server.requests_to("/container")[0].header("authorization"), Some("pod"));

    let token_file = world.write("~/jwt", "a.b.c").path("~/jwt");
    world.set_env("AWS_WEB_IDENTITY_TOKEN_FILE", token_file).set_env("AWS_ROLE_ARN", ROLE);
    assert_eq!(keys(&world), ["ASIAWEB"; 2]);
    assert_eq!(parameter(&world.server.requests_to("/")[0], "WebIdentityToken"), "a.b.c");

    let profiles =
        format!("\u{feff}# Mine\n[default]\n{}[work]\n{}", profile_keys("AKIAHOME"), profile_keys("AKIAWORK"));
    world.write("~/.aws/credentials", profiles.replace('\n', "\r\n"));
    assert_eq!(keys(&world), ["AKIAHOME"; 2]);
    world.set_env("AWS_PROFILE", "work");
    assert_eq!(keys(&world), ["AKIAWORK"; 2]);
    export(&mut world, "ASIAENV");
    assert_eq!(keys(&world), ["ASIAENV"; 2]);
    world.merge_json(
        "~/.pi/agent/auth.json",
        json!({"amazon-bedrock": {"type": "api_key", "env": {"AWS_PROFILE": "default"}}}),
    );
    assert_eq!(keys(&world), ["AKIAHOME"; 2]);
    world.set_env("AWS_BEARER_TOKEN_BEDROCK", "bedrock-token");
    assert_eq!(keys(&world), ["bedrock-token"; 2]);
    assert_eq!(world.server.other_requests().len(), 5);
}

#[test]
fn instance_metadata_is_left_alone_unless_bedrock_is_chosen() {
    let mut world = crate::world();
    on_an_instance(&mut world);
    world.play([Reply::text("Hi.")], &[]).ok();
    world.run(&["--list-models"]).ok().stdout_lacks("amazon-bedrock");
    assert!(world.server.other_requests().is_empty());
}

#[test]
fn a_process_is_asked_once_for_keys_that_last() {
    let world = world(json!({"id": CLAUDE}));
    world.fake_program("vend", &format!("echo \"$1\" >> ~/asked; echo '{}'", temporary("ASIAVENDED")));
    world.write("~/.aws/config", "[default]\ncredential_process = vend \"two words\"\n");
    assert_eq!(keys(&world), ["ASIAVENDED"; 2]);
    assert_eq!(world.read("~/asked"), "two words\n");
}

/// What single sign-on answers, with keys that last so many seconds.
fn from_portal(id: &str, seconds: u64) -> Reply {
    let expiry = (UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds) * 1000;
    let (secret, token) = (format!("secret-of-{id}"), format!("token-of-{id}"));
    let keys = json!({"accessKeyId": id, "secretAccessKey": secret, "sessionToken": token, "expiration": expiry});
    Reply::json(json!({"roleCredentials": keys}))
}

#[test]
fn keys_that_are_about_to_expire_are_replaced() {
    let world = world(json!({"id": CLAUDE}));
    world.write("~/.aws/config", format!("[default]\n{SSO_ROLE}{SSO_PORTAL}"));
    // The SHA-1 of the start URL.
    let cache = "~/.aws/sso/cache/f7c9b39d0b4c7a7d82c79307585f77e1c5e74378.json";
    world.write(cache, json!({"accessToken": "good", "expiresAt": LATER}).to_string());
    let mut ids = ["ASIAONE", "ASIATWO"].into_iter();
    world.server.route_with("/federation/credentials", move |_| from_portal(ids.next().unwrap(), 115));
    assert_eq!(keys(&world), ["ASIAONE", "ASIATWO"]);
}

#[test]
fn a_role_is_assumed_with_a_renewed_single_sign_on() {
    let mut world = world(json!({"id": CLAUDE}));
    let config = format!(
        "[profile coder]\nrole_arn = {ROLE}\nsource_profile = me\n\
         [profile me]\nsso_session = corp\n{SSO_ROLE}[sso-session corp]\n{SSO_PORTAL}"
    );
    world.set_env("AWS_PROFILE", "coder").write("~/.aws/config", config);
    world.play([], &NAMED).exits(1).stderr_has("aws sso login");

    let cached = json!({
        "accessToken": "stale", "expiresAt": "2001-01-01T00:00:00Z", "refreshToken": "again", "clientId": "id",
        "clientSecret": "secret", "registrationExpiresAt": LATER,
    });
    // The SHA-1 of the session's name.
    world.write("~/.aws/sso/cache/ee0bfd2552fbd840c02cc48b6e823320543c450f.json", cached.to_string());
    world.server.route("/token", Reply::json(json!({"accessToken": "fresh", "expiresIn": 3600})));
    world.server.route("/federation/credentials", from_portal("ASIASSO", 3600));
    world.server.route("/", from_sts("AssumeRole", "ASIAROLEROLEROLEROLE"));
    assert_eq!(keys(&world), ["ASIAROLEROLEROLEROLE"; 2]);
    let [_, portal, sts] = &world.server.other_requests()[..] else { panic!("not three requests") };
    assert_eq!(portal.header("x-amz-sso_bearer_token"), Some("fresh"));
    assert_eq!(parameter(sts, "RoleArn"), ROLE);
    assert!(sts.header("authorization").unwrap().contains("Credential=ASIASSO/"));
}

#[test]
fn a_source_that_fails_says_why_and_no_other_is_tried() {
    let mut world = world(json!({"id": CLAUDE}));
    world.play([], &NAMED).exits(1).stderr_has("found no AWS credentials");
    on_an_instance(&mut world);
    world.fake_program("vend", "echo 'the vault is locked' >&2; exit 3");
    world.write("~/.aws/config", "[profile locked]\ncredential_process = vend\n");
    for (profile, reason) in [("locked", "the vault is locked"), ("lcoked", "profile `lcoked` is not set up")] {
        world.set_env("AWS_PROFILE", profile).play([], &NAMED).exits(1).stderr_has(reason);
    }
    world.write("~/.aws/config", "[default]\nregion\n").play([], &NAMED).exits(1).stderr_has("line 2");
    assert!(world.server.other_requests().is_empty());
}

#[test]
fn a_session_token_that_bedrock_repeats_is_hidden() {
    let mut world = world(json!({"id": CLAUDE}));
    export(&mut world, "ASIAENV");
    let refusal = Reply::error(403, "The canonical string should have been x-amz-security-token:token-of-ASIAENV");
    world.play([refusal], &[]).exits(1).stderr_has("canonical string").stderr_lacks("token-of");
}

#[test]
fn an_arn_is_one_segment_and_is_signed_for_its_own_region() {
    let mut world = world(json!({"id": ARN}));
    export(world.set_env("AWS_REGION", "us-west-2"), "AKIAENV");
    world.play([Reply::text("Hi.")], &[]).ok();
    let request = world.server.last_request();
    assert_eq!(request.model(), ARN.replace(':', "%3A").replace('/', "%2F"));
    assert!(request.header("authorization").unwrap().contains("/eu-west-3/bedrock/"));
}

/// The world's server is also its proxy for HTTPS, and refuses the tunnel.
#[test]
fn the_endpoint_follows_the_region() {
    for (id, variables, profile, host) in [
        ("global.x.y", &[][..], "", ".us-east-1"),
        ("global.x.y", &[], "region = eu-west-1", ".eu-west-1"),
        ("global.x.y", &[], "# Mine\n  output = json\n\n  region = eu-west-1\n  s3 =\n    region = no", ".eu-west-1"),
        ("eu.x.y", &[], "region = us-west-2", ".eu-central-1"),
        ("x.y", &[("AWS_DEFAULT_REGION", "ca-central-1")], "region = eu-west-1", ".ca-central-1"),
        ("x.y", &[("AWS_REGION", "US-West-2"), ("AWS_USE_FIPS_ENDPOINT", "true")], "", "-fips.us-west-2"),
        (ARN, &[("AWS_REGION", "us-west-2")], "", ".eu-west-3"),
    ] {
        let mut world = with_token(json!({"id": id}));
        world.env.retain(|name, _| !name.starts_with("AWS_ENDPOINT_URL"));
        variables.iter().for_each(|(name, value)| _ = world.set_env(name, value));
        world.write("~/.aws/config", format!("[default]\n{profile}")).settings(json!({"retry": {"enabled": false}}));
        world.play([], &[]).exits(1);
        assert_eq!(world.server.other_requests()[0].path, format!("bedrock-runtime{host}.amazonaws.com:443"));
    }
    let mut world = with_token(json!({"id": "x.y"}));
    world.set_env("AWS_REGION", "us east").play([], &[]).exits(1).stderr_has("`us east` is not an AWS region");
}

#[test]
fn each_maker_is_told_to_think_in_its_own_words() {
    let thinking = json!({"type": "enabled", "budget_tokens": 2048});
    for (model, fields, cache_points) in [
        (
            json!({"id": ARN, "name": "Our Claude"}),
            json!({"thinking": thinking, "anthropic_beta": ["interleaved-thinking-2025-05-14"]}),
            2,
        ),
        (json!({"id": "openai.gpt-oss-x"}), json!({"reasoning_effort": "low"}), 0),
        (json!({"id": "openai.gpt-x"}), json!({"reasoning": {"effort": "low"}}), 0),
        (json!({"id": "zai.x", "thinkingLevelMap": {"low": "little"}}), json!({"reasoning_effort": "little"}), 0),
        (json!({"id": "qwen.x"}), Value::Null, 0),
    ] {
        let mut model = model;
        model["reasoning"] = true.into();
        let mut world = with_token(model);
        world.set_env("PI_CACHE_RETENTION", "long").play([Reply::text("Hi.")], &["--thinking", "low"]).ok();
        let body = &world.server.last_request().body;
        assert_eq!(body["additionalModelRequestFields"], fields);
        assert_eq!(body.to_string().matches(r#"{"cachePoint":{"type":"default","ttl":"1h"}}"#).count(), cache_points);
    }
}

#[test]
fn other_makers_get_results_in_a_message_of_their_own() {
    let world = with_token(json!({"id": "meta.llama-x", "input": ["text", "image"]}));
    let look = Reply::tool("read", json!({"path": "dot.png"}));
    world.write_image("dot.png").play([look, Reply::text("A dot.")], &[]).ok();
    let messages = &world.server.last_request().body["messages"];
    let result = &messages[2]["content"][0]["toolResult"];
    assert!(result.is_object() && result.get("status").is_none() && !result.to_string().contains("bytes"));
    assert_eq!(
        (&messages[3]["role"], &messages[4]["content"][1]["image"]["format"]),
        (&json!("assistant"), &json!("png"))
    );
}

#[test]
fn calls_stay_acceptable_with_an_empty_key_and_without_tools() {
    let world = with_token(json!({"id": CLAUDE}));
    world.play([Reply::tool("read", json!({"path": "README.md", "": [{"": 1}]})), Reply::text("Done.")], &[]).ok();
    world.play([Reply::text("Yes.")], &["--continue", "--no-tools"]).ok();
    assert_eq!(world.server.last_request().calls()[0].arguments, json!({"path": "README.md"}));
}

#[test]
fn encrypted_reasoning_goes_back_as_the_same_bytes() {
    let world = with_token(json!({"id": "openai.gpt-x", "reasoning": true}));
    let delta = |index, delta| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
    let piece = |base64| delta(0, json!({"reasoningContent": {"redactedContent": base64}}));
    let (text, stop) = (delta(1, json!({"text": "Hi."})), ("messageStop", json!({"stopReason": "end_turn"})));
    let reply = Reply::frames(&[piece("YQ=="), ("somethingNew", json!([1])), piece("YmM="), text, stop]);
    world.play([reply], &[]).ok().prints("Hi.\n");
    world.play([Reply::text("Yes.")], &["--continue"]).ok();
    let replayed = &world.server.last_request().body["messages"][1]["content"][0];
    assert_eq!(*replayed, json!({"reasoningContent": {"redactedContent": "YWJj"}}));
}

#[test]
fn an_exception_in_the_stream_is_retried_unless_the_request_is_at_fault() {
    let world = with_token(json!({"id": CLAUDE}));
    let passing = [
        Reply::frames(&[("throttlingException", json!({"message": "Too many tokens."}))]),
        Reply::frames(&[("modelStreamErrorException", json!({"originalMessage": "Lost."}))]),
        Reply::text("Half").finish(Finish::Other("malformed_tool_use")),
    ];
    world.play(passing.into_iter().chain([Reply::text("Whole.")]), &[]).ok().prints("Whole.\n");
    let invalid = Reply::frames(&[("validationException", json!({"message": "No such field."}))]);
    world.play([invalid], &[]).exits(1).stderr_has("validationException: No such field.");
    world
        .play([Reply::raw("<title>Sign in to the network</title>")], &[])
        .exits(1)
        .stderr_has("Sign in to the network");
}

#[test]
fn a_filtered_reply_keeps_its_usage() {
    let world = with_token(json!({"id": CLAUDE}));
    world.play([Reply::text("No").finish(Finish::Filtered).usage(70, 2)], &[]).exits(1).stderr_has("content_filtered");
    assert!(world.entries().iter().any(|entry| entry["message"]["usage"]["input"] == 70));
}

#[test]
fn mistral_gets_a_level_of_thinking_unless_the_model_has_only_a_switch() {
    let world = crate::world().speaking(Wire::Mistral);
    for (model, effort, mode) in [
        (json!({"id": "magistral-small-2509"}), None, Some("reasoning")),
        (json!({"id": "mistral-medium-latest"}), Some("high"), None),
        (json!({"thinkingLevelMap": {"off": "none"}}), Some("low"), None),
    ] {
        let id = model["id"].as_str().unwrap_or("mistral-medium-latest");
        world.model(json!({"reasoning": true})).model(model.clone());
        world.play([Reply::text("Hi.")], &["--model", &format!("test/{id}"), "--thinking", "low"]).ok();
        let body = &world.server.last_request().body;
        assert_eq!((body["reasoning_effort"].as_str(), body["prompt_mode"].as_str()), (effort, mode));
    }
}

#[test]
fn a_pi_gateway_has_the_last_word_on_each_block() {
    let world = crate::world().speaking(Wire::PiMessages);
    let call = json!({"arguments": {"path": "README.md"}, "thoughtSignature": "seal"});
    let events = [
        json!({"type": "thinking_start", "contentIndex": 0}),
        json!({"type": "thinking_end", "contentIndex": 0, "content": "", "contentSignature": "blob", "redacted": true}),
        json!({"type": "toolcall_start", "contentIndex": 1, "id": "a", "toolName": "read"}),
        json!({"type": "toolcall_delta", "contentIndex": 1, "delta": "{\"path\": \"REA"}),
        json!({"type": "toolcall_end", "contentIndex": 1, "toolCall": call}),
        json!({"type": "done", "reason": "toolUse", "usage": {"input": 1, "output": 1}}),
    ];
    let reply = Reply::raw(String::from_iter(events.map(|event| format!("data: {event}\n\n"))));
    world.server.vouch_for("m", "", "blob");
    world.play([reply, Reply::text("Done.")], &[]).ok();
    let request = world.server.last_request();
    let blocks = &request.body["context"]["messages"][2]["content"];
    assert_eq!((&blocks[0]["redacted"], &blocks[1]["thoughtSignature"]), (&json!(true), &json!("seal")));
    assert!(request.results()[0].contains("A project for tests."));
}
