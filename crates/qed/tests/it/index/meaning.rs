//! Search by meaning, with a made-up model from the test's own hub or endpoint.

use qed_testkit::{Reply, Value, World, eventually, json};

use super::{column, database, json_of, paths, status, world};

const HUB_PATH: &str = "/test/tiny/resolve/main";
/// The words of each row mean the same.
const MEANINGS: [[&str; 2]; 3] = [["retry", "again"], ["colour", "paint"], ["[CLS]", "[SEP]"]];
const WIDTH: usize = 8;

/// A BERT whose one layer does nothing, so that a text's vector counts the meanings in it.
fn model() -> [(&'static str, Vec<u8>); 4] {
    let words: Vec<_> = MEANINGS.into_iter().flatten().chain(["[UNK]"]).collect();
    let (mut header, mut data) = (serde_json::Map::new(), Vec::new());
    let mut add = |name: String, shape: &[usize], number: &dyn Fn(usize) -> bool| {
        let start = data.len();
        data.extend((0..shape.iter().product()).flat_map(|at| f32::from(number(at)).to_le_bytes()));
        header.insert(name, json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}));
    };
    let means = |at: usize| at / WIDTH / 2 == at % WIDTH && at % WIDTH < MEANINGS.len();
    add("embeddings.word_embeddings.weight".into(), &[words.len(), WIDTH], &means);
    add("embeddings.position_embeddings.weight".into(), &[64, WIDTH], &|_| false);
    add("embeddings.token_type_embeddings.weight".into(), &[1, WIDTH], &|_| false);
    for norm in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        add(format!("{norm}.LayerNorm.weight"), &[WIDTH], &|_| true);
        add(format!("{norm}.LayerNorm.bias"), &[WIDTH], &|_| false);
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|name| format!("attention.{name}"));
    for linear in attention.into_iter().chain(["intermediate.dense".into(), "output.dense".into()]) {
        add(format!("encoder.layer.0.{linear}.weight"), &[WIDTH, WIDTH], &|_| false);
        add(format!("encoder.layer.0.{linear}.bias"), &[WIDTH], &|_| false);
    }
    let header = Value::from(header).to_string();
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_attention_heads": 1, "num_hidden_layers": 1, "max_position_embeddings": 64, "type_vocab_size": 1,
        "layer_norm_eps": 1e-12, "vocab_size": words.len(),
    });
    let vocab: Value = words.into_iter().zip(0..).collect();
    let normalizer = json!({"type": "BertNormalizer", "lowercase": true});
    let tokenizer =
        json!({"normalizer": normalizer, "pre_tokenizer": {"type": "BertPreTokenizer"}, "model": {"vocab": vocab}});
    [
        ("config.json", config.to_string().into()),
        ("1_Pooling/config.json", json!({"pooling_mode_mean_tokens": true}).to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()),
    ]
}

fn with_code() -> World {
    let world = world();
    world.write("net.rs", "fn retry() { retry() }\n").write("ui.rs", "fn colour() { colour() }\n");
    world
}

fn with_hub() -> World {
    let mut world = with_code();
    for (name, content) in model() {
        world.server.route(&format!("{HUB_PATH}/{name}"), Reply::raw(content));
    }
    world.set_env("HF_ENDPOINT", world.server.origin()).env.remove("PI_OFFLINE");
    world.settings(json!({"index": {"model": "test/tiny"}}));
    world
}

fn with_endpoint() -> World {
    let mut world = with_code();
    world.server.route_with("/v1/embeddings", |request| {
        let vector = |text: &Value| {
            MEANINGS.map(|words| words.iter().any(|it| text.to_string().contains(it)) as u8 as f32 + 0.01)
        };
        let texts = request.body["input"].as_array().unwrap().iter().enumerate().rev();
        Reply::json(
            json!({"data": Vec::from_iter(texts.map(|(at, text)| json!({"index": at, "embedding": vector(text)})))}),
        )
    });
    let endpoint = format!("{}/v1", world.server.origin());
    world.set_env("EMBED_KEY", "key-for-vectors");
    world.settings(
        json!({"index": {"endpoint": endpoint, "model": "tiny", "apiKeyEnv": "EMBED_KEY", "queryPrefix": "q: "}}),
    );
    world
}

