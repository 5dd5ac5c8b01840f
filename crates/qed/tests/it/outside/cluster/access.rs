use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use qed_testkit::free_port;

use super::network::relay;
use super::*;

#[test]
fn another_host_takes_tls_and_credentials() {
    let world = obedient();
    let id = create(&world, json!({"goal": "Nothing"}));
    world.settings(json!({"cluster": {"address": "temporal.invalid:7233"}}));
    world.run(&["mission", "run", &id]).exits(2).stderr_has("cluster.gitRemote");
    world.settings(json!({"cluster": {"gitRemote": "remote.git", "caCert": "~/ca.pem"}}));
    for command in [&["mission", "run", &id][..], &["worker", "run"], &["worker", "list"]] {
        world.run(command).exits(2).stderr_has("client certificate").stderr_has("API key");
    }
    assert_eq!(view(&world, "show", &id)["state"], "ready");
}

#[test]
#[ignore = "needs Temporal"]
fn a_cluster_that_cannot_be_used_leaves_the_mission_here() {
    let world = obedient();
    let _temporal = temporal(&world);
    let (silent, closed) = (TcpListener::bind("127.0.0.1:0").unwrap(), free_port());
    for (setting, complaint) in [
        (format!("address=127.0.0.1:{closed}"), "cannot use Temporal"),
        (format!("address={}", silent.local_addr().unwrap()), "cannot use Temporal"),
        ("namespace=absent".into(), "absent"),
        (format!("gitRemote={}", world.path("absent.git").display()), "cannot push to cluster.gitRemote"),
    ] {
        let id = create(&world, json!({"goal": "Nothing"}));
        world.run(&["mission", "run", &id, &format!("--set=cluster.{setting}")]).exits(1).stderr_has(complaint);
        world.run(&["mission", "run", &id, "--set=cluster.address="]).ok();
    }
    world
        .run(&["worker", "run", "--set=cluster.gitRemote=absent.git"])
        .exits(1)
        .stderr_has("qed: cannot use cluster.gitRemote");
}

#[test]
#[ignore = "needs Temporal"]
fn a_client_certificate_gets_through_and_no_key_leaves_its_host() {
    let world = obedient();
    let temporal = temporal(&world);
    world.write("~/api-key", "temporal-key-of-the-test\n");
    let gateway = relay(&world, "loopback", &[temporal.port]);
    let address = format!("127.0.0.1:{}", gateway.stdout().trim());
    world.settings(json!({"cluster": {"address": address, "caCert": "~/ca.pem", "serverName": "server.test", "apiKeyFile": "~/api-key"}}));
    world.run(&["worker", "list"]).exits(1).stderr_has("cannot use Temporal");
    world.settings(json!({"cluster": {"clientCert": "~/client.pem", "clientKey": "~/client.key"}}));
    world.run(&["worker", "list", "--set=cluster.serverName=other.test"]).exits(1).stderr_has("certificate");

    let worker = Temporal::worker(&world, "one", &["--api-key=sk-of-the-worker"]);
    let _worker = worker.env("TEMPORAL_API_KEY", "temporal-key-of-the-environment").start();
    let goal = "«cat ~/api-key ~/client.key; echo \"<$TEMPORAL_API_KEY>\"; touch a.txt»";
    let id = create(&world, json!({"goal": goal, "checks": "test -f a.txt"}));
    world.run(&["mission", "run", &id, "--api-key=sk-of-home"]).ok().stdout_has("verified");
    let request = world.server.last_request();
    assert!(request.key() == Some("sk-of-the-worker") && request.mentions("<>") && !request.mentions("temporal-key"));

    let history = temporal.ask(&world, &["workflow", "show", "-w", &id, "-o", "json"]).run().ok().stdout;
    let decoded = history.split('"').filter_map(|word| BASE64_STANDARD.decode(word).ok());
    let payloads = history.clone() + &String::from_utf8_lossy(&decoded.collect::<Vec<_>>().concat());
    let objects =
        world.sh(&format!("git -C {} cat-file --batch-all-objects --batch | tr -cd ' -~'", temporal.remote.display()));
    assert!(payloads.contains("touch a.txt") && objects.contains("touch a.txt"));
    for secret in ["sk-of-", "test-key", "temporal-key", "PRIVATE KEY"] {
        assert!(!payloads.contains(secret) && !objects.contains(secret), "{secret}");
    }
}
