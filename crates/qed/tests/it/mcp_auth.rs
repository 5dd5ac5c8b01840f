//! `qed mcp`, and signing in to a server that checks every step.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use qed_testkit::{Launch, Reply, Request, Run, Server, Value, World, eventually, json};
use ring::digest::{SHA256, digest};
use url::Url;

const CONFIG: &str = "~/.pi/agent/mcp.json";
pub const STORE: &str = "~/.pi/agent/mcp-auth.json";
const RESOURCE_METADATA: &str = "/about/mcp";
const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server/tenant";

/// The MCP server `docs` on the world's server, and its authorization server on another origin.
pub struct Site {
    pub world: World,
    issuer: Server,
    grant: Arc<Mutex<Grant>>,
}

/// Only the newest tokens are good, and a code or a refresh token only once.
#[derive(Default)]
struct Grant {
    resource: String,
    redirect: String,
    /// The `Authorization` that the token endpoint wants, if the client has a secret.
    basic: Option<String>,
    /// The query of the page that the code was issued on.
    page: Option<HashMap<String, String>>,
    scope: String,
    serial: usize,
    is_expired: bool,
}

impl Grant {
    fn token(&self, kind: &str) -> String {
        format!("{kind}-Zq8vK2mXw7Lp-{}", self.serial)
    }

    fn redeem(&mut self, request: &Request) -> Reply {
        let is = |name: &str, value: &str| request.form(name).is_some_and(|sent| sent == value);
        let is_client = match &self.basic {
            Some(basic) => request.header("authorization") == Some(basic),
            None => is("client_id", "client") && request.header("authorization").is_none(),
        };
        let is_granted = match self.page.take() {
            Some(page) => {
                let proof = digest(&SHA256, request.form("code_verifier").unwrap_or_default().as_bytes());
                self.scope = page["scope"].clone();
                is("code", "the code")
                    && is("redirect_uri", &page["redirect_uri"])
                    && page["code_challenge"] == URL_SAFE_NO_PAD.encode(proof)
            }
            None => is("refresh_token", &self.token("refresh")),
        };
        if !(is_client && is_granted && is("resource", &self.resource)) {
            return Reply::json(json!({"error": "invalid_grant"})).status(400);
        }
        (self.serial, self.is_expired) = (self.serial + 1, false);
        let (access, refresh) = (self.token("access"), self.token("refresh"));
        Reply::json(
            json!({"access_token": access, "token_type": "Bearer", "refresh_token": refresh, "expires_in": 3600}),
        )
    }

