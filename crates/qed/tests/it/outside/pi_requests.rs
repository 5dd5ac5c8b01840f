//! pi and qed continue the same conversation, and their requests differ only as `pi_requests.txt` says.

use std::collections::BTreeSet;
use std::sync::Arc;

use qed_testkit::{Reply, Request, Value, Wire, World, json};

use super::{Agent, PI, QED, suit_pi};
use crate::conformance::SIGNATURE;

const MEANT: &str = include_str!("pi_requests.txt");

/// What any HTTP client adds by itself.
const TRANSPORT_HEADERS: &[&str] = &["host", "connection", "content-length", "transfer-encoding"];

macro_rules! cases {
    ($($name:ident: $wire:ident $model:literal,)+) => {
        const CASES: &[&str] = &[$(stringify!($name)),+];
        $(
            #[test]
            #[ignore = "needs pi"]
            fn $name() {
                compare(stringify!($name), Wire::$wire, $model);
            }
        )+
    };
}

// Models that both catalogues have, so that what each agent knows of the vendor is compared too.
cases! {
    chat: Chat "openrouter/moonshotai/kimi-k2.6",
    responses: Responses "openai/gpt-5.5",
    anthropic: Anthropic "anthropic/claude-opus-5",
    anthropic_budget: Anthropic "anthropic/claude-haiku-4-5",
    azure: Azure "azure/gpt-5.5",
    codex: Codex "openai-codex/gpt-5.6-sol",
    gemini: Gemini "google/gemini-3.1-pro-preview",
    gemini_budget: Gemini "google/gemini-2.5-flash",
    vertex: Vertex "google-vertex/gemini-3.1-pro-preview",
    interactions: Interactions "google-ai-ultra/gemini-helium",
    bedrock: Bedrock "amazon-bedrock/global.anthropic.claude-opus-5",
    mistral: Mistral "mistral/mistral-medium-latest",
    pi_messages: PiMessages "radius/claude-opus-5",
}

fn compare(case: &str, wire: Wire, model: &str) {
    let (by_pi, by_qed) = requests(wire, model);
    let found = differences("", Some(&outline(&by_pi)), Some(&outline(&by_qed)));
    let meant = meant(case);
    let unexplained = found.iter().filter(|line| !meant.iter().any(|pattern| fits(pattern, line)));
    let stale = meant.iter().filter(|pattern| !found.iter().any(|line| fits(pattern, line)));
    let faults = unexplained.map(|line| format!("unexplained: {}", &line[..line.floor_char_boundary(400)]));
    let faults = Vec::from_iter(faults.chain(stale.map(|pattern| format!("no longer applies: {pattern}"))));
    assert!(faults.is_empty(), "{case}, as PLACE: PI'S => QED'S\n{}", faults.join("\n"));
}

/// pi holds the conversation, so the signatures are stored as it wants them. Each agent then asks once more.
fn requests(wire: Wire, model: &str) -> (Arc<Request>, Arc<Request>) {
    let world = world(wire, model);
    let ask = |agent: Agent, prompt: &[&str], replies: Vec<Reply>| {
        world.server.script(replies);
        let flags = ["--session-id", "s", "--model", model, "--thinking", "high", "--tools", "read", "--system-prompt"];
        agent(&world, &[&flags[..], &["Be brief.", "-p"], prompt].concat()).run().ok();
        world.server.last_request()
    };
    let look = Reply::text("Looking.").thinking("I should look.", SIGNATURE);
    let look =
        ["fruit.txt", "absent", "dot.png"].iter().fold(look, |reply, path| reply.call("read", json!({"path": path})));
    // Vendors' extensions to a format are what is being compared, and pi is not on trial.
    world.server.lenient();
    ask(PI, &["@dot.png", "What is here?"], vec![look, Reply::text("A quince.").thinking("So.", SIGNATURE)]);
    let session = world.read(world.session_file());
    let by_pi = ask(PI, &["Thanks."], vec![Reply::text("Welcome.")]);
    world.write(world.session_file(), session);
    (by_pi, ask(QED, &["Thanks."], vec![Reply::text("Welcome.")]))
}

