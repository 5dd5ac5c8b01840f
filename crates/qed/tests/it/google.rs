//! What is particular to Gemini and Vertex AI. The conformance suite has the rest.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use qed_testkit::{Finish, Reply, Value, Wire, World, json};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};

use crate::conformance::{SIGNATURE, world_of};
use crate::replay::done;
use crate::streams::stored_replies;

const ADC: &str = "~/.config/gcloud/application_default_credentials.json";
const METADATA_TOKEN: &str = "/computeMetadata/v1/instance/service-accounts/default/token";
const VERTEX: &[&str] = &["--model", "google-vertex/gemini-3.5-flash"];

fn look() -> Reply {
    Reply::tool("read", json!({"path": "dot.png"})).call("read", json!({"path": "README.md"}))
}

fn events(responses: &[Value]) -> Reply {
    Reply::raw(String::from_iter(responses.iter().map(|response| format!("data: {response}\r\n\r\n"))))
}

/// The built-in provider, at the scripted server.
fn vendor(provider: &str, wire: Wire) -> World {
    let world = crate::world();
    let endpoint = json!({"baseUrl": world.server.base_url(wire), "apiKey": "test-key"});
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {provider: endpoint}})).write_image("dot.png");
    world
}

#[test]
fn each_family_is_asked_to_think_in_the_way_that_it_takes() {
    let world = vendor("google", Wire::Gemini);
    let level = |level| json!({"thinkingLevel": level, "includeThoughts": true});
    let budget = |tokens| json!({"thinkingBudget": tokens, "includeThoughts": true});
    world.settings(json!({"thinkingBudgets": {"minimal": 10, "medium": 99_000}}));
    for (model, config) in [
        ("gemini-2.5-flash:off", json!({"thinkingBudget": 0})),
        ("gemini-2.5-flash:medium", budget(24_576)),
        ("gemini-2.5-flash-lite:minimal", budget(512)),
        ("gemini-2.5-pro:off", json!({"thinkingBudget": 128})),
        ("gemini-2.5-pro:medium", budget(32_768)),
        ("gemini-3.1-pro-preview:off", level("LOW")),
        ("gemini-flash-latest:medium", level("MEDIUM")),
        ("gemma-4-31b-it:high", level("HIGH")),
    ] {
        world.play([done()], &["--model", &format!("google/{model}")]).ok();
        assert_eq!(world.server.last_request().body["generationConfig"]["thinkingConfig"], config, "{model}");
    }
}

#[test]
fn an_older_gemini_gets_no_ids_and_its_images_after_the_results() {
    let world = vendor("google", Wire::Gemini);
    world.play([look(), done()], &["--model", "google/gemini-2.5-flash"]).ok();
    let request = world.server.last_request();
    assert!(request.calls().iter().all(|call| call.id.is_empty()), "{request:?}");
    assert_eq!(Vec::from_iter(request.messages()[3..].iter().map(|message| message.images)), [0, 0, 1]);
}

#[test]
fn every_signature_goes_back_on_the_part_that_brought_it() {
    let world = world_of(Wire::Gemini);
    let parts = json!([
        {"thought": true, "text": "Hm.", "thoughtSignature": "b25l"},
        {"text": "Ah.", "thoughtSignature": "dHdv"},
        {"text": "So.", "thoughtSignature": "c2l4"},
        {"functionCall": {"id": "a", "name": "read", "args": {"path": "README.md"}}, "thoughtSignature": "dGVu"},
        {"text": "", "thoughtSignature": SIGNATURE},
    ]);
    for part in parts.as_array().unwrap() {
        world.server.vouch_for("gemini-3-flash", "", part["thoughtSignature"].as_str().unwrap());
    }
    world
        .play([events(&[json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})]), done()], &[])
        .ok();
    assert_eq!(world.server.last_request().body["contents"][1]["parts"], parts);
}

#[test]
fn a_blocked_prompt_or_reply_is_explained_and_a_malformed_call_is_tried_again() {
    let world = world_of(Wire::Gemini);
    world.play([Reply::new().raw_call("read", "{").usage(7, 3), done()], &[]).ok().prints("Done.\n");
    assert_eq!(stored_replies(&world)[0]["usage"]["input"], 7);
    let blocked = json!({"promptFeedback": {"blockReason": "MODEL_ARMOR", "blockReasonMessage": "Off topic."}});
    world
        .play([events(&[blocked])], &[])
        .exits(1)
        .stderr_has("prompt was blocked with the reason `MODEL_ARMOR`: Off topic.");
    world.play([look().finish(Finish::Filtered)], &[]).exits(1).stderr_has("`SAFETY`");
}

