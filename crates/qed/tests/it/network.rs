//! Connections, proxies, certificates and redirects. Every server here is the test's own, on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use qed_testkit::{Reply, Server, World, json};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tokio::net::TcpSocket;

use crate::streams::worlds;

fn provider(world: &World, fields: qed_testkit::Value) {
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"test": fields}}));
}

/// An address that refuses connections for as long as the socket lives.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

fn answering(text: &'static str) -> Server {
    let server = Server::start();
    server.script_with(move |_| Reply::text(text));
    server
}

/// Serves Chat Completions over TLS, directly or at the end of a `CONNECT`. Gives its address and its CA's certificate.
fn tls_server(protocols: &[&str]) -> (String, String) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
    let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    #[expect(deprecated, reason = "ring, the only provider built, has no post-quantum key exchange")]
    let builder = ServerConfig::builder();
    let mut config = builder.with_no_client_auth().with_single_cert(vec![leaf.into()], key).unwrap();
    config.alpn_protocols.extend(protocols.iter().map(|name| name.as_bytes().to_vec()));
    let config = Arc::new(config);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    // A client that does not trust the certificate hangs up, which is no fault of the server.
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(serve_tls(stream, &config))));
    (address, authority.pem())
}

fn serve_tls(mut stream: TcpStream, config: &Arc<ServerConfig>) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first)?;
    if &first == b"C" {
        skip_request(&mut stream)?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(config)).map_err(io::Error::other)?, stream);
    skip_request(&mut stream)?;
    let body = format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [{"delta": {"content": "Secure."}}]}));
    write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn skip_request(stream: impl Read) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])
}

#[test]
fn turns_share_one_connection_and_name_the_client() {
    for (_, world) in worlds() {
        let read = || Reply::tool("read", json!({"path": "README.md"}));
        world.play([read(), Reply::bash("true"), read(), Reply::text("Done.")], &[]).ok();
        for request in world.server.requests() {
            assert_eq!((request.connection, request.key()), (0, Some("test-key")));
            assert_eq!(request.header("user-agent"), Some(concat!("qed/", env!("CARGO_PKG_VERSION"))));
        }
    }
}

#[test]
fn an_unreachable_host_is_retried_then_named_with_the_cause() {
    let (world, (_socket, address)) = (crate::world(), closed_port());
    provider(&world, json!({"baseUrl": format!("http://{address}/v1")}));
    let run = world
        .run(&["--mode", "json", "go"])
        .exits(1)
        .stderr_has(&format!("cannot reach {address}: Connection refused"));
    assert_eq!(run.events_of("auto_retry_start").len(), 3);
}

#[test]
fn a_proxy_is_taken_from_a_variable_in_either_case_or_from_the_setting() {
    let (world, proxy) = (crate::world(), answering("Proxied."));
    for name in ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"] {
        world.qed(&["-p", "go"]).env(name, format!("me:pw@127.0.0.1:{}", proxy.port())).run().ok().prints("Proxied.\n");
        assert_eq!(proxy.last_request().path, format!("{}/chat/completions", world.server.url()));
        assert_eq!(proxy.last_request().header("proxy-authorization"), Some("Basic bWU6cHc="));
    }
    world.settings(json!({"httpProxy": proxy.origin()})).run(&["-p", "go"]).ok().prints("Proxied.\n");
}

#[test]
fn no_proxy_exempts_names_and_ports_and_a_local_model_needs_no_entry() {
    let (mut world, proxy) = (crate::world(), answering("Proxied."));
    world.set_env("http_proxy", proxy.origin()).server.script_with(|_| Reply::text("Direct."));
    let port = world.server.port();
    provider(&world, json!({"baseUrl": format!("http://localhost:{port}/v1")}));
    for (name, list, answer) in [
        ("NO_PROXY", "example.com, localhost".to_owned(), "Direct.\n"),
        ("no_proxy", format!("localhost:{port}"), "Direct.\n"),
        ("no_proxy", format!("localhost:{}", proxy.port()), "Proxied.\n"),
    ] {
        world.qed(&["-p", "go"]).env(name, list).run().ok().prints(answer);
    }
    provider(&world, json!({"local": true}));
    world.run(&["-p", "go"]).ok().prints("Direct.\n");
}

