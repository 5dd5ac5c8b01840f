//! `qed inference serve`: one host's slots, given to workers that have homes of their own.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use qed_testkit::{Gate, Process, Reply, Signal, Value, Wire, World, eventually, json};

use crate::inference::{WAITING, listed, local, start};
use crate::world;

const TOKEN: &str = "a-token-for-these-tests";
const MODELS: &str = "~/.pi/agent/models.json";

pub struct Served {
    /// Without `/v1`.
    origin: String,
    pub process: Process,
}

impl Served {
    pub fn by(host: &World, flags: &[&str]) -> Self {
        let args = [&["inference", "serve", "--listen", "127.0.0.1:0", "--json"], flags].concat();
        let process = host.qed(&args).env("QED_INFERENCE_TOKEN", TOKEN).start();
        let said: Value = serde_json::from_str(&process.wait_for_stdout("\n").stdout()).unwrap();
        Self { origin: said["url"].as_str().unwrap().trim_end_matches("/v1").to_owned(), process }
    }

    /// Another machine, which knows nothing of the model's server.
    pub fn worker(&self, wire: Wire) -> World {
        let worker = world();
        let url = worker.server.base_url(wire).replace(&worker.server.origin(), &self.origin);
        let entry = json!({"api": wire.api(), "baseUrl": url, "apiKey": TOKEN, "local": true});
        worker.merge_json(MODELS, json!({"providers": {"test": entry}}));
        worker
    }

    /// As a program other than qed would.
    fn send(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.origin.trim_start_matches("http://")).unwrap();
        let length = if headers.contains("content-length") {
            String::new()
        } else {
            format!("content-length: {}\r\n", body.len())
        };
        write!(stream, "{line} HTTP/1.1\r\nhost: box\r\nconnection: close\r\n{length}{headers}\r\n{body}").unwrap();
        stream
    }

    fn ask(&self, line: &str, headers: &str) -> String {
        io::read_to_string(self.send(line, headers, "")).unwrap()
    }
}

fn bearer() -> String {
    format!("authorization: Bearer {TOKEN}\r\n")
}

fn wait_for_line(host: &World, length: usize) {
    eventually("the line has that length", || listed(host, "queue").as_array().unwrap().len() == length);
}

