//! The client scenarios of the official MCP conformance suite, and `qed mcp` beside `pi mcp`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::thread;

use qed_testkit::{Launch, Reply, Request, Value, World, json};

use super::{PI, QED, node, protocol_package};
use crate::mcp_auth::{STORE, Site};
use crate::world;

/// The scenarios that fail, by the start of their names, and why.
const EXCEPTIONS: [(&str, &str); 7] = [
    ("auth/client-credentials-", "an extension: qed signs in as a person"),
    ("auth/wif-jwt-bearer", "an extension: qed signs in as a person"),
    ("auth/cross-app-access-", "an extension: tokens from a company's identity provider"),
    ("auth/enterprise-managed-", "an extension: tokens from a company's identity provider"),
    ("auth/dpop", "an extension: tokens bound to a key"),
    ("sep-2640-client-verify-", "an extension: skills served over MCP"),
    ("sep-2640-client-no-prefetch", "an extension: skills served over MCP"),
];

/// What the suite runs as the client. It hands the scenario to this process, and waits to be told that it is over.
const RELAY: &str = r#"
mkfifo "jobs/$$.done"
printf '%s\n' "$MCP_CONFORMANCE_SCENARIO" "$1" "$MCP_CONFORMANCE_PROTOCOL_VERSION" "$MCP_CONFORMANCE_CONTEXT" > "$$.new"
mv "$$.new" "jobs/$$.job"
read -r _ < "jobs/$$.done"
"#;

#[test]
#[ignore = "needs the MCP conformance suite"]
fn the_released_suite_passes() {
    let faulty = ("auth/2025-03-26-oauth-metadata-backcompat", "its issuer is not its address, which RFC 8414 forbids");
    conform("mcp-conformance", &[], 26, &[faulty]);
}

#[test]
#[ignore = "needs the MCP conformance suite"]
fn the_next_suite_passes() {
    conform("mcp-conformance-next", &[], 48, &[]);
}

#[test]
#[ignore = "needs the MCP conformance suite"]
fn the_next_suite_passes_on_the_stateless_revision() {
    conform("mcp-conformance-next", &["--spec-version", "2026-07-28"], 33, &[]);
}