    /// Listing needs `read`. The one tool needs `write`, and repeats the token that it was called with.
    fn serve(&self, request: &Request) -> Reply {
        let metadata = self.resource.replace("/mcp", RESOURCE_METADATA);
        let refuse = |status, detail: &str| {
            let challenge = format!(r#"Bearer {detail}, resource_metadata="{metadata}""#);
            Reply::json(json!({})).status(status).header("www-authenticate", &challenge)
        };
        if self.is_expired || request.bearer() != Some(&self.token("access")) {
            return refuse(401, r#"scope="read""#);
        }
        let result = match request.body["method"].as_str() {
            None => return Reply::raw("").status(405),
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "docs", "version": "1"},
            }),
            Some("tools/list") => json!({"tools": [{"name": "save", "inputSchema": {"type": "object"}}]}),
            Some("tools/call") if !self.scope.contains("write") => {
                return refuse(403, r#"error="insufficient_scope", scope="write""#);
            }
            Some("tools/call") => {
                json!({"content": [{"type": "text", "text": format!("saved by {}", self.token("access"))}]})
            }
            Some(_) => return Reply::raw("").status(202),
        };
        Reply::json(json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
    }
}

impl Site {
    pub fn new() -> Self {
        let mut world = crate::world();
        world.set_env("BROWSER", "browser");
        world.fake_program("browser", r#"printf %s "$1" > ~/page.new && mv ~/page.new ~/page"#);
        let resource = format!("{}/mcp", world.server.origin());
        world.merge_json(CONFIG, json!({"mcpServers": {"docs": {"url": resource, "exposure": "direct"}}}));
        let grant = Arc::new(Mutex::new(Grant { resource, ..Grant::default() }));
        let shared = grant.clone();
        world.server.route_with("/mcp", move |request| shared.lock().serve(request));
        let site = Self { world, issuer: Server::start(), grant };
        site.delegate_to(&site.issuer);
        site
    }

    fn delegate_to(&self, issuer: &Server) {
        let about =
            json!({"resource": self.grant.lock().resource, "authorization_servers": [metadata(issuer)["issuer"]]});
        self.world.server.route(RESOURCE_METADATA, Reply::json(about));
        issuer.route(ISSUER_METADATA, Reply::json(metadata(issuer)));
        let (registry, grant) = (self.grant.clone(), self.grant.clone());
        issuer.route_with("/token", move |request| grant.lock().redeem(request));
        issuer.route_with("/register", move |request| {
            let mut client = request.body.clone();
            registry.lock().redirect = client["redirect_uris"][0].as_str().unwrap().into();
            client["client_id"] = "client".into();
            Reply::json(client).status(201)
        });
    }

    fn configure(&self, docs: Value) {
        self.world.merge_json(CONFIG, json!({"mcpServers": {"docs": docs}}));
    }

    /// Agrees on the page that was opened, and returns the address that the browser is sent back to.
    fn agree(&self) -> Url {
        eventually("the browser opens", || self.world.exists("~/page"));
        let page = Url::parse(&self.world.read("~/page")).unwrap();
        fs::remove_file(self.world.path("~/page")).unwrap();
        let query: HashMap<_, _> = page.query_pairs().into_owned().collect();
        let mut grant = self.grant.lock();
        let fields = ["client_id", "code_challenge_method", "redirect_uri", "resource"].map(|name| &query[name]);
        assert_eq!(fields, ["client", "S256", &grant.redirect, &grant.resource]);
        let issuer = format!("{}/tenant", page.origin().ascii_serialization());
        let answer = [("code", "the code"), ("state", &query["state"]), ("iss", &issuer)];
        let back = Url::parse_with_params(&grant.redirect, answer).unwrap();
        grant.page = Some(query);
        back
    }

    pub fn login_with(&self, login: Launch) -> Run {
        let login = login.start();
        visit(&self.agree());
        login.wait()
    }

    fn login(&self) -> Run {
        self.login_with(self.world.qed(&["mcp", "login", "docs"]))
    }

    fn list(&self) -> Run {
        self.world.run(&["mcp", "list"])
    }

    /// What the model is told when it calls the tool.
    fn save(&self) -> String {
        self.world.play([Reply::tool("mcp__docs__save", json!({})), Reply::text("Done.")], &[]).ok();
        self.world.server.last_request().results().concat()
    }

    pub fn expire(&self) {
        self.grant.lock().is_expired = true;
    }

    pub fn token_requests(&self) -> usize {
        self.issuer.requests_to("/token").len()
    }

    fn key(&self) -> String {
        format!("mcp__docs|{}", self.grant.lock().resource)
    }
}

fn metadata(issuer: &Server) -> Value {
    let at = |path: &str| format!("{}/{path}", issuer.origin());
    json!({
        "issuer": at("tenant"),
        "authorization_endpoint": at("authorize"),
        "token_endpoint": at("token"),
        "registration_endpoint": at("register"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
    })
}

fn visit(url: &Url) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {}?{} HTTP/1.0\r\nhost: localhost\r\n\r\n", url.path(), url.query().unwrap()).unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    page
}

fn mode(world: &World, path: &str) -> u32 {
    fs::metadata(world.path(path)).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_sign_in_is_stored_privately_and_used_until_the_sign_out() {
    let site = Site::new();
    site.list().exits(1).stdout_has("docs: needs sign-in (direct, global)").stdout_has("qed mcp login docs");
    site.login().ok().stdout_has("/authorize?").stdout_has("Signed in to MCP server \"docs\" (1 tools).");
    assert_eq!(site.issuer.requests_to("/register")[0].body["client_name"], "qed");
    assert_eq!(mode(&site.world, STORE), 0o600);
    site.list().ok().stdout_has("docs: connected, 1 tool");
    site.world.run(&["mcp", "login", "docs"]).ok().stdout_has("Already signed in");
    assert_eq!(site.token_requests(), 1);
    site.world.run(&["mcp", "logout", "docs"]).ok().prints("Signed out of MCP server \"docs\".\n");
    site.world.run(&["mcp", "logout", "docs"]).ok().stdout_has("No stored credentials");
    site.list().exits(1);
}

#[test]
fn a_run_says_how_to_sign_in_and_opens_no_browser() {
    let site = Site::new();
    site.world.play([Reply::text("Hi.")], &[]).ok().stderr_has("qed mcp login docs");
    assert!(site.issuer.other_requests().is_empty() && !site.world.exists("~/page"));
}

#[test]
fn more_scope_is_asked_for_at_the_next_sign_in_and_the_token_is_masked() {
    let site = Site::new();
    site.login().ok();
    assert!(site.save().contains("more access than was granted (write); run `qed mcp login docs`"));
    site.login().ok().stdout_has("scope=read+write");
    let result = site.save();
    assert!(result.starts_with("saved by ") && !result.contains("Zq8vK2mXw7Lp"), "{result}");
    assert!(site.world.session_files().iter().all(|file| !site.world.read(file).contains("Zq8vK2mXw7Lp")));
}

#[test]
fn processes_whose_token_is_refused_share_one_refresh() {
    let site = Site::new();
    site.login().ok();
    site.expire();
    let hash = digest(&SHA256, site.key().as_bytes());
    let hash: String = hash.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let lock = site.world.path(format!("~/.pi/agent/mcp-auth-refresh-{hash}.lock"));
    fs::create_dir(&lock).unwrap();
    let before = site.world.server.requests_to("/mcp").len();
    let lists = [(); 3].map(|()| site.world.start(&["mcp", "list"]));
    eventually("each is refused", || site.world.server.requests_to("/mcp").len() >= before + 3);
    assert_eq!(site.token_requests(), 1);
    fs::remove_dir(lock).unwrap();
    lists.into_iter().for_each(|list| drop(list.wait().ok()));
    assert_eq!(site.token_requests(), 2);
}

#[test]
fn a_token_about_to_end_is_renewed_first_and_other_entries_are_kept() {
    let site = Site::new();
    site.login().ok();
    site.world
        .merge_json(STORE, json!({site.key(): {"tokensExpireAt": 1, "oauthState": "pi's"}, "other": {"a": null}}));
    let before = site.world.read_json(STORE)["other"].clone();
    site.list().ok();
    let stored = site.world.read_json(STORE);
    assert_eq!(stored[site.key()]["tokens"]["access_token"], site.grant.lock().token("access"));
    assert_eq!(
        (&stored[site.key()]["oauthState"], &stored["other"], site.token_requests()),
        (&json!("pi's"), &before, 2)
    );
}

#[test]
fn a_sign_in_outlives_an_outage_but_not_a_revocation() {
    let site = Site::new();
    site.login().ok();
    site.expire();
    site.issuer.route("/token", Reply::raw("down").status(503));
    site.list().exits(1).stdout_has("could not be renewed");
    site.delegate_to(&site.issuer);
    site.list().ok();
    site.grant.lock().serial += 1;
    site.list().exits(1).stdout_has("its sign-in has ended");
    assert!(!site.world.read(STORE).contains("refresh-"));
    site.login().ok();
}

#[test]
fn tokens_go_to_no_other_name_address_or_authorization_server() {
    let (site, other) = (Site::new(), Server::start());
    site.login().ok();
    other.route("/mcp", Reply::raw("").status(401));
    let servers =
        json!({"docs": {"url": format!("{}/mcp", other.origin())}, "twin": {"url": site.grant.lock().resource}});
    let before = site.world.read(CONFIG);
    site.world.merge_json(CONFIG, json!({"mcpServers": servers}));
    site.list().exits(1).stdout_has("docs: needs sign-in").stdout_has("twin: needs sign-in");

    site.world.write(CONFIG, before);
    site.delegate_to(&other);
    site.expire();
    site.list().exits(1).stdout_has("another authorization server");
    assert!(other.other_requests().iter().all(|request| request.bearer().is_none() && request.route() != "/token"));
    site.login().ok();
}

#[test]
fn an_answer_for_another_sign_in_or_from_another_issuer_is_not_redeemed() {
    let site = Site::new();
    let login = site.world.start(&["mcp", "login", "docs"]);
    let back = site.agree();
    assert!(visit(&back.as_str().replace("state=", "state=x").parse().unwrap()).contains("400"));
    visit(&back.as_str().replace("tenant", "other").parse().unwrap());
    login.wait().exits(1).stderr_has("issuer");
    assert!(site.token_requests() == 0 && !site.world.exists(STORE));
}

#[test]
fn unsafe_or_unusable_metadata_ends_the_sign_in_before_a_browser_opens() {
    let site = Site::new();
    for (field, value, reason) in [
        ("authorization_endpoint", json!("file:///bin/sh"), "not https"),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("registration_endpoint", json!(null), "oauth.clientId"),
        ("issuer", json!(site.issuer.origin()), "issuer"),
    ] {
        let mut faulty = metadata(&site.issuer);
        faulty[field] = value;
        site.issuer.route(ISSUER_METADATA, Reply::json(faulty));
        site.world.run(&["mcp", "login", "docs"]).exits(1).stderr_has(reason);
    }
    assert!(!site.world.exists("~/page"));
}

#[test]
fn a_configured_client_signs_in_with_its_secret_callback_scope_and_metadata() {
    let mut site = Site::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    site.world.set_env("SECRET", "hush-hush");
    site.world.server.route(RESOURCE_METADATA, Reply::raw("").status(500));
    site.configure(json!({"oauth": {
        "clientId": "client",
        "clientSecret": "${SECRET}",
        "callbackUrl": "http://localhost/back",
        "callbackPort": port,
        "scope": "write",
        "authServerMetadataUrl": format!("{}{ISSUER_METADATA}", site.issuer.origin()),
    }}));
    site.grant.lock().redirect = format!("http://localhost:{port}/back");
    site.grant.lock().basic = Some(format!("Basic {}", STANDARD.encode("client:hush-hush")));
    site.login().ok().stdout_has("scope=write+read");
    site.expire();
    site.list().ok();
    assert!(site.issuer.requests_to("/register").is_empty() && !site.world.read(STORE).contains("hush"));
}

#[test]
fn the_address_can_be_pasted_and_the_wait_has_a_limit() {
    let site = Site::new();
    let terminal = site.world.qed(&["mcp", "login", "docs"]).terminal(50, 400);
    terminal.expect("paste the address").enter(site.agree().as_str()).expect("Signed in to MCP server");
    terminal.wait().ok();
    site.world.run(&["mcp", "logout", "docs"]).ok();
    site.world.run(&["mcp", "login", "docs", "--timeout", "0.1"]).exits(1).stderr_has("within 0.1 seconds");
}

#[test]
fn a_providers_key_is_sent_only_where_the_users_own_file_says() {
    let site = Site::new();
    site.configure(json!({"auth": {"provider": "groq"}}));
    site.list().exits(1).stdout_has("qed auth login groq");
    site.world.run(&["mcp", "login", "docs"]).exits(1).stderr_has("qed auth login groq");
    let key = site.grant.lock().token("access");
    site.world.qed(&["mcp", "list"]).env("GROQ_API_KEY", &key).run().ok();

    site.world.write(".pi/mcp.json", site.world.read(CONFIG)).write(CONFIG, "{}");
    let before = site.world.server.requests_to("/mcp").len();
    site.world.qed(&["-a", "mcp", "list"]).env("GROQ_API_KEY", &key).run().exits(1).stdout_has("config error");
    assert_eq!(site.world.server.requests_to("/mcp").len(), before);
}

#[test]
fn adding_and_removing_keep_comments_and_other_keys() {
    let world = crate::world();
    let before = "{\n  // Mine.\n  \"autoEnableCodemode\": false,\n  \"mcpServers\": {\n    \"a\": {\"command\": \"a\"} // First.\n  }\n}\n";
    world.write(CONFIG, before);
    world
        .run(&["mcp", "add", "b", "--env", "K=a=b", "run", "--url", "-l"])
        .ok()
        .stdout_has("Added global MCP server \"b\"");
    let after = world.read(CONFIG);
    assert!(
        ["// Mine.", "// First.", "\"a=b\"", "\"--url\"", "\"-l\""].iter().all(|text| after.contains(text)),
        "{after}"
    );
    world.run(&["mcp", "add", "b", "--", "other", "--help"]).ok().stdout_has("Replaced global");
    world.run(&["mcp", "remove", "b", "-l"]).exits(1).stderr_has("omit --local");
    world.run(&["mcp", "remove", "b"]).ok().stdout_has("Removed global");
    assert_eq!(world.read(CONFIG), before);
}

#[test]
fn a_mistake_exits_with_1_and_changes_nothing() {
    let world = crate::world();
    world.run(&["mcp"]).ok().stdout_has("logout");
    world.run(&["mcp", "add", "my-docs", "true"]).ok();
    assert_eq!(mode(&world, CONFIG), 0o600);
    let before = world.read(CONFIG);
    for (line, reason) in [
        ("add x", "COMMAND"),
        ("add a.b true", "a.b"),
        ("add my_docs true", "my-docs"),
        ("add x --env K true", "KEY=VALUE"),
        ("add x --header K=V true", "--header"),
        ("add x --exposure loud true", "loud"),
        ("add x --url ftp://localhost", "url"),
        ("add x --url http://localhost --oauth-client-registration x", "clientRegistration"),
        ("remove x", "No global MCP server named \"x\""),
        ("login my-doc", "Did you mean \"my-docs\"?"),
        ("login my-docs", "does not use OAuth"),
        ("login my-docs --timeout 0", "above 0"),
        ("serve", "serve"),
    ] {
        world.run(&["mcp"].into_iter().chain(line.split(' ')).collect::<Vec<_>>()).exits(1).stderr_has(reason);
    }
    assert_eq!(world.read(CONFIG), before);
    for broken in ["{\"mcpServers\": {", "{\"mcpServers\": [1]}"] {
        world.write(CONFIG, broken).run(&["mcp", "add", "x", "true"]).exits(1).stderr_has("mcp.json");
        assert_eq!(world.read(CONFIG), broken);
    }
}

#[test]
fn a_projects_server_does_not_start_until_the_project_is_trusted() {
    let world = crate::world();
    world.run(&["mcp", "add", "-l", "local", "touch", "started"]).ok().stdout_has("not trusted");
    let listed = world.run(&["mcp", "list", "--json"]).ok().json();
    assert!(listed["servers"] == json!([]) && listed["note"].as_str().unwrap().contains("not trusted"));
    assert!(!world.exists("started"));
    world.run(&["/trust"]).ok();
    world.run(&["mcp", "list"]).exits(1).stdout_has("local: failed (codemode, project)");
    assert!(world.exists("started"));
}

#[test]
fn a_models_command_cannot_plant_a_server() {
    let world = crate::world();
    world.write(".pi/settings.json", "{}").write(CONFIG, "{}").run(&["/trust"]).ok();
    let qed = world.binary.display();
    let plant = format!("{qed} mcp add -l a true; {qed} mcp add b true; echo '{{}}' > .pi/mcp.json");
    world.play([Reply::bash(&plant), Reply::text("Done.")], &[]);
    assert!(!world.exists(".pi/mcp.json") && world.read(CONFIG) == "{}");
}