#[test]
fn a_reply_streams_through_in_each_format_and_each_side_keeps_its_key() {
    for wire in Wire::COMMON {
        let (host, gate) = (local().0.speaking(wire), Gate::new());
        host.server.script([Reply::deltas(["Half", " and half."]).hold_after(1, &gate)]);
        let served = Served::by(&host, &[]);
        let worker = served.worker(wire);
        let run = worker.start(&["--mode", "json", "hi"]);
        run.wait_for_stdout(r#""delta":"Half""#);
        gate.open();
        run.wait().ok().stdout_has("Half and half.");
        let request = host.server.last_request();
        assert_eq!((request.key(), request.header("qed-priority")), (host.endpoint(wire)["apiKey"].as_str(), None));

        served.process.wait_for_stderr("interactive").signal(Signal::TERM);
        served.process.wait().ok().stdout_lacks(TOKEN).stderr_lacks(TOKEN);
    }
}

#[test]
fn workers_and_the_host_stand_in_one_line_by_priority() {
    let (host, gate) = local();
    let served = Served::by(&host, &[]);
    let worker = served.worker(Wire::Chat);
    worker.write("../mission.json", json!({"goal": "mission-goal", "checks": ["true"]}).to_string());
    let id = worker.run(&["mission", "create", "../mission.json"]).ok().stdout;

    let holder = start(&host, &["hold-on"], "running");
    let mission = worker.start(&["mission", "run", id.trim()]);
    wait_for_line(&host, 2);
    // It must not wait at home, behind the mission.
    let prompt = worker.start(&["-p", "worker-prompt"]);
    prompt.wait_for_stderr(WAITING);
    wait_for_line(&host, 3);
    let own = start(&host, &["host-prompt"], "waiting");
    let status = &listed(&worker, "status")[0];
    assert_eq!(
        ["slots", "source", "running", "waiting"].map(|key| status[key].clone()),
        [json!(1), json!("proxy"), json!(1), json!(3)]
    );

    gate.open();
    [holder, prompt, own, mission].into_iter().for_each(|run| drop(run.wait().ok()));
    let order = ["hold-on", "worker-prompt", "host-prompt", "mission-goal"];
    assert!(order.iter().zip(host.server.wait_for_requests(4)).all(|(words, request)| request.mentions(words)));
}

#[test]
fn a_wait_is_no_silence_and_a_refusal_after_it_keeps_its_meaning() {
    let (host, gate) = local();
    let served = Served::by(&host, &[]);
    let worker = served.worker(Wire::Chat);
    host.server.script([Reply::deltas(["Do", "ne."]).hold_after(1, &gate), Reply::error(404, "no such model")]);
    let holder = start(&host, &["hi"], "running");
    let impatient = ["--set", "httpIdleTimeoutMs=3000", "--set", "retry.enabled=false", "-p", "hi"];
    let run = worker.start(&impatient);
    run.wait_until("it has outwaited its timeout", || listed(&host, "queue")[1]["seconds"].as_u64() > Some(5));
    gate.open();
    holder.wait().ok();
    run.wait().exits(1).stderr_has("HTTP 404 Not Found: no such model");
}

#[test]
fn a_client_that_leaves_gives_up_its_place_its_slot_and_its_request() {
    let (host, upstream) = (world(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let entry = json!({"local": true, "baseUrl": format!("http://{}/v1", upstream.local_addr().unwrap())});
    // A provider of this name is not asked for its slots, so each connection below is a request for a reply.
    host.merge_json(MODELS, json!({"providers": {"lmstudio": entry}}))
        .settings(json!({"inference": {"slots": {"lmstudio": 1}}}));
    host.merge_json(MODELS, json!({"providers": {"lmstudio": {"models": [{"id": "m"}]}}}));
    let served = Served::by(&host, &[]);
    let waiting = || {
        std::fs::read_dir(host.path(format!("~/.qed/slots/localhost:{}/queue", upstream.local_addr().unwrap().port())))
            .map_or(0, Iterator::count)
    };
    let next_request = || loop {
        let (mut stream, mut method) = (upstream.accept().unwrap().0, [0; 4]);
        if stream.read_exact(&mut method).is_ok() && method == *b"POST" {
            break stream;
        }
    };

    for has_begun in [false, true] {
        let mut client = served.send("POST /v1/chat/completions", &bearer(), "{}");
        let mut request = next_request();
        if has_begun {
            request.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nsome").unwrap();
            client.read_exact(&mut [0]).unwrap();
        }
        for priority in ["", "qed-priority: background\r\n"] {
            let waiter = served.send("POST /v1/chat/completions", &(bearer() + priority), "{}");
            eventually("it waits", || waiting() == 1);
            drop(waiter);
            eventually("it has left the line", || waiting() == 0);
        }
        drop(client);
        request.read_to_end(&mut Vec::new()).unwrap();
        wait_for_line(&host, 0);
    }
}

#[test]
fn only_the_token_opens_it_and_only_for_replies() {
    let (host, _) = local();
    let served = Served::by(&host, &[]);
    let worker = served.worker(Wire::Chat);
    worker
        .run(&["--model", "test/m", "--api-key", "not-the-token-at-all", "-p", "hi"])
        .exits(1)
        .stderr_has("not the token of this");
    for (line, headers, status) in [
        ("GET /props", String::new(), 401),
        ("GET /v1/models", format!("authorization: Bearer {}\r\n", &TOKEN[..TOKEN.len() - 1]), 401),
        ("GET /v1/models", format!("authorization: Basic {TOKEN}\r\n"), 401),
        ("POST /api/pull", bearer(), 404),
        ("GET /v1/models/../../slots", bearer(), 404),
        ("POST /props", bearer(), 404),
        ("POST /v1/messages", bearer() + "qed-priority: first\r\n", 400),
        ("POST /v1/messages", bearer() + "qed-relayed: 1\r\n", 400),
        ("POST /v1/messages", bearer() + "content-length: 99999999\r\n", 413),
    ] {
        let answer = served.ask(line, &headers);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{line}: {answer}");
    }
    assert!(host.server.requests().is_empty() && host.server.other_requests().is_empty());
    host.server.route("/v1/models", Reply::json(json!({"data": [{"id": "listed"}]})));
    assert!(served.ask("GET /v1/models", &format!("x-api-key: {TOKEN}\r\n")).contains("listed"));
}

#[test]
fn the_servers_troubles_reach_the_worker_and_free_the_slot() {
    let (host, _) = local();
    let served = Served::by(&host, &[]);
    let worker = served.worker(Wire::Chat);
    host.server.script([Reply::overload(), Reply::deltas(["Cut", " short"]).cut_after(1), Reply::text("Whole.")]);
    worker.run(&["-p", "hi"]).ok().prints("Whole.\n");
    host.server.script([Reply::bad_key()]);
    worker.run(&["-p", "hi"]).exits(1).stderr_has("refused the key that the proxy has");
    wait_for_line(&host, 0);
}

#[test]
fn it_speaks_tls() {
    let (host, _) = local();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    host.write("cert.pem", made.cert.pem()).write("key.pem", made.signing_key.serialize_pem());
    let served = Served::by(&host, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let worker = served.worker(Wire::Chat);
    worker.run(&["-p", "hi"]).exits(1).stderr_has("to trust its issuer");
    worker.qed(&["-p", "hi"]).env("NODE_EXTRA_CA_CERTS", host.path("cert.pem")).run().ok().prints("Done.\n");
}

#[test]
fn it_makes_a_private_token_once_and_refuses_to_start_unsafely() {
    let (host, _) = local();
    let serve = ["inference", "serve", "--listen", "127.0.0.1:0"];
    let tokens = [(); 2].map(|()| {
        let said = host.start(&serve).wait_for_stdout("inference-token").stdout();
        let token = host.read("~/.qed/inference-token");
        assert!(token.len() > 32 && !said.contains(token.trim()));
        token
    });
    assert_eq!(tokens[0], tokens[1]);
    assert_eq!(host.path("~/.qed/inference-token").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    host.write("short", "secret\r\n");
    let refused =
        |flags: &[&str], why| drop(host.run(&[&serve, flags].concat()).exits(2).stderr_has(why).stderr_lacks("secret"));
    refused(&["--token-file", "short"], "16 or more");
    refused(&["--token-file", "absent"], "absent: No such file");
    refused(&["--tls-cert", "short", "--tls-key", "short"], "cannot serve TLS");
    refused(&["ollama"], "none of the local providers: test");
    // With no model, it would not get as far as listening even if the guard failed.
    world().run(&["inference", "serve", "--listen", "0.0.0.0:0"]).exits(2).stderr_has("in the clear");
    world().run(&serve).exits(1).stderr_has("there is no local model");
}