fn world(wire: Wire, model: &str) -> World {
    let mut world = crate::world();
    let origin = world.server.origin();
    let (endpoint, provider) = (world.endpoint(wire), model.split_once('/').unwrap().0);
    let fields = json!({"baseUrl": endpoint["baseUrl"], "apiKey": endpoint["apiKey"]});
    suit_pi(world.set_env("PI_RADIUS_GATEWAY", origin), wire, provider);
    world.settings(json!({"transport": "sse", "context": {"date": false, "git": false}}));
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {provider: fields}}));
    world.write("fruit.txt", "quince\n").write_image("dot.png");
    world
}

fn outline(request: &Request) -> Value {
    let headers = request.headers.iter().filter(|(name, _)| !TRANSPORT_HEADERS.contains(&name.as_str()));
    json!({"path": request.path, "header": Value::from_iter(headers.cloned()), "body": request.body})
}

/// A line for each place where the two differ. The order of keys does not count.
fn differences(place: &str, pi: Option<&Value>, qed: Option<&Value>) -> Vec<String> {
    match (pi, qed) {
        _ if pi == qed => Vec::new(),
        (Some(Value::Object(pi)), Some(Value::Object(qed))) => {
            let keys = BTreeSet::from_iter(pi.keys().chain(qed.keys())).into_iter();
            keys.flat_map(|key| differences(&format!("{place}/{key}"), pi.get(key), qed.get(key))).collect()
        }
        (Some(Value::Array(pi)), Some(Value::Array(qed))) => aligned(place, 0, pi, qed),
        _ => {
            let [pi, qed] = [pi, qed].map(|side| side.map_or("nothing".into(), Value::to_string));
            vec![format!("{place}: {pi} => {qed}")]
        }
    }
}

/// Takes those items of the longer list for its extras that leave the least to tell. Positions are in qed's list.
fn aligned(place: &str, at: usize, pi: &[Value], qed: &[Value]) -> Vec<String> {
    let steps = [(1, 1), (usize::from(pi.len() > qed.len()), usize::from(qed.len() > pi.len()))];
    let accounts = steps.into_iter().filter(|step| *step != (0, 0)).filter_map(|(of_pi, of_qed)| {
        let ((pi, pi_rest), (qed, qed_rest)) = (pi.split_at_checked(of_pi)?, qed.split_at_checked(of_qed)?);
        let here = differences(&format!("{place}/{at}"), pi.first(), qed.first());
        Some([here, aligned(place, at + of_qed, pi_rest, qed_rest)].concat())
    });
    accounts.min_by_key(|lines| lines.concat().len()).unwrap_or_default()
}

/// The patterns that the table has for a case.
fn meant(case: &str) -> Vec<&'static str> {
    let mut patterns = Vec::new();
    for entry in MEANT.split("\n\n") {
        assert!(entry.starts_with("# "), "an entry gives no reason: {entry}");
        for line in entry.lines().filter(|line| !line.starts_with('#')) {
            let (cases, pattern) = line.split_once(" /").map(|(cases, _)| (cases, &line[cases.len() + 1..])).unwrap();
            let inverted = cases.strip_prefix("all").map(|rest| rest.trim_start_matches(" but"));
            let named = Vec::from_iter(inverted.unwrap_or(cases).split_whitespace());
            assert!(named.iter().all(|named| CASES.contains(named)), "an unknown case: {line}");
            patterns.extend((named.contains(&case) != inverted.is_some()).then_some(pattern));
        }
    }
    patterns
}

/// `*` stands for any text.
fn fits(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == line };
    line.strip_prefix(start)
        .is_some_and(|line| (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| fits(rest, end)))
}
