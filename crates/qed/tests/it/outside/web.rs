//! Debian's manuals as pages and PDFs, and pages that need Chromium.

use std::net::{TcpListener, UdpSocket};

use qed_testkit::{Reply, World, json};

use super::installed;
use crate::web::{has, html, results, serve, typed, world};

fn manual(world: &World, path: &str) -> String {
    let bytes = std::fs::read(installed(&format!("manuals/usr/share/doc/{path}"))).unwrap();
    let reply = if path.ends_with(".html") { typed("text/html", bytes) } else { Reply::raw(bytes) };
    serve(world, &format!("/{path}"), reply)
}

#[test]
#[ignore = "needs Debian's manuals"]
fn real_pages_and_pdfs_are_readable() {
    let world = world();
    let calls = [
        json!({"url": manual(&world, "debian-policy/policy.html/ch-controlfields.html")}),
        json!({"url": manual(&world, "git/html/git-commit.html") + "#_options"}),
        json!({"url": manual(&world, "bash/bashref.html"), "passageQuery": "coproc NAME_PID"}),
        json!({"url": manual(&world, "bash/bash.pdf"), "passageQuery": "coproc NAME_PID"}),
    ];
    let said = results(&world, "web_fetch", calls);
    has(&said[0], &["\n\n# 5. Control files and their fields\n", "```\nPackage: libc6\n```"]);
    assert!(!said[0].contains('¶') && !said[0].contains("Quick search"), "{}", said[0]);
    has(&said[1], &["\n\n## OPTIONS\n", "--all"]);
    has(&said[2], &["Coprocesses", "[lines "]);
    has(&said[3], &["coprocess", "[page "]);
}

#[test]
#[ignore = "needs Chromium"]
fn an_app_is_rendered_with_its_scripts_and_data() {
    let world = world();
    let app = "alert('Hello'); const main = document.querySelector('main');
        const answer = await fetch('/moved', {method: 'POST', body: 'Sent'});
        main.innerHTML = `<h1>${await answer.text()}</h1><p></p>`;
        setTimeout(() => main.lastChild.attachShadow({mode: 'open'}).innerHTML = 'In a shadow \\ud800', 700)";
    serve(&world, "/app.js", typed("text/javascript", app));
    serve(&world, "/moved", Reply::raw("").status(307).header("location", "/echo").header("set-cookie", "a=b"));
    world.server.route_with("/echo", |request| typed("text/plain", request.bytes.clone()));
    let url = serve(&world, "/", html("<main>Loading</main><img src=/image><script type=module src=app.js></script>"));
    let said = results(&world, "web_fetch", [json!({"url": url}), json!({"url": url, "render": "never"})]);
    has(&said[0], &["# Sent\n\nIn a shadow"]);
    has(&said[1], &["Loading"]);
    let asked: Vec<_> = world.server.other_requests().iter().map(|request| request.path.clone()).collect();
    assert_eq!(asked, ["/", "/app.js", "/moved", "/echo", "/"]);
    assert_eq!(world.server.requests_to("/echo")[0].header("cookie"), None);
    assert_eq!(world.files(&world.tmp), [""; 0].map(std::path::PathBuf::from));
}

#[test]
#[ignore = "needs Chromium"]
fn a_rendered_page_reaches_nothing_that_the_guard_refuses() {
    let (world, tcp, udp) =
        (world(), TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (private, datagrams) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    serve(&world, "/away", Reply::raw("").status(302).header("location", &format!("http://{private}")));
    serve(&world, "/worker.js", typed("text/javascript", format!("fetch('http://{private}'); fetch('/from-worker')")));
    serve(&world, "/from-worker", Reply::raw(""));
    let page = format!(
        "<body><link rel=preconnect href=http://{private}><link rel=prefetch href=http://{private}/next>
        <script type=speculationrules>{{\"prefetch\": [{{\"urls\": [\"http://{private}/soon\"]}}]}}</script>
        <iframe src=http://{private}></iframe><script src=http://{private}/a.js></script><script>
        fetch('http://{private}'); fetch('/away'); new Worker('worker.js'); open('http://{private}');
        new WebSocket('ws://{private}'); new EventSource('http://{private}'); navigator.sendBeacon('http://{private}');
        const urls = ['stun:{datagrams}', 'turn:{private}?transport=tcp'];
        const peer = new RTCPeerConnection({{iceServers: [{{urls, username: 'a', credential: 'b'}}]}});
        peer.createDataChannel('a'); peer.setLocalDescription();
        new WebTransport('https://{datagrams}');
        document.body.append('All' + ' tried')</script>"
    );
    let leaving = serve(&world, "/leaving", html(&format!("<script>location = 'http://{private}'</script>")));
    let calls = [serve(&world, "/", html(&page)), leaving].map(|url| json!({"url": url, "render": "always"}));
    let said = results(&world, "web_fetch", calls);
    has(&said[0], &["All tried", "of its requests were refused"]);
    has(&said[1], &["a page that cannot be loaded"]);
    assert_eq!(world.server.requests_to("/from-worker").len(), 1);
    tcp.set_nonblocking(true).and_then(|()| udp.set_nonblocking(true)).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0; 64]).is_err());
}

#[test]
#[ignore = "needs Chromium"]
fn a_script_that_never_ends_costs_only_the_rendering() {
    let world = world();
    world.settings(json!({"web": {"timeout": 5}}));
    let url = serve(&world, "/", html("Still here<script>for (;;);</script>"));
    has(&results(&world, "web_fetch", [json!({"url": url})])[0], &["Still here", "were not run"]);
}