fn wait_for_the_background(world: &World, is_done: impl Fn(&Value) -> bool) {
    eventually("the embedder has ended", || {
        let status = status(world);
        is_done(&status) && status["embeddings"]["running"] == false
    });
}

#[test]
fn the_first_search_falls_back_while_a_process_fetches_the_model_embeds_and_ends() {
    let world = with_hub();
    world.run(&["search", "semantic", "retry"]).ok().stdout_has("net.rs").stderr_has("it is being downloaded");
    wait_for_the_background(&world, |status| status["embeddedChunks"] == 2);
    assert!(paths(&world, &["lexical", "again"]).is_empty());
    assert_eq!(paths(&world, &["semantic", "again"])[0], "net.rs");
    world.run(&["search", "fresh paint", "--limit=1"]).ok().quiet().stdout_has("ui.rs");
    assert_eq!(world.server.other_requests().len(), 4);

    // An edit is embedded on the spot.
    world.write("net.rs", "fn paint() { paint() }\n").write("ui.rs", "fn retry() { retry() }\n");
    assert_eq!(paths(&world, &["semantic", "again"])[0], "ui.rs");
    assert_eq!(
        column(&json_of(&world, &["index", "prune", "--execute"]), "reason"),
        ["vectors of text that has changed"]
    );
    assert_eq!(status(&world)["embeddedChunks"], 2);
}

#[test]
fn offline_or_with_embeddings_off_a_search_says_so_and_asks_nobody() {
    let world = with_hub();
    let search = |flag| world.run(&["search", "semantic", "retry", flag]).ok().stdout_has("net.rs");
    search("--offline").stderr_has("searched by word and symbol only").stderr_has("offline");
    search("--set=index.embeddings=false").stderr_has("index.embeddings is off");
    search("--set=index.background=false").stderr_has("run `qed index embed`");
    world.run(&["index", "embed", "--offline"]).exits(1).stderr_has("offline");
    assert!(world.server.other_requests().is_empty());
}

#[test]
fn a_failed_download_leaves_no_model_and_is_not_repeated_by_every_search() {
    let (world, [.., (name, weights)]) = (with_hub(), model());
    let route = format!("{HUB_PATH}/{name}");
    world.server.route(&route, Reply::raw(&weights[..weights.len() - 1]));
    world.run(&["search", "try again"]).ok();
    wait_for_the_background(&world, |status| status["embeddings"]["problem"].to_string().contains("cut short"));
    world.run(&["search", "try again"]).ok().stderr_has("cut short; `qed index embed` tries again");
    assert!(world.files("~/.qed/models").iter().all(|file| file.extension().is_some_and(|it| it == "lock")));
    assert_eq!(world.server.requests_to(&route).len(), 1);

    // The real hub keeps weights on another host, which has no use for the token.
    let store = qed_testkit::Server::start();
    store.route("/blob", Reply::raw(weights));
    world.server.route(&route, Reply::raw("").status(302).header("location", &format!("{}/blob", store.origin())));
    world.qed(&["index", "embed"]).env("HF_TOKEN", "hub-token").run().ok().prints("Chunks embedded: 2.\n");
    assert_eq!(world.server.requests_to(&route)[1].bearer(), Some("hub-token"));
    assert_eq!(store.requests_to("/blob")[0].bearer(), None);
}

#[test]
fn the_default_model_is_refused_unless_it_is_the_published_one() {
    let (world, mirror, [(name, config), ..]) = (with_hub(), qed_testkit::Server::start(), model());
    let default = "ibm-granite/granite-embedding-30m-english";
    let route = format!("/{default}/resolve/9b5b096411652ec1189c68fcfb90d0a82c5b45af/{name}");
    mirror.route(&route, Reply::raw(config));
    world.settings(json!({"index": {"model": default, "hub": mirror.origin()}}));
    world.run(&["index", "embed"]).exits(1).stderr_has("config.json: its SHA-256 is not");
    assert!(world.server.other_requests().is_empty() && !world.exists(format!("~/.qed/models/{default}")));
}