#[test]
fn a_step_may_come_whole_with_its_start() {
    let world = world_of(Wire::Interactions);
    let text = |text| json!([{"type": "text", "text": text}]);
    let steps = [
        json!({"type": "thought", "signature": SIGNATURE, "summary": text("Hm.")}),
        json!({"type": "model_output", "content": text("Looking.")}),
        json!({"type": "function_call", "id": "a", "name": "read", "arguments": {"path": "README.md"}}),
    ];
    let starts = steps.iter().zip(0..).map(|(step, at)| json!({"event_type": "step.start", "index": at, "step": step}));
    let end = json!({"event_type": "interaction.completed", "interaction": {"status": "requires_action"}});
    world.server.vouch_for("gemini-3-flash", "", SIGNATURE);
    world.play([events(&Vec::from_iter(starts.chain([end]))), done()], &[]).ok();
    assert_eq!(world.server.last_request().body["input"].as_array().unwrap()[1..4], steps);
}

#[test]
fn a_tier_is_asked_for_in_each_services_way_and_the_one_served_sets_the_price() {
    for (provider, wire) in [("google", Wire::Gemini), ("google-vertex", Wire::Vertex)] {
        let [flex, standard] = ["flex", "standard"].map(|served| {
            let (world, model) = (vendor(provider, wire), format!("{provider}/gemini-3.5-flash"));
            world.play([done().usage(1000, 1000).tier(served)], &["--model", &model, "--service-tier", "flex"]).ok();
            let request = world.server.last_request();
            let asked = [request.body["serviceTier"].as_str(), request.header("x-vertex-ai-llm-shared-request-type")];
            assert_eq!(asked, [Wire::Gemini, Wire::Vertex].map(|of| (of == wire).then_some("flex")));
            stored_replies(&world)[0]["usage"]["cost"]["total"].as_f64().unwrap()
        });
        assert!(flex > 0.0 && (standard / flex - 2.0).abs() < 1e-9, "{provider}: {flex} and {standard}");
    }
}

/// A project and a location, with Vertex and Google's token endpoint at the scripted server.
fn cloud() -> World {
    let mut world = crate::world();
    let (base, origin) = (world.server.base_url(Wire::Vertex), world.server.origin());
    world.set_env("GOOGLE_VERTEX_BASE_URL", base).set_env("QED_GOOGLE_TOKEN_URL", format!("{origin}/token"));
    world.set_env("GOOGLE_CLOUD_PROJECT", "orchard").set_env("GOOGLE_CLOUD_LOCATION", "europe-west4");
    world.server.route("/token", token("first-hand", 3600));
    world
}

fn token(token: &str, seconds: u32) -> Reply {
    Reply::json(json!({"access_token": token, "expires_in": seconds, "token_type": "Bearer"}))
}

fn user() -> Value {
    json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "lasting"})
}

/// The token that a run of two requests sent.
#[track_caller]
fn bearer(world: &World) -> String {
    world.play([Reply::tool("read", json!({"path": "README.md"})), done()], VERTEX).ok();
    let request = world.server.last_request();
    assert!(request.route().contains("/v1/projects/orchard/locations/europe-west4/publishers/google/"), "{request:?}");
    assert_eq!(request.header("x-goog-api-key"), None);
    request.bearer().unwrap().to_owned()
}

#[test]
fn a_users_token_is_kept_until_it_nears_its_end_and_never_shown() {
    let world = cloud();
    world.write(ADC, format!("\u{feff}{:#}\r\n", user()));
    assert_eq!(bearer(&world), "first-hand");
    let [renewal] = &world.server.requests_to("/token")[..] else { panic!("expected one renewal") };
    assert_eq!(renewal.body["refresh_token"], "lasting");

    world.server.route("/token", token("short-lived", 30));
    world.write(ADC, user().to_string()).merge_json(ADC, json!({"quota_project_id": "payer"}));
    assert_eq!((&*bearer(&world), world.server.requests_to("/token").len()), ("short-lived", 3));
    assert_eq!(world.server.last_request().header("x-goog-user-project"), Some("payer"));
    world.play([Reply::error(401, "Not short-lived")], VERTEX).exits(1).stderr_has("Not [hidden]");
}

