//! Keys, logins and their renewal, against an authorisation server that checks what a real one would.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use parking_lot::Mutex;
use qed_testkit::{Launch, Reply, Request, Server, Signal, Terminal, Value, Wire, World, eventually, json};
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use url::Url;

const AUTH: &str = "~/.pi/agent/auth.json";
const MODELS: &str = "~/.pi/agent/models.json";
const SETTINGS: &str = "~/.pi/agent/settings.json";
const XAI_TOKEN: &str = "/oauth2/token";
const LATER: i64 = 9_000_000_000_000;

/// Each provider that a test signs in to is served by the world's server, and the browser only notes its address.
fn world() -> World {
    let mut world = crate::world();
    let origin = world.server.origin();
    for provider in
        "OPENAI OPENAI_CODEX OPENROUTER GOOGLE_AI_ULTRA GITHUB_COPILOT KIMI_CODING XAI META RADIUS".split(' ')
    {
        world.set_env(&format!("QED_OAUTH_URL_{provider}"), &origin);
    }
    world.set_env("BROWSER", "no-such-browser:browser --new %s");
    world.fake_program("browser", r#"printf %s "$2" > ~/page.new && mv ~/page.new ~/page"#);
    let clients = ["openai-codex", "github-copilot", "kimi-coding", "xai", "meta", "radius"].map(|id| (id, "mine"));
    world.settings(json!({"oauthClientIds": Value::from_iter(clients), "retry": {"maxRetries": 0}}));
    world
}

fn terminal(world: &World, args: &[&str]) -> Terminal {
    world.qed(args).terminal(100, 200)
}

/// The request that a prompt to one of the provider's models makes.
#[track_caller]
fn ask(world: &World, provider: &str, wire: Wire) -> Arc<Request> {
    prompt(world, provider, wire).run().ok().prints("Hi.\n");
    world.server.last_request()
}

fn prompt(world: &World, provider: &str, wire: Wire) -> Launch {
    world.merge_json(MODELS, json!({"providers": {provider: {"baseUrl": world.server.base_url(wire)}}}));
    world.server.lenient().script_with(|_| Reply::text("Hi."));
    world.qed(&["--provider", provider, "-p", "go"])
}

fn login(access: &str, expires: i64) -> Value {
    json!({"type": "oauth", "access": access, "refresh": "refresh-0", "expires": expires, "issuedTo": "qed", "clientId": "mine"})
}

fn refusal(code: &str) -> Reply {
    Reply::json(json!({"error": code})).status(400)
}

fn field(request: &Request, name: &str) -> String {
    request.body[name].as_str().map(String::from).or_else(|| request.form(name)).unwrap_or_default()
}

fn sha256(text: &str) -> String {
    BASE64.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}

/// Gives tokens for the one code that it issued, and for its newest refresh token, once each.
#[derive(Default)]
struct Issuer {
    client: String,
    /// The query of the page that the code was issued on.
    page: Option<HashMap<String, String>>,
    serial: usize,
}

impl Issuer {
    fn serve(world: &World, path: &str, client: &str) -> Arc<Mutex<Self>> {
        let issuer = Arc::new(Mutex::new(Self { client: client.into(), ..Self::default() }));
        let shared = issuer.clone();
        world.server.route_with(path, move |request| shared.lock().answer(request));
        issuer
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let is = |name: &str, value: &str| field(request, name) == value;
        let is_granted = match field(request, "grant_type").as_str() {
            "refresh_token" => is("refresh_token", &format!("refresh-{}", self.serial)),
            _ => self.page.take().is_some_and(|page| {
                let same = |name: &str| is(name, page.get(name).map_or("", String::as_str));
                let is_proved = page["code_challenge"] == sha256(&field(request, "code_verifier"));
                is("code", "the code") && is_proved && same("redirect_uri") && same("resource")
            }),
        };
        if !is_granted || !is("client_id", &self.client) || !request.header("user-agent").unwrap().starts_with("qed/") {
            return refusal("invalid_grant");
        }
        self.serial += 1;
        let (access, refresh) = (format!("access-{}", self.serial), format!("refresh-{}", self.serial));
        Reply::json(json!({"access_token": access, "key": access, "refresh_token": refresh, "expires_in": 3600}))
    }

    /// Agrees on a page, and returns the address that the browser is sent back to.
    fn agree(&mut self, page: &Url) -> Url {
        let page: HashMap<_, _> = page.query_pairs().into_owned().collect();
        assert_eq!(page["code_challenge_method"], "S256");
        let mut back = Url::parse(page.get("redirect_uri").unwrap_or_else(|| &page["callback_url"])).unwrap();
        back.query_pairs_mut().append_pair("code", "the code").extend_pairs(page.get_key_value("state"));
        if page.get("client_id").is_some_and(|client| client == "dynamic_agent_client") {
            back.query_pairs_mut().append_pair("client_id", &self.client);
        }
        self.page = Some(page);
        back
    }
}

fn opened_page(world: &World) -> Url {
    eventually("the browser opens", || world.exists("~/page"));
    let page = Url::parse(&world.read("~/page")).unwrap();
    fs::remove_file(world.path("~/page")).unwrap();
    page
}

fn connect(url: &Url) -> TcpStream {
    TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap()
}

/// The status of the page.
fn visit(url: &Url) -> String {
    let (mut stream, mut page) = (connect(url), String::new());
    write!(stream, "GET {} HTTP/1.1\r\nhost: localhost\r\n\r\n", &url[url::Position::BeforePath..]).unwrap();
    stream.read_to_string(&mut page).unwrap();
    page[9..12].to_owned()
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Offers a device code, and gives these answers to those who poll for it. The last one repeats.
fn serve_device(world: &World, [start, token]: [&str; 2], lifetime: u32, mut answers: Vec<Reply>) {
    let offer = json!({
        "device_code": "device", "user_code": "ABCD-1234", "interval": 1, "expires_in": lifetime,
        "verification_uri": format!("{}/device?a=$(touch ~/ran)&b='", world.server.origin()),
    });
    world.server.route_with(start, move |request| match field(request, "client_id").as_str() {
        "mine" => Reply::json(offer.clone()),
        _ => refusal("invalid_client"),
    });
    world.server.route_with(token, move |request| {
        let sent = ["grant_type", "device_code", "client_id"].map(|name| field(request, name));
        match (sent == ["urn:ietf:params:oauth:grant-type:device_code", "device", "mine"], answers.len()) {
            (false, _) => refusal("invalid_grant"),
            (true, 1) => answers[0].clone(),
            (true, _) => answers.remove(0),
        }
    });
}

const XAI_DEVICE: [&str; 2] = ["/oauth2/device/code", XAI_TOKEN];
const RADIUS_DEVICE: [&str; 2] = ["/v1/oauth/device", "/v1/oauth/token"];

fn tokens() -> Reply {
    Reply::json(json!({"access_token": "access-1", "refresh_token": "refresh-1", "expires_in": 3600}))
}

fn mode(world: &World, path: &str) -> u32 {
    world.path(path).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_typed_key_is_unseen_private_used_and_removable() {
    let world = world();
    let qed = terminal(&world, &["/login"]);
    qed.expect("Which provider?").expect("Enter alone skips").enter("Claude");
    qed.expect("keeps Claude subscriptions").expect("(not shown):").enter(" sk-typed-key ");
    qed.wait().ok().stdout_has("Saved the key for anthropic").stdout_lacks("sk-typed");
    assert_eq!(world.read_json(AUTH), json!({"anthropic": {"type": "api_key", "key": "sk-typed-key"}}));
    assert_eq!(mode(&world, AUTH), 0o600);
    assert_eq!(ask(&world, "anthropic", Wire::Anthropic).key(), Some("sk-typed-key"));

    let logout = world.qed(&["/logout", "anthropic"]).env("ANTHROPIC_API_KEY", "k");
    logout.run().ok().stdout_has("Removed the key").stdout_has("from ANTHROPIC_API_KEY");
    world.run(&["auth", "logout", "anthropic"]).ok().stdout_has("Nothing is stored");
    world.run(&["auth", "logout", "antropic"]).exits(1).stderr_has("did you mean `anthropic`");
    assert_eq!(world.read_json(AUTH), json!({}));
}

#[test]
fn a_key_is_asked_for_with_the_variables_that_its_address_needs() {
    let world = world();
    let qed = terminal(&world, &["auth", "login", "cloudflare-workers-ai"]);
    qed.expect("CLOUDFLARE_ACCOUNT_ID:").enter("acme").expect("(not shown):").enter("k");
    qed.wait().ok();
    assert_eq!(world.read_json(AUTH)["cloudflare-workers-ai"]["env"], json!({"CLOUDFLARE_ACCOUNT_ID": "acme"}));
}

#[test]
fn saving_a_key_changes_nothing_else() {
    let world = world();
    let others = "{\r\n  // mine\r\n  \"later\": {\"type\": \"passkey\", \"n\": 1e3},\r\n";
    let groq = r#"  "Groq": {"type": "api_key", "key": "old", "env": {"A": "b"}, "note": "work"}}"#;
    world.write("~/dotfiles/auth.json", format!("\u{feff}{others}{groq}"));
    world.sh("chmod 640 ~/dotfiles/auth.json; ln -s ../../dotfiles/auth.json ~/.pi/agent/auth.json");
    let save = |key: &str| world.qed(&["auth", "login", "groq", "--api-key"]).stdin(key).run();
    let before = world.read(AUTH);
    for (key, reason) in [("\n", "empty"), ("!echo locked >&2; false", "locked"), ("$UNSET", "UNSET"), ("a\nb", "line")]
    {
        save(key).exits(1).stderr_has("not saved").stderr_has(reason);
    }
    assert_eq!(world.read(AUTH), before);

    save("!echo from-command\r\n").ok();
    world.run(&["auth", "print-api-key", "--provider", "groq"]).ok().prints("from-command\n");
    let after = world.read(AUTH);
    assert!(after.starts_with(others) && !after.contains("\"groq\""), "{after}");
    assert!(["!echo from-command", "\"A\": \"b\"", "\"note\": \"work\""].iter().all(|kept| after.contains(kept)));
    assert!(world.path(AUTH).is_symlink() && mode(&world, AUTH) == 0o640);

    world.write(AUTH, "{\"groq\": ");
    save("k").exits(1).stderr_has("auth.json: line 1");
    assert_eq!(world.read(AUTH), "{\"groq\": ");
}

#[test]
fn chatgpt_registers_a_client_once_and_only_the_right_state_ends_the_wait() {
    let world = world();
    let issuer = Issuer::serve(&world, "/api/accounts/oauth/token", "oaiapp_1");
    let qed = terminal(&world, &["/login", "openai"]);
    qed.expect("Continue with ChatGPT").expect("Enter alone skips").enter("1");
    let first = opened_page(&world);
    assert_eq!(parameter(&first, "agent_name_hint").unwrap(), "qed");
    let back = issuer.lock().agree(&first);
    let _unused = connect(&back);
    for stray in ["?code=x&state=wrong", "?code=x", "?error=access_denied", "/favicon.ico"] {
        assert_eq!(visit(&back.join(stray).unwrap()), "400");
    }
    assert_eq!(visit(&back), "200");
    qed.wait().ok().stdout_has("Signed in with ChatGPT").stdout_lacks("access-1").stdout_lacks("refresh-1");
    assert_eq!(ask(&world, "openai", Wire::Responses).bearer(), Some("access-1"));

    // As pi leaves the entry once it has renewed it.
    world.merge_json(AUTH, json!({"openai": {"issuedTo": null, "gateway": null, "expires": 1}}));
    assert_eq!(ask(&world, "openai", Wire::Responses).bearer(), Some("access-2"));

    let qed = terminal(&world, &["auth", "login", "openai"]);
    let second = opened_page(&world);
    assert_eq!(
        (parameter(&second, "client_id").unwrap(), parameter(&second, "agent_name_hint")),
        ("oaiapp_1".into(), None)
    );
    assert_eq!(parameter(&second, "ext_agent_host_id").unwrap(), parameter(&first, "ext_agent_host_id").unwrap());
    assert_ne!(parameter(&second, "state"), parameter(&first, "state"));
    visit(&issuer.lock().agree(&second));
    qed.wait().ok();
    world.run(&["auth", "logout", "openai"]).ok();
    assert!(!world.read(SETTINGS).contains("oaiapp_1"));
}

#[test]
fn the_browser_outlives_qed() {
    let world = world();
    serve_device(&world, XAI_DEVICE, 600, vec![tokens()]);
    let wait = "for _ in $(seq 600); do [ -e ~/ended ] && exec touch ~/alive; sleep 0.1; done";
    world.fake_program("browser", wait);
    terminal(&world, &["auth", "login", "xai"]).wait().ok();
    world.write("~/ended", "");
    eventually("the browser still runs", || world.exists("~/alive"));
}

#[test]
fn the_redirect_can_be_pasted_from_another_machine() {
    let world = world();
    let issuer = Issuer::serve(&world, "/api/v1/auth/keys", "");
    let qed = terminal(&world, &["auth", "login", "openrouter", "--no-browser"]);
    qed.expect("paste the address");
    let page = qed.raw().lines().find_map(|line| Url::parse(line.trim()).ok().filter(Url::has_host)).unwrap();
    qed.enter("localhost/callback/other?code=x").expect("not where this sign-in ends");
    qed.enter(issuer.lock().agree(&page).as_str().trim_start_matches("http://"));
    qed.wait().ok();
    assert!(!world.exists("~/page"));
    assert_eq!(ask(&world, "openrouter", Wire::Chat).bearer(), Some("access-1"));
}

#[test]
fn a_login_that_is_denied_or_lacks_the_plan_is_not_saved() {
    let world = world();
    let qed = terminal(&world, &["auth", "login", "openai"]);
    let back = Issuer::default().agree(&opened_page(&world));
    visit(&format!("{back}&error=access_denied&error_description=Not+today%1B[2J").parse().unwrap());
    let shown = qed.expect("Not today").raw();
    assert!(!shown.contains("\x1b[2J"));
    qed.wait().exits(1);

    world.server.route("/api/accounts/oauth/token", Reply::json(json!({"access_token": "a", "scope": "openid"})));
    let qed = terminal(&world, &["auth", "login", "openai"]);
    visit(&Issuer::default().agree(&opened_page(&world)));
    qed.wait().exits(1).stdout_has("was not granted");
    assert!(!world.exists(AUTH));
}

#[test]
fn a_codex_login_names_its_account() {
    let world = world();
    let claims = json!({"https://api.openai.com/auth": {"chatgpt_account_id": "account"}});
    let jwt = format!("e30.{}.s", BASE64.encode(claims.to_string()));
    world.server.route("/oauth/token", Reply::json(json!({"access_token": jwt, "refresh_token": "r"})));
    let qed = terminal(&world, &["/login", "codex"]);
    let page = opened_page(&world);
    assert_eq!(["client_id", "originator"].map(|name| parameter(&page, name).unwrap()), ["mine", "qed"]);
    visit(&Issuer::default().agree(&page));
    qed.wait().ok();
    let request = ask(world.settings(json!({"transport": "sse"})), "openai-codex", Wire::Codex);
    assert_eq!((request.bearer(), request.header("chatgpt-account-id")), (Some(&*jwt), Some("account")));
}

#[test]
fn google_gets_a_proof_of_the_same_key_with_each_request() {
    let world = world();
    world.settings(json!({"oauthClientIds": {"google-ai-ultra": "mine:secret"}}));
    let issuer = Arc::new(Mutex::new(Issuer { client: "mine".into(), ..Issuer::default() }));
    let (shared, url, mut bound) = (issuer.clone(), format!("{}/token", world.server.origin()), None);
    world.server.route_with("/token", move |request| {
        let (signed, signature) = request.header("dpop").unwrap().rsplit_once('.').unwrap();
        let parts = signed.split('.').map(|part| serde_json::from_slice(&BASE64.decode(part).unwrap()).unwrap());
        let [header, claims]: [Value; 2] = Vec::from_iter(parts).try_into().unwrap();
        let [x, y] = ["x", "y"].map(|name| BASE64.decode(header["jwk"][name].as_str().unwrap()).unwrap());
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, [vec![4], x, y].concat());
        let is_code = field(request, "grant_type") == "authorization_code";
        let is_sound = key.verify(signed.as_bytes(), &BASE64.decode(signature).unwrap()).is_ok()
            && *bound.get_or_insert(header["jwk"].clone()) == header["jwk"]
            && header["jwk"]["d"].is_null()
            && (claims["htu"] == url && field(request, "client_secret") == "secret")
            && is_code == (claims["jti"] == sha256("the code"));
        match (is_sound, is_code || claims["nonce"] == "fresh") {
            (false, _) => refusal("invalid_dpop_proof"),
            (true, false) => refusal("use_dpop_nonce").header("dpop-nonce", "fresh"),
            (true, true) => shared.lock().answer(request),
        }
    });
    let qed = terminal(&world, &["auth", "login", "google-ai-ultra"]);
    let back = issuer.lock().agree(&opened_page(&world));
    visit(&back);
    qed.wait().ok().stdout_has("Google may keep").stdout_lacks("secret");
    world.merge_json(AUTH, json!({"google-ai-ultra": {"expires": 1}}));
    world.run(&["auth", "print-bearer-token", "--provider", "google-ai-ultra"]).ok().prints("access-2\n");
}

#[test]
fn a_device_code_is_polled_for_no_faster_than_the_server_allows() {
    let world = world();
    serve_device(&world, XAI_DEVICE, 600, vec![refusal("authorization_pending"), refusal("slow_down"), tokens()]);
    let qed = world.qed(&["auth", "login", "xai"]).patience(Duration::from_secs(60)).terminal(24, 200);
    qed.wait().ok().stdout_has("enter the code ABCD-1234");
    assert!(opened_page(&world).as_str().contains("$(touch") && !world.exists("~/ran"));
    let polls = world.server.requests_to(XAI_TOKEN);
    let gaps = [1, 2].map(|index| (polls[index].arrived - polls[index - 1].arrived).as_secs());
    assert!(gaps[0] >= 1 && gaps[1] >= 6, "{gaps:?}");
    assert_eq!(ask(&world, "xai", Wire::Responses).bearer(), Some("access-1"));
}

#[test]
fn a_device_code_can_expire_be_denied_or_be_given_up() {
    let world = world();
    for (lifetime, answer, reason) in [
        (1, "authorization_pending", "expired"),
        (600, "expired_token", "expired"),
        (600, "access_denied", "access_denied"),
    ] {
        serve_device(&world, XAI_DEVICE, lifetime, vec![refusal(answer)]);
        terminal(&world, &["auth", "login", "xai"]).wait().exits(1).stdout_has(reason);
    }
    serve_device(&world, XAI_DEVICE, 600, vec![refusal("authorization_pending")]);
    let qed = terminal(&world, &["/login", "xai", "--no-browser"]);
    qed.expect("ABCD-1234").type_keys("\x03");
    qed.wait().exits(130);

    let offer = json!({"device_code": "d", "user_code": "u", "verification_uri": "file:///bin/sh"});
    world.server.route(XAI_DEVICE[0], Reply::json(offer));
    terminal(&world, &["auth", "login", "xai"]).wait().exits(1).stdout_has("not a web address");
    assert!(!world.exists(AUTH));
}

#[test]
fn kimi_and_radius_sign_in_by_device_code() {
    let world = world();
    let kimi = ("kimi-coding", ["/api/oauth/device_authorization", "/api/oauth/token"], Wire::Chat);
    for (provider, paths, wire) in [kimi, ("radius", RADIUS_DEVICE, Wire::PiMessages)] {
        serve_device(&world, paths, 600, vec![tokens()]);
        terminal(&world, &["auth", "login", provider]).wait().ok();
        world.merge_json(MODELS, json!({"providers": {provider: {"models": [{"id": "m", "api": wire.api()}]}}}));
        assert_eq!(ask(&world, provider, wire).bearer(), Some("access-1"));
    }
}

#[test]
fn copilot_and_meta_trade_a_lasting_token_for_a_short_one() {
    let world = world();
    let copilot = ("github-copilot", ["/login/device/code", "/login/oauth/access_token"], "/copilot_internal/v2/token");
    let meta = ("meta", ["/oidc/device/authorization/", "/oidc/device/token/"], "/muse-code/key");
    for (provider, paths, trade) in [copilot, meta] {
        // GitHub says that it is still waiting with a status of 200.
        let answers =
            vec![refusal("authorization_pending").status(200), Reply::json(json!({"access_token": "lasting"}))];
        serve_device(&world, paths, 600, answers);
        let mut shorts = (1..).map(|serial| format!("short-{serial}"));
        world.server.route_with(trade, move |request| match (request.bearer(), shorts.next()) {
            (Some("lasting"), short) => {
                Reply::json(json!({"token": short, "api_key": short, "expires_at": LATER / 1000}))
            }
            _ => refusal("unauthorized"),
        });
        terminal(&world, &["auth", "login", provider]).wait().ok();
        let print = || world.run(&["auth", "print-bearer-token", "--provider", provider]).ok();
        print().prints("short-1\n");
        world.merge_json(AUTH, json!({provider: {"expires": 1}}));
        print().prints("short-2\n");
    }
    let sent = world.server.other_requests();
    assert!(sent.iter().all(|request| request.header("user-agent").unwrap().starts_with("qed/")));
    assert!(sent.iter().all(|request| request.header("editor-version").is_none()));
}

#[test]
fn no_login_starts_without_a_client_id_or_against_its_vendor_s_terms() {
    let world = world();
    world.settings(json!({"oauthClientIds": null}));
    for name in ["gemini-cli", "google-gemini-cli", "Antigravity", "google-antigravity"] {
        world.run(&["auth", "login", name]).exits(1).stderr_has("does not allow").stderr_has("/login google");
    }
    world.run(&["auth", "login", "openai-codex"]).exits(1).stderr_has("oauthClientIds.openai-codex ID");
    world.run(&["auth", "login", "google-ai-ultra"]).exits(1).stderr_has("ID:SECRET");
    let qed = terminal(&world, &["auth", "login", "xai"]);
    qed.expect("oauthClientIds.xai").expect("API key for xai").type_keys("\x04");
    qed.wait().exits(1);
    world.run(&["auth", "login", "openai"]).exits(1).stderr_has("terminal");
    world.run(&["/login", "openai"]).exits(3);
    assert!(world.server.other_requests().is_empty() && !world.exists(AUTH));
}

#[test]
fn another_program_s_login_is_neither_used_nor_replaced_unasked() {
    let world = world();
    let theirs = json!({"type": "oauth", "access": "theirs", "refresh": "r", "expires": LATER, "clientId": "pi"});
    world.merge_json(AUTH, json!({"openai": theirs, "openrouter": theirs}));
    let stored = world.read(AUTH);
    prompt(&world, "openai", Wire::Responses).run().exits(1).stderr_has("qed /login openai");
    world.run(&["auth", "print-bearer-token", "--provider", "openai"]).exits(1).stderr_has("another program's");
    let qed = terminal(&world, &["auth", "login", "openai"]);
    qed.expect("Replace the openai login").expect("›").enter("n");
    qed.wait().exits(1);
    // OpenRouter's is the person's own key, and belongs to no program.
    assert_eq!(ask(&world, "openrouter", Wire::Chat).bearer(), Some("theirs"));
    assert_eq!(world.read(AUTH), stored);
}

#[test]
fn runs_that_start_together_renew_once_and_keep_the_rest_of_the_file() {
    let world = world();
    Issuer::serve(&world, XAI_TOKEN, "mine");
    let mut expected = json!({"xai": login("access-0", 1), "other": {"type": "api_key", "key": "k"}});
    expected["xai"]["note"] = "kept".into();
    world.write("~/real.json", expected.to_string()).sh("ln -s ~/real.json ~/.pi/agent/auth.json");
    // A lock of this age is still a live one in pi.
    let lock = world.path("~/real.json.lock");
    fs::create_dir(&lock).unwrap();
    File::open(&lock).unwrap().set_modified(SystemTime::now() - Duration::from_secs(12)).unwrap();
    let runs = [(); 4].map(|()| world.start(&["auth", "print-bearer-token", "--provider", "xai"]));
    std::thread::sleep(Duration::from_millis(300));
    assert!(world.server.other_requests().is_empty());
    fs::remove_dir(&lock).unwrap();

    runs.into_iter().for_each(|run| drop(run.wait().ok().prints("access-1\n")));
    assert_eq!(world.server.requests_to(XAI_TOKEN).len(), 1);
    let stored = world.read_json(AUTH);
    (expected["xai"]["access"], expected["xai"]["refresh"]) = ("access-1".into(), "refresh-1".into());
    expected["xai"]["expires"] = stored["xai"]["expires"].clone();
    assert_eq!(stored, expected);
    assert!(world.path(AUTH).is_symlink() && !lock.exists());
}

#[test]
fn a_cancel_does_not_lose_a_rotated_token() {
    let world = world();
    world.merge_json(AUTH, json!({"xai": login("access-0", 1)}));
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    world.server.route_with(XAI_TOKEN, move |_| {
        arrive.send(()).unwrap();
        released.recv().ok();
        tokens()
    });
    let qed = prompt(&world, "xai", Wire::Responses).start();
    arrived.recv_timeout(Duration::from_secs(60)).unwrap();
    let touched = || world.path("~/.pi/agent/auth.json.lock").metadata().unwrap().modified().unwrap();
    let before = touched();
    qed.signal(Signal::INT);
    eventually("the lock is kept alive", || touched() > before);
    drop(release);
    qed.wait().exits(130);
    assert_eq!(world.read_json(AUTH)["xai"]["refresh"], "refresh-1");
    assert!(world.server.requests().is_empty() && !world.exists("~/.pi/agent/auth.json.lock"));
}

#[test]
fn a_failed_renewal_keeps_the_login_and_says_what_to_do() {
    let world = world();
    let stored = world.merge_json(AUTH, json!({"xai": login("access-0", 1)})).read(AUTH);
    let revoked =
        Reply::json(json!({"error": "invalid_grant", "error_description": "refresh-0 is revoked"})).status(400);
    for (answer, said) in [(revoked, "is revoked; run `qed /login xai`"), (Reply::raw("<html>").status(502), "502")] {
        world.server.route(XAI_TOKEN, answer);
        let run = prompt(&world, "xai", Wire::Responses).env("XAI_API_KEY", "billed").run();
        run.exits(1).stderr_has(said).stderr_lacks("refresh-0");
        assert_eq!(world.read(AUTH), stored);
    }

    // A token with minutes left outlasts the server's trouble.
    let soon = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + 240_000;
    world.merge_json(AUTH, json!({"xai": {"expires": soon}}));
    assert_eq!(ask(&world, "xai", Wire::Responses).bearer(), Some("access-0"));

    world.merge_json(AUTH, json!({"xai": {"expires": 1}})).sh("chmod 400 ~/.pi/agent/auth.json");
    let asked = world.server.requests_to(XAI_TOKEN).len();
    prompt(&world, "xai", Wire::Responses).run().exits(1).stderr_has("cannot write");
    assert_eq!(world.server.requests_to(XAI_TOKEN).len(), asked);
}

#[test]
fn a_token_that_is_refused_before_it_expires_is_renewed_once() {
    let world = world();
    Issuer::serve(&world, XAI_TOKEN, "mine");
    world.merge_json(AUTH, json!({"xai": login("access-0", LATER)}));
    let play = |replies: Vec<Reply>| {
        let launch = prompt(&world, "xai", Wire::Responses);
        world.server.script(replies);
        let run = launch.run();
        (run, Vec::from_iter(world.server.requests().iter().map(|sent| sent.bearer().unwrap().to_owned())).join(" "))
    };
    let (run, tokens) = play(vec![Reply::bad_key(), Reply::text("Hi.")]);
    run.ok().prints("Hi.\n");
    assert_eq!(tokens, "access-0 access-1");

    let (run, tokens) = play(vec![Reply::bad_key(), Reply::bad_key()]);
    run.exits(1).stderr_has("401");
    assert_eq!((&*tokens, &world.read_json(AUTH)["xai"]["refresh"]), ("access-1 access-2", &json!("refresh-2")));

    world.server.route(XAI_TOKEN, refusal("invalid_grant"));
    let (run, _) = play(vec![Reply::error(401, "access-2 is revoked")]);
    run.exits(1).stderr_has("is revoked").stderr_has("run `qed /login xai`").stderr_lacks("access-2");
}

#[test]
fn a_refused_token_gives_way_to_one_that_another_program_has_stored() {
    let world = world();
    world.merge_json(AUTH, json!({"xai": login("access-0", LATER)}));
    let (launch, file) = (prompt(&world, "xai", Wire::Responses), world.path(AUTH));
    world.server.script_with(move |request| {
        fs::write(&file, json!({"xai": login("access-9", LATER)}).to_string()).unwrap();
        if request.bearer() == Some("access-9") { Reply::text("Hi.") } else { Reply::bad_key() }
    });
    launch.run().ok().prints("Hi.\n");
    assert!(world.server.other_requests().is_empty());
}

#[test]
fn each_plan_s_login_carries_a_conversation_and_is_not_priced() {
    for (provider, model, wire) in [
        ("openai", "gpt-5.5", Wire::Responses),
        ("meta", "muse-spark-1.2", Wire::Responses),
        ("google-ai-ultra", "gemini-3.5-flash-lite", Wire::Interactions),
        ("github-copilot", "kimi-k3", Wire::Chat),
        ("github-copilot", "gpt-5.6-sol", Wire::Responses),
        ("github-copilot", "claude-opus-5", Wire::Anthropic),
    ] {
        let world = world();
        world.merge_json(AUTH, json!({provider: login("the-token", LATER)}));
        world.merge_json(MODELS, json!({"providers": {provider: {"baseUrl": world.server.base_url(wire)}}}));
        let replies = [Reply::tool("read", json!({"path": "README.md"})), Reply::text("Hi.")];
        let run = world.play(replies, &["--mode", "json", "--provider", provider, "--model", model]).ok();
        assert_eq!(run.events_of("turn_end")[1]["message"]["usage"]["contractRequests"], 1, "{model}");
        run.stdout_lacks("the-token");
        for (request, initiator) in world.server.requests().iter().zip(["user", "agent"]) {
            let carriers = request.headers.iter().filter(|(_, value)| value.contains("the-token")).count();
            assert_eq!((request.wire(), request.bearer(), carriers), (Some(wire), Some("the-token"), 1), "{model}");
            assert_eq!(request.header("x-initiator"), (provider == "github-copilot").then_some(initiator));
            let is_plan_shaped = request.body["input"][0]["type"] == "additional_tools";
            assert_eq!(is_plan_shaped, provider == "openai");
            assert!(!is_plan_shaped || request.body["max_output_tokens"].is_null());
        }
    }
}

#[test]
fn a_radius_login_stays_with_the_gateway_that_issued_it() {
    let (mut world, other) = (world(), Server::start());
    world.env.remove("QED_OAUTH_URL_RADIUS");
    let origin = world.server.origin();
    serve_device(world.set_env("PI_RADIUS_GATEWAY", &origin), RADIUS_DEVICE, 600, vec![tokens()]);
    terminal(&world, &["auth", "login", "radius"]).wait().ok();
    world.set_env("PI_RADIUS_GATEWAY", other.origin()).merge_json(AUTH, json!({"radius": {"expires": 1}}));
    world.run(&["--provider", "radius", "-p", "go"]).exits(1).stderr_has(&format!("the login is for {origin}"));
    assert!(other.requests().is_empty() && other.other_requests().is_empty());
}

#[test]
fn signing_in_does_not_replace_a_stored_key_unasked() {
    let world = world();
    world.qed(&["auth", "login", "chatgpt", "--api-key"]).stdin("only-copy").run().ok();
    let qed = terminal(&world, &["auth", "login", "openai"]);
    qed.expect("Replace the API key").expect("›").enter("n");
    qed.wait().exits(1);
    assert_eq!(world.read_json(AUTH)["openai"]["key"], "only-copy");
}

#[test]
fn a_renewed_token_is_masked_like_a_key() {
    let world = world();
    let token = "Zq8mK2vX9pL4wR7tY3nB6cD1";
    world.merge_json(AUTH, json!({"xai": login("access-0", 1)})).write("leak.txt", format!("saw {token}"));
    world.server.route(XAI_TOKEN, Reply::json(json!({"access_token": token})));
    let launch = prompt(&world, "xai", Wire::Responses);
    world.server.script([Reply::tool("read", json!({"path": "leak.txt"})), Reply::error(403, &format!("bad {token}"))]);
    launch.run().exits(1).stderr_has("403").stderr_lacks(token);
    let result = world.server.last_request().results().concat();
    assert!(result.contains("saw") && !result.contains(token) && !world.read(world.session_file()).contains(token));
    assert_eq!(world.read_json(AUTH)["xai"]["refresh"], "refresh-0");
}

#[test]
fn check_and_the_print_commands_answer_as_pi_does() {
    let world = world();
    Issuer::serve(&world, XAI_TOKEN, "mine");
    world.merge_json(AUTH, json!({"xai": login("access-0", 1), "groq": {"type": "api_key", "key": "!false"}}));
    for (line, code, printed) in [
        ("check --provider test", 0, "ready"),
        ("check --model test/m --json", 0, r#"{"status":"ready","provider":"test","authType":"api_key"}"#),
        ("check --provider test --credentials", 0, "test-key"),
        ("check --provider openai", 1, "not_ready"),
        (
            "check --provider nope --json",
            1,
            r#"{"status":"not_ready","provider":"nope","reason":"provider_not_found"}"#,
        ),
        ("check --provider groq", 2, "invalid"),
        ("check", 2, ""),
        ("check --provider xai --no-refresh --credentials", 0, "access-0"),
        ("check --provider xai --credentials", 0, "access-1"),
        ("print-bearer-token --provider xai", 0, "access-1"),
        ("print-bearer-token --provider xai --min-expiry 2h", 1, ""),
        ("print-bearer-token --min-expiry 90S --provider xai", 0, "access-2"),
        ("print-bearer-token --provider xai --min-expiry soon", 1, ""),
        ("print-bearer-token --provider test", 1, ""),
        ("check --model no-such-model-at-all", 2, "invalid"),
        ("print-api-key --provider xai", 1, ""),
        ("print-api-key --model m", 0, "test-key"),
        ("print-api-key --provider test --no-such-flag", 1, ""),
        ("login xai --api-key --no-browser", 1, ""),
    ] {
        let run = world.run(&Vec::from_iter(["auth"].into_iter().chain(line.split(' ')))).exits(code);
        assert_eq!(run.stdout.trim_end(), printed, "{line}");
    }
    world.run(&["auth", "--help"]).ok().stdout_has("print-bearer-token");
    world.run(&["auth", "is", "broken"]).exits(1).stderr_has("qed ask");
    world.merge_json(AUTH, json!({"xai": {"type": " OAuth"}, "meta": {"kye": "k"}}));
    world.run(&["auth", "check", "--provider", "xai"]).ok();
    world.run(&["auth", "check", "--provider", "meta"]).exits(1).stderr_has("kye");
    world.write(AUTH, "[").run(&["auth", "check", "--provider", "test"]).exits(2).prints("invalid\n");
}

#[test]
fn the_list_says_where_credentials_are_and_shows_none() {
    let world = world();
    let theirs = json!({"type": "oauth", "access": "hush", "refresh": "hush", "expires": 1});
    let gone = json!({"type": "api_key", "key": "hush"});
    world.merge_json(AUTH, json!({"xai": login("hush", 1), "anthropic": theirs, "gone": gone}));
    let list =
        world.qed(&["auth", "list", "--json"]).env("GROQ_API_KEY", "hush").run().ok().stdout_lacks("hush").json();
    let row = |row: &Value| ["provider", "source", "status"].map(|name| row[name].as_str().unwrap()).join(" ");
    let mut rows: Vec<_> = list.as_array().unwrap().iter().map(row).collect();
    rows.sort();
    let expected = "anthropic auth.json another_program, gone auth.json unused, groq GROQ_API_KEY ready, \
        test models.json ready, xai auth.json ready";
    assert_eq!(rows.join(", "), expected);
}

#[test]
fn setup_leads_from_nothing_to_an_answer() {
    let world = world();
    world.sh("rm ~/.pi/agent/models.json ~/.pi/agent/settings.json");
    let qed = terminal(&world, &["/setup"]);
    qed.expect("Which provider?").expect("Enter alone skips").enter("groq");
    qed.expect("(not shown):").enter("the-key").expect("Which model?").enter("gpt-oss-20b");
    qed.wait().ok().stdout_has("start with groq/openai/gpt-oss-20b");
    world.run(&["/setup", "base_url", "localhost"]).exits(2);
    world.run(&["/setup", "key", "the-key"]).exits(2).stderr_lacks("the-key");
    world.run(&["/setup", "base_url", &world.server.url()]).ok();
    world.server.lenient();
    world.play([Reply::text("Hi.")], &[]).ok();
    let request = world.server.last_request();
    assert_eq!((request.model(), request.key()), ("openai/gpt-oss-20b", Some("the-key")));

    world.run(&["/setup", "base_url", "default"]).ok();
    assert_eq!(world.read_json(MODELS), json!({"providers": {}}));
    world.run(&["/setup", "provider", "deepseek"]).ok();
    assert_eq!(world.read_json(SETTINGS), json!({"defaultProvider": "deepseek"}));
}

#[test]
fn setup_takes_any_openai_compatible_server_and_sends_it_no_other_key() {
    let world = world();
    world.sh("rm ~/.pi/agent/models.json ~/.pi/agent/settings.json");
    world.merge_json(AUTH, json!({"custom": {"type": "api_key", "key": "for-another-server"}}));
    let up_to_the_model = |listed: Value| {
        world.server.lenient().route("/v1/models", Reply::json(json!({"data": listed})));
        let qed = terminal(&world, &["/setup"]);
        qed.expect("Enter alone skips").enter("other").expect("Base URL").enter("box").expect("starts with http");
        qed.enter(&world.server.url()).expect("(not shown):").enter("its-key");
        qed
    };
    let qed = up_to_the_model(json!([]));
    qed.expect("lists no chat model").expect("Enter gives up").enter("");
    qed.wait().exits(130);
    assert!(!world.exists(MODELS) && !world.read(AUTH).contains("its-key"));

    let qed = up_to_the_model(json!([{"id": "small"}, {"id": "large"}]));
    qed.expect("Which model?").enter("large");
    qed.wait().ok().stdout_has("start with custom-2/large");
    world.play([Reply::text("Hi.")], &[]).ok();
    assert_eq!(world.server.last_request().model(), "large");
    assert!(world.server.requests().iter().all(|request| request.key() == Some("its-key")));
    world.run(&["/setup", "base_url", "default"]).exits(2).stderr_has("no usual address");
    world.run(&["--list-models"]).ok().stdout_has("small");
}

#[test]
fn a_setup_that_is_given_up_leaves_the_default_model() {
    let world = world();
    let before = world.read(SETTINGS);
    let qed = terminal(&world, &["/setup"]);
    qed.expect("Enter alone skips").enter("groq").expect("(not shown):").type_keys("\x04");
    qed.wait().exits(130);
    assert_eq!(world.read(SETTINGS), before);
}

#[test]
fn a_key_saved_in_a_conversation_is_used_for_its_next_prompt() {
    let world = world();
    world.server.script([Reply::text("First."), Reply::text("Second.")]);
    let qed = world.qed(&["hello"]).env("TERM", "dumb").terminal(100, 200);
    qed.expect("First.").expect("\n›").enter("/login test").expect("(not shown):").enter("new-key");
    qed.expect("Saved the key");
    eventually("the prompt is back", || qed.transcript().ends_with('›'));
    qed.enter("again").expect("Second.");
    assert_eq!(world.server.last_request().key(), Some("new-key"));
}

#[test]
fn anthropic_takes_an_oauth_token_or_a_federated_identity() {
    let mut world = world();
    let prefix = Url::parse(&world.server.base_url(Wire::Anthropic)).unwrap().path().trim_end_matches('/').to_owned();
    let path = format!("{prefix}/v1/oauth/token");
    let grant = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": "the.jwt",
        "federation_rule_id": "rule", "organization_id": "org", "workspace_id": "space",
    });
    world.server.route_with(&path, move |request| {
        let is_right = request.body == grant && request.header("anthropic-beta").unwrap().contains("oidc-federation");
        if is_right { tokens() } else { refusal("invalid_grant") }
    });
    world.set_env("ANTHROPIC_FEDERATION_RULE_ID", "rule").set_env("ANTHROPIC_ORGANIZATION_ID", "org");
    world.set_env("ANTHROPIC_WORKSPACE_ID", "space").set_env("ANTHROPIC_IDENTITY_TOKEN_FILE", "~/jwt");
    prompt(&world, "anthropic", Wire::Anthropic).run().exits(1).stderr_has("ANTHROPIC_IDENTITY_TOKEN_FILE");

    let proof = |request: &Request| {
        let is_beta = request.header("anthropic-beta").is_some_and(|betas| betas.contains("oauth-2025-04-20"));
        assert!(is_beta && request.header("x-api-key").is_none() && !request.system().contains("Claude Code"));
        request.bearer().unwrap().to_owned()
    };
    let launch = prompt(world.write("~/jwt", "the.jwt\n"), "anthropic", Wire::Anthropic);
    world.server.script([Reply::bash("true"), Reply::text("Hi.")]);
    launch.run().ok();
    assert_eq!((proof(&world.server.last_request()), world.server.requests_to(&path).len()), ("access-1".into(), 1));

    world.set_env("ANTHROPIC_OAUTH_TOKEN", "sk-ant-oat01-given");
    assert_eq!(proof(&ask(&world, "anthropic", Wire::Anthropic)), "sk-ant-oat01-given");
    // The token may be a subscription's, which is there for another program.
    assert_eq!(ask(world.set_env("ANTHROPIC_API_KEY", "key"), "anthropic", Wire::Anthropic).key(), Some("key"));
}