#[test]
fn a_dead_proxy_is_named_without_its_password() {
    let (world, (_socket, address)) = (crate::world(), closed_port());
    let run = world.qed(&["-p", "go"]).env("HTTP_PROXY", format!("http://me:hunter2@{address}")).run().exits(1);
    run.stderr_has(&format!("through the proxy {address}")).stderr_lacks("hunter2");
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let (mut world, (address, authority)) = (crate::world(), tls_server(&[]));
    world.set_env("NO_PROXY", &address);
    provider(&world, json!({"baseUrl": format!("https://{address}/v1")}));
    world.write("~/certs/ca.pem", authority).write("~/other.pem", tls_server(&[]).1);
    let trusting = |name, path| world.qed(&["--mode", "json", "go"]).env(name, world.path(path)).run();

    let refused = trusting("SSL_CERT_FILE", "~/other.pem").exits(1).stdout_lacks("auto_retry_start");
    refused.stderr_has(&format!("cannot reach {address}: invalid peer certificate"));
    trusting("SSL_CERT_FILE", "~/certs/ca.pem").ok().stdout_has("Secure.");
    trusting("NODE_EXTRA_CA_CERTS", "~/certs/ca.pem").ok().stdout_has("Secure.");
    trusting("NODE_EXTRA_CA_CERTS", "~/missing.pem").exits(1).stderr_has("missing.pem");
    if cfg!(target_os = "linux") {
        // The system's store, in another place.
        trusting("SSL_CERT_DIR", "~/certs").ok().stdout_has("Secure.");
    }
}

#[test]
fn https_is_tunnelled_through_a_proxy() {
    let (world, (proxy, authority), (_socket, address)) = (crate::world(), tls_server(&[]), closed_port());
    provider(world.write("~/ca.pem", authority), json!({"baseUrl": format!("https://{address}/v1")}));
    let qed = world.qed(&["-p", "go"]).env("HTTPS_PROXY", proxy).env("SSL_CERT_FILE", world.path("~/ca.pem"));
    qed.run().ok().prints("Secure.\n");
}

/// The server is no WebSocket server, so to hear its answer is to have got through.
#[test]
fn an_upgrade_takes_the_same_proxy_and_roots_and_declines_http2() {
    let (world, (proxy, authority), (_socket, address)) =
        (crate::world(), tls_server(&["h2", "http/1.1"]), closed_port());
    world.write("~/ca.pem", authority).settings(json!({"transport": "websocket"}));
    provider(&world, json!({"api": "openai-codex-responses", "baseUrl": format!("https://{address}")}));
    let qed = world.qed(&["-p", "go"]).env("HTTPS_PROXY", proxy).env("SSL_CERT_FILE", world.path("~/ca.pem"));
    qed.run().exits(1).stderr_has("did not open a WebSocket; set `transport`");
}

#[test]
fn a_gateway_gets_the_key_only_in_its_own_header() {
    for (_, world) in worlds() {
        provider(&world, json!({"compat": {"keyHeader": "cf-aig-authorization"}}));
        world.server.keyless();
        world.play([Reply::text("Hi.")], &[]).ok();
        let request = world.server.last_request();
        assert_eq!((request.header("cf-aig-authorization"), request.key()), (Some("Bearer test-key"), None));
    }
}

#[test]
fn copilot_is_told_who_started_each_request_and_of_images() {
    for (_, world) in worlds() {
        provider(&world, json!({"compat": {"keyHeader": "authorization", "copilotHeaders": true}}));
        world.model(json!({"input": ["text", "image"]})).write_image("dot.png");
        world.play([Reply::tool("read", json!({"path": "dot.png"})), Reply::text("Hi.")], &[]).ok();
        let requests = world.server.requests();
        let told = |at: usize| ["x-initiator", "copilot-vision-request"].map(|name| requests[at].header(name));
        assert_eq!([told(0), told(1)], [[Some("user"), None], [Some("agent"), Some("true")]]);
        assert_eq!(requests[0].bearer(), Some("test-key"));
    }
}

#[test]
fn plain_http_reads_no_certificates() {
    let mut world = crate::world();
    world.set_env("SSL_CERT_FILE", "missing.pem").set_env("NODE_EXTRA_CA_CERTS", "missing.pem");
    world.play([Reply::text("Plain.")], &[]).ok().prints("Plain.\n");
}

#[test]
fn a_web_page_in_place_of_a_reply_gives_a_short_error() {
    let page =
        format!("<!DOCTYPE html>\n<html><head><TITLE>Sign in</TITLE></head>\n{}", "<p>Welcome</p>\n".repeat(9000));
    for (_, world) in worlds() {
        for status in [200, 403] {
            let run = world.play([Reply::raw(page.clone()).header("content-type", "text/html").status(status)], &[]);
            assert!(run.exits(1).stderr_has("a web page titled \"Sign in\"").stderr.len() < 200);
        }
    }
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    for (_, world) in worlds() {
        let elsewhere = Server::start();
        let redirect = |origin: String| {
            world.server.script_with(move |request| match request.path.strip_prefix("/moved") {
                Some(_) => Reply::text("Moved."),
                None => Reply::raw("").status(307).header("location", &format!("{origin}/moved{}", request.path)),
            });
            world.run(&["-p", "go"])
        };
        redirect(world.server.origin()).ok().prints("Moved.\n");
        redirect(elsewhere.origin()).exits(1).stderr_has(&format!("redirect to {}", elsewhere.origin()));
        assert!(elsewhere.requests().is_empty() && elsewhere.other_requests().is_empty());
    }
}