#[test]
fn a_service_account_signs_for_its_token() {
    let world = cloud();
    let (url, label) = (format!("{}/own", world.server.origin()), "PRIVATE KEY-----");
    let pem = format!("-----BEGIN {label}\n{THROWAWAY_KEY}\n-----END {label}\n");
    let account =
        json!({"type": "service_account", "client_email": "bot@x.test", "private_key": pem, "token_uri": url});
    world.write(ADC, user().to_string()).write("~/bot.json", account.to_string());
    let env = json!({"GOOGLE_APPLICATION_CREDENTIALS": "~/bot.json"});
    world.merge_json("~/.pi/agent/auth.json", json!({"google-vertex": {"type": "api_key", "env": env}}));
    world.server.route("/own", token("the-bots", 3600));
    assert_eq!(bearer(&world), "the-bots");

    let assertion = world.server.requests_to("/own")[0].form("assertion").unwrap();
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let key = RsaKeyPair::from_pkcs8(&STANDARD.decode(THROWAWAY_KEY).unwrap()).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
    public.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
}

#[test]
fn an_external_account_or_a_user_can_act_as_a_service_account() {
    let mut world = cloud();
    let origin = world.server.origin();
    let impersonation = "/v1/projects/-/serviceAccounts/bot@x.test:generateAccessToken";
    let expiry = "2999-01-01T00:00:00Z";
    world.server.route(impersonation, Reply::json(json!({"accessToken": "borrowed", "expireTime": expiry})));
    world.server.route("/sts", token("federated", 3600));
    let jwt = "urn:ietf:params:oauth:token-type:jwt";
    let printed = json!({"version": 1, "success": true, "token_type": jwt, "id_token": "of-the-job"});
    world.write("~/oidc", "of-the-job").fake_program("identify", &format!("echo '{printed}'"));
    world.set_env("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1");
    let external = |source| {
        json!({
            "type": "external_account", "audience": "//iam.googleapis.com/pool", "subject_token_type": jwt,
            "token_url": format!("{origin}/sts"), "credential_source": source,
        })
    };
    for (mut account, proof) in [
        (external(json!({"file": world.path("~/oidc")})), "federated"),
        (external(json!({"executable": {"command": world.root.join("bin/identify")}})), "federated"),
        (json!({"type": "impersonated_service_account", "source_credentials": user()}), "first-hand"),
    ] {
        account["service_account_impersonation_url"] = format!("{origin}{impersonation}").into();
        world.write(ADC, account.to_string());
        assert_eq!(bearer(&world), "borrowed");
        assert_eq!(world.server.requests_to(impersonation).last().unwrap().bearer(), Some(proof));
    }
    assert!(world.server.requests_to("/sts").iter().all(|sts| sts.form("subject_token").unwrap() == "of-the-job"));
}

#[test]
fn the_metadata_server_is_asked_only_for_a_chosen_vertex_model_without_other_credentials() {
    let mut world = cloud();
    world.server.route(METADATA_TOKEN, token("the-machines", 3600));
    world.play([done()], &[]).ok();
    world.run(&["--list-models"]).ok().stdout_lacks("google-vertex");
    let absent = world.qed(VERTEX).arg("-p").arg("go").env("GOOGLE_APPLICATION_CREDENTIALS", "absent.json");
    absent.run().exits(1).stderr_has("cannot read absent.json");
    world.play([done()], &[VERTEX, &["--api-key", "express"]].concat()).ok();
    assert!(!world.server.last_request().route().contains("/projects/"));
    assert!(world.server.other_requests().is_empty());

    assert_eq!(bearer(&world), "the-machines");
    assert_eq!(world.server.requests_to(METADATA_TOKEN)[0].header("metadata-flavor"), Some("Google"));
    world.set_env("GOOGLE_CLOUD_API_KEY", "gcp-vertex-credentials");
    assert_eq!(bearer(&world), "the-machines");
}

#[test]
fn credentials_that_do_not_work_say_why_and_what_to_do() {
    let world = cloud();
    let ask = || world.qed(VERTEX).arg("-p").arg("go");
    ask().run().exits(1).stderr_has("gcloud auth application-default login");
    ask().env_remove("GOOGLE_CLOUD_LOCATION").run().exits(1).stderr_has("GOOGLE_CLOUD_LOCATION");
    ask().env("GOOGLE_CLOUD_LOCATION", "x.test/").run().exits(1).stderr_has("`x.test/` is not a Google Cloud location");
    world.write(ADC, "{");
    ask().run().exits(1).stderr_has("application_default_credentials.json");
    world.write(ADC, user().to_string());
    world.server.route("/token", Reply::json(json!({"error": "invalid_grant"})).status(400));
    ask().run().exits(1).stderr_has("invalid_grant").stderr_has("gcloud auth").stderr_lacks("lasting");
    // The world's proxy opens no tunnel.
    ask().env_remove("QED_GOOGLE_TOKEN_URL").run().exits(1).stderr_has("cannot reach oauth2.googleapis.com");
}