#[test]
fn a_model_can_be_a_folder_and_worktrees_share_its_vectors() {
    let world = with_code();
    world.settings(json!({"index": {"model": "~/tiny"}}));
    world.run(&["search", "try again"]).ok().stderr_has("has no config.json");
    for (name, content) in model() {
        world.write(format!("~/tiny/{name}"), content);
    }
    world.run(&["index", "embed"]).ok().prints("Chunks embedded: 2.\n");
    world.sh("git add . && git commit -qm code && git worktree add -q ~/copy && echo new > ~/copy/new.txt");
    world.qed(&["index", "embed"]).dir(world.path("~/copy")).run().ok().prints("Chunks embedded: 1.\n");

    world.merge_json("~/tiny/config.json", json!({"model_type": "t5"}));
    world.run(&["search", "retry it"]).ok().stdout_has("net.rs").stderr_has("a `t5` model cannot run here");
}

#[test]
fn a_damaged_vector_fails_verify_and_is_made_again() {
    let world = with_endpoint();
    world.run(&["index", "embed"]).ok();
    let is_vectors = |path: &std::path::PathBuf| path.to_string_lossy().contains("vectors-");
    let path = world.files(database(&world).parent().unwrap()).into_iter().find(is_vectors).unwrap();
    let mut bytes = world.read_bytes(&path);
    *bytes.last_mut().unwrap() ^= 0x40;
    world.write(&path, bytes).run(&["index", "verify"]).exits(1).stdout_has("1 of the vectors");
    world.run(&["index", "embed"]).ok().prints("Chunks embedded: 1.\n");
    world.run(&["index", "verify"]).ok();
}

#[test]
fn an_endpoint_gets_its_key_but_no_secret_and_may_fail() {
    let (world, token) = (with_endpoint(), format!("ghp_{}", "a1B2c3".repeat(6)));
    world.write("key.py", format!("key = '{token}'\n")).write(".env", "zebrafish\n");
    world.run(&["index", "build"]).ok().quiet();
    wait_for_the_background(&world, |status| status["embeddedChunks"] == 3);
    assert_eq!(paths(&world, &["semantic", &format!("again {token}")])[0], "net.rs");
    let requests = world.server.requests_to("/v1/embeddings");
    assert!(requests.last().unwrap().body["input"][0].as_str().unwrap().starts_with("q: again [secret:"));
    for request in requests {
        assert_eq!((request.bearer(), &request.body["model"]), (Some("key-for-vectors"), &json!("tiny")));
        assert!(![&token, "zebrafish"].iter().any(|secret| request.body.to_string().contains(secret)));
    }
    for (reply, said) in
        [(Reply::error(500, "on fire"), "on fire"), (Reply::json(json!({"data": []})), "usable vector")]
    {
        world.server.route("/v1/embeddings", reply);
        world.run(&["search", "semantic", "retry"]).ok().stdout_has("net.rs").stderr_has(said);
    }
}

#[test]
fn a_secret_that_only_the_session_knows_is_masked_in_the_background_too() {
    let (world, key) = (with_endpoint(), "qzjxkvw7hq93mmtp");
    for number in 0..8 {
        world.write(format!("{number}.py"), format!("other = '{key}'\n"));
    }
    let replies = [Reply::tool("workspace_search", json!({"query": "try again"})), Reply::text("Done.")];
    world.play(replies, &["--tools", "workspace_search", "--model", "test/m", "--api-key", key]).ok();
    wait_for_the_background(&world, |status| status["embeddedChunks"] == 10);
    let sent = json!(Vec::from_iter(world.server.requests_to("/v1/embeddings").iter().map(|it| &it.body))).to_string();
    assert!(sent.contains("other = '[secret:") && !sent.contains(key));
}

#[test]
fn only_the_user_can_send_code_to_another_machine() {
    let world = with_hub();
    let remote = json!({"endpoint": "https://vectors.invalid/v1", "background": false});
    world.settings(json!({"index": remote})).write(".pi/settings.json", r#"{"index": {"allowRemote": true}}"#);
    let run = world.run(&["search", "retry it", "-a"]).ok().stdout_has("net.rs");
    run.stderr_has("`index.allowRemote` is ignored").stderr_has("would send your code to vectors.invalid");
    assert!(world.server.other_requests().is_empty());

    // The test's own proxy stands between qed and that name.
    world.run(&["search", "retry it", "--set=index.allowRemote=true"]).ok().stderr_has("cannot reach vectors.invalid");
}