fn conform(package: &str, flags: &[&str], count: usize, also_failing: &[(&str, &str)]) {
    let stage = world();
    stage.write("relay.sh", RELAY).sh("mkdir jobs");
    let suite = stage.program(node(), &[]).arg(protocol_package(&format!("{package}/dist/index.js")));
    let usual = ["client", "--suite", "all", "--command", "sh relay.sh", "--timeout", "80000", "-o", "results"];
    let suite = usual.iter().chain(flags).fold(suite, Launch::arg).start();

    let mut logs = BTreeMap::new();
    let jobs = || stage.files("jobs").into_iter().filter(|file| file.extension().is_some_and(|end| end == "job"));
    suite.wait_until("every scenario starts", || jobs().count() == count);
    for batch in Vec::from_iter(jobs()).chunks(4) {
        thread::scope(|scope| {
            let players: Vec<_> = batch.iter().map(|job| scope.spawn(|| play(&stage.read(&*job)))).collect();
            logs.extend(players.into_iter().map(|player| player.join().unwrap()));
        });
        batch.iter().for_each(|job| fs::write(stage.path(job).with_extension("done"), "\n").unwrap());
    }
    suite.wait();

    let mut surprises = String::new();
    for (scenario, log) in logs {
        let faults = faults(&stage, &scenario);
        match EXCEPTIONS.iter().chain(also_failing).find(|(start, _)| scenario.starts_with(start)) {
            Some((_, reason)) if faults.is_empty() => surprises += &format!("{scenario} passes, despite: {reason}\n"),
            None if !faults.is_empty() => surprises += &format!("{scenario}: {faults:#?}\n{log}\n"),
            _ => {}
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
}

/// Failures and warnings alike.
fn faults(stage: &World, scenario: &str) -> Vec<String> {
    let is_its = |file: &Path| {
        file.ends_with("checks.json") && file.to_string_lossy().contains(&format!("results/{scenario}-20"))
    };
    let checks = stage.read_json(stage.files("results").into_iter().find(|file| is_its(file)).unwrap());
    let checks = checks.as_array().unwrap();
    let faulty = checks.iter().filter(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
    let mut faults: Vec<_> =
        faulty.map(|check| format!("{} {} {}", check["id"], check["description"], check["errorMessage"])).collect();
    faults.extend(checks.iter().all(|check| check["status"] != "SUCCESS").then(|| "nothing was checked".into()));
    faults
}

/// Does as a user would: sets the server up, has the model call its tools, and signs in when qed says to.
fn play(job: &str) -> (String, String) {
    let [scenario, url, version, context] = job.lines().collect::<Vec<_>>()[..] else { panic!("{job}") };
    let context: Value = serde_json::from_str(context).unwrap_or_default();
    let mut server = json!({"url": url, "exposure": "direct", "timeout": 20});
    if version == "2026-07-28" {
        server["protocol"] = version.into();
    }
    server["oauth"] = match scenario {
        "auth/basic-cimd" => json!({"clientId": "https://conformance-test.local/client-metadata.json"}),
        "auth/pre-registration" => json!({"clientId": context["client_id"], "clientSecret": context["client_secret"]}),
        _ => json!({}),
    };
    let mut world = world();
    world.merge_json("~/.pi/agent/mcp.json", json!({"mcpServers": {"s": server}}));
    world.set_env("BROWSER", format!("{} -e 'fetch(process.argv[1])'", node().display()));
    world.server.script_with(move |request| model(request, &context));

    if scenario.starts_with("elicitation") {
        let terminal = world.qed(&["-p", "go"]).terminal(100, 200);
        terminal.expect("Answer it?").enter("y");
        for default in ["John Doe", "30", "95.5", "active", "true"] {
            terminal.expect(&format!("(default: {default})")).enter("");
        }
        return (scenario.into(), terminal.wait().stdout);
    }
    let mut log = String::new();
    for _ in 0..3 {
        let told = world.run(&["-p", "go"]).ok().stderr + &world.server.last_request().results().join("\n");
        log += &told;
        if !told.contains("qed mcp login") {
            break;
        }
        let login = world.run(&["mcp", "login", "s", "--timeout", "20"]);
        log += &login.stderr;
        if login.code != Some(0) && !login.stderr.contains("Signed in, but") {
            break;
        }
    }
    (scenario.into(), log)
}

/// Calls each of the server's tools once.
fn model(request: &Request, context: &Value) -> Reply {
    let tools = request.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let schema =
        tools.clone().find(|tool| tool["name"] == "mcp__s__json_schema_2020_12_tool").map(|tool| &tool["parameters"]);
    let mut calls = tools.filter_map(|tool| {
        let name = tool["name"].as_str()?;
        let own = name.strip_prefix("mcp__s__")?;
        let given = context["toolCalls"].as_array().into_iter().flatten().find(|call| call["name"] == own);
        let arguments = match given {
            Some(call) => call["arguments"].clone(),
            None if own == "add_numbers" => json!({"a": 2, "b": 3}),
            None if tool["parameters"]["properties"]["schema"].is_object() => json!({"schema": schema}),
            None if own == "valid_tool" => json!({"region": "north"}),
            None => json!({}),
        };
        Some((name, arguments))
    });
    match calls.next().filter(|_| request.results().is_empty()) {
        Some((name, arguments)) => calls.fold(Reply::tool(name, arguments), |reply, call| reply.call(call.0, call.1)),
        None => Reply::text("Done."),
    }
}

#[test]
#[ignore = "needs pi"]
fn pi_and_qed_use_and_renew_each_others_sign_in() {
    for (first, second) in [(QED, PI), (PI, QED)] {
        let site = Site::new();
        let world = &site.world;
        world.fake_program("xdg-open", r#"exec browser "$1""#);
        site.login_with(first(world, &["mcp", "login", "docs"])).ok();
        second(world, &["mcp", "list"]).run().ok();
        for agent in [second, first] {
            site.expire();
            agent(world, &["mcp", "list"]).run().ok();
        }
        assert_eq!(site.token_requests(), 3);
        second(world, &["mcp", "logout", "docs"]).run().ok();
        assert_eq!(world.read_json(STORE), json!({}));
    }
}

#[test]
#[ignore = "needs pi and the reference MCP servers"]
fn pi_and_qed_write_and_list_servers_alike() {
    let server = protocol_package(".bin/mcp-server-filesystem");
    let files =
        format!("add files --env A=b=c --cwd . --exposure deferred -- {} {} .", node().display(), server.display());
    let lines = [
        "list",
        "add web --url http://127.0.0.1:1/mcp --header A=b --bearer-token-env-var KEY --description Web",
        "add web --url http://127.0.0.1:1/mcp --oauth-client-id i --oauth-client-secret $S --oauth-callback-port 9",
        "logout web",
        "remove web -l",
        "remove web",
        "add x",
        "add x --cwd . --url http://127.0.0.1:1/mcp",
        "login nobody",
        "nothing",
        &files,
        "login files",
        "list",
        "list --json",
    ];
    let [pi, qed] = [PI, QED].map(|agent| {
        let world = world();
        world.write("~/.pi/agent/mcp.json", "{}");
        lines.map(|line| {
            let run = agent(&world, &["mcp"].into_iter().chain(line.split(' ')).collect::<Vec<_>>()).run();
            let said = run.stdout.replace(world.root.to_str().unwrap(), "").replace("pi mcp", "qed mcp");
            (line, run.code, said, world.read_json("~/.pi/agent/mcp.json"))
        })
    });
    pi.iter().zip(&qed).for_each(|(pi, qed)| assert_eq!(qed, pi));
}