#[test]
fn each_location_has_its_host() {
    let world = cloud();
    world.write(ADC, user().to_string()).settings(json!({"retry": {"maxRetries": 0}}));
    for (location, host) in [("global", "aiplatform"), ("eu", "aiplatform.eu.rep"), ("US-east5", "us-east5-aiplatform")]
    {
        let ask = world.qed(VERTEX).arg("-p").arg("go").env_remove("GOOGLE_VERTEX_BASE_URL");
        let refused = format!("cannot reach {host}.googleapis.com through the proxy");
        ask.env("GOOGLE_CLOUD_LOCATION", location).run().exits(1).stderr_has(&refused);
    }
}

/// Made for this file, since `ring` cannot generate RSA keys. It guards nothing.
const THROWAWAY_KEY: &str = "\
    MIIEvAIBADANBgkqhkiG9w0BAQEFAASCBKYwggSiAgEAAoIBAQCZszk3xFQpztgwfcwlsTyxbbhFjlY3V/LhIKLThTd4zWR0iETkHxuhjqaGNRy9\
    sHBSvNXKR37gJFFyEkPO9wjpctfLmHZfIg9XmdPW92MPpvmbv4yiblsXRrHGyF2ifgDEtyGafxJlm6V8E6uQJN23BEKJ1d/ub0VTG+D96vwiA9X+\
    UM9zfH96zFxKp5tvPbeGvg3XTX+sJHkLCPCgkwM6ZmAu/epZ6yzHVGQoQyd5OWQe5b9bK5rhHeZUMhQ9LGPX7tdubwhlRZIEdbcbRZuIbEUxhA3w\
    GSLdDc11ziXcPRPhoyryc31OMFgGreDKn8YYCYCphCixdyKL+tcki4nDAgMBAAECggEARCN+VEjHfxliIm1CmdsvKwGXVc66TiLBXCjZxqgiZX24\
    8SiQUgmweDkDfjABo96ajTOGG/0CNGAlc0rBoPlHjCcLoAjhQV+aKZ3amkxmMEQ4GGIc+M2vuGvw2E1vpV/y+0KstQ9smnscLBuUTXzqhf5veSfF\
    9LCDrUqIvkj0qicUsIZ/nZdfq8LfqnoevkxiRdhWl9RJWxcosH5Eu+c+mRW6K11hx8H8puzXLFWRcHnQsN3hf9RmabGR/36G81j050icbVUbA5Ve\
    jZdHN4ePTYoHNyUe29sNur+Mz8TVLZdEFID7OLlIFZ3nOUPpHbYWabVRyFC8ypCVrUzUiKpB4QKBgQDXznnIBrOGAHa05xXrFkqFiwlt/p21ooHJ\
    SYnYFg0Ux1Cc51bSJmWKGj+3WzLIwg47zJSj7b4t9qO5qZkj6ewjUG94b0HhYtU+l+u8NVOdE1jKOW3meNzrpMEd0fE6H8ocPAbFRti9rngEMwYM\
    2whQdQ+22ApJWtoX/Q7pXOb26QKBgQC2U4zNaU4DH/reV1dQFyfhjYHwSoBx8u7wwAsBrvLi1WExbXloRGgCN2u2AdYcyjURkKjhgVv1paB4d+kv\
    4+DlMMO7EvhsWPGMpycF/kHeaQK7gmtJqYM4R20G6XlzsFsynQT8/wG1dyvMoqfKDZeHZtnBYWArVQPrHvrbPt5nywKBgBMRtKMfLHfXzKV5ke8+\
    /gDE42VrzUXCgVNnAx4r/KXsYswqiPpy2CAW57BtB5TDyPwxvKSrmlV3aMo8GUMaJXqNXfw3YIvo7szkIbl0wNmtXvgnkPV/ko3j9giLh5RKQNKz\
    3ylJdFd2djZwx8UVCawKXAQdHPOUapcaDlpCkkoZAoGAO96TjZ/WjhAiQIBNm27/GYFt+Yl9Q+2RqFxnQNZBy1pl3+UiyKotvQyVwd44gJulcW8f\
    BW2E1NTeLLCzUZZycs/gdb109Z7/MkBw//bNikrRKuFYeYfAHurVUj+4MdTnHWeSC8FwvjWznC6NCjwMVdngBzACdDgmYT57ASNTxKECgYBhhjDW\
    QndwDlmkH7jlwh9AVzinHSYpyWuLkNmIcAWBK+JYs2h26+f+QzLyMoVid6y09aPQLmKNxgPXZADfyVCsXIgTHL+bp4lyc3PiH+e5PsC3t0xHEoqO\
    JFEBvmSd+w2KIC6aESjqRum0Z57170F7M0zkYTqN69ZrgEffet6FkA==";
