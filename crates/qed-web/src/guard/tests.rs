//! Only `admit`, which connects to nothing, is shown addresses other than those of the tests' own servers.

use parking_lot::Mutex;
use qed_testkit::{Reply, Server, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::*;
use crate::browser::Tab;

/// Gives each of its answers once, and then finds nothing.
#[derive(Default)]
struct Scripted {
    answers: Mutex<Vec<&'static str>>,
    proxy: Option<Url>,
}

#[async_trait]
impl Network for Scripted {
    async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        let answer = self.answers.lock().pop().ok_or(io::ErrorKind::NotFound)?;
        Ok(answer.split(' ').map(|address| address.parse().unwrap()).collect())
    }

    fn proxy(&self, _: &Url) -> Result<Option<Url>, Failure> {
        Ok(self.proxy.clone())
    }

    fn is_offline(&self) -> bool {
        false
    }
}

fn guard(settings: serde_json::Value, answers: &[&'static str], proxy: Option<&str>) -> Guard {
    let answers = Mutex::new(answers.iter().rev().copied().collect());
    let network = Arc::new(Scripted { answers, proxy: proxy.map(url) });
    Guard { network, ..Guard::new(&serde_json::from_value(settings).unwrap(), Http::default()).unwrap() }
}

fn url(text: &str) -> Url {
    text.parse().unwrap()
}

async fn verdict(guard: &Guard, text: &str) -> String {
    guard.admit(&url(text)).await.map_or_else(|failure| failure.to_string(), |pass| format!("{:?}", pass.way))
}

#[tokio::test]
async fn no_spelling_of_a_private_place_is_admitted() {
    let guard = guard(json!({}), &[], Some("http://proxy.test"));
    let places = "127.1 0x7f.1 2130706433 0177.0.0.1 ①②⑦.0.0.1 127.0.0.1. %31%32%37.0.0.1 0 [::1] [::ffff:7f00:1] \
                  LOCALHOST. a.localhost 169.254.169.254 0xa9fea9fe 10.1 metadata.google.internal wiki printer.local. \
                  me@a.test";
    for text in places.split(' ') {
        assert!(verdict(&guard, &format!("http://{text}/")).await.starts_with("Refused"), "{text}");
    }
    for text in ["file:///etc/passwd", "ftp://a.test", "data:text/plain,a"] {
        assert!(verdict(&guard, text).await.contains("only http"), "{text}");
    }
}

#[tokio::test]
async fn a_name_is_judged_by_all_its_addresses_and_by_the_lists() {
    for (settings, answer, text, wanted) in [
        (json!({}), "1.1.1.1", "http://a.test", "At([1.1.1.1])"),
        (json!({}), "1.1.1.1 10.0.0.1", "http://a.test", "private"),
        (json!({}), "::ffff:169.254.169.254", "http://a.test", "metadata"),
        (json!({"deny": ["*.A.test"]}), "1.1.1.1", "http://www.a.test.", "ruled out"),
        (json!({"deny": ["a.test"]}), "1.1.1.1", "http://data.test", "At("),
        (json!({"deny": ["1.1.0.0/16"]}), "1.1.1.1", "http://a.test", "ruled out"),
        (json!({"allow": ["https://a.test/"]}), "1.1.1.1", "http://b.test", "ruled out"),
        (json!({"allow": ["a.test"]}), "10.0.0.1", "http://a.test", "private"),
        (json!({"allowPrivate": ["10.0.0.0/8"]}), "10.0.0.1", "http://wiki", "At([10.0.0.1])"),
        (json!({"allowPrivate": ["wiki:443"]}), "10.0.0.1", "https://wiki", "At([10.0.0.1])"),
        (json!({"allowPrivate": ["wiki:443"]}), "10.0.0.1", "http://wiki", "internal"),
        (json!({"allowPrivate": ["wiki"]}), "169.254.169.254", "http://wiki", "metadata"),
        (json!({"allowPrivate": ["127.0.0.1"]}), "127.0.0.1", "http://a.test", "this machine"),
    ] {
        let said = verdict(&guard(settings.clone(), &[answer], None), text).await;
        assert!(said.contains(wanted), "{settings} {text} at {answer}: {said}");
    }
}

#[tokio::test]
async fn a_public_server_cannot_lead_to_an_allowed_private_one() {
    let guard = guard(json!({"allowPrivate": ["localhost"]}), &["1.1.1.1"], None);
    let pass = guard.admit(&url("http://a.test")).await.unwrap();
    assert!(verdict(&guard, "http://localhost").await.starts_with("At("));
    assert!(verdict(&guard.following(pass.is_public), "http://localhost").await.starts_with("Refused"));
}

#[tokio::test]
async fn a_request_goes_to_the_address_that_was_checked_and_each_redirect_is_checked_anew() {
    let server = Server::start();
    let at = |host: &str, path: &str| format!("http://{host}:{}{path}", server.port());
    server.route("/page", Reply::raw("Here."));
    server.route("/away", Reply::raw("").status(302).header("location", &at("other.test", "/page")));
    let guard = guard(json!({"allowPrivate": ["docs.test"]}), &["127.0.0.1"; 3], None);

    // No real resolver knows these names.
    assert_eq!(guard.get(url(&at("docs.test", "/page"))).await.unwrap().body, b"Here.");
    let failure = guard.get(url(&at("docs.test", "/away"))).await.unwrap_err();
    assert!(failure.to_string().starts_with("Refused: other.test is this machine"), "{failure}");
    assert_eq!(server.requests_to("/page").len(), 1);
}

#[tokio::test]
async fn a_proxy_gets_the_names_that_are_not_known_to_be_private() {
    let proxy = Server::start();
    proxy.route("http://docs.test/page", Reply::raw("By proxy."));
    let guard = guard(json!({}), &["10.0.0.1"], Some(&proxy.origin()));
    assert!(verdict(&guard, "http://docs.test/page").await.starts_with("Refused"));
    assert_eq!(guard.get(url("http://docs.test/page")).await.unwrap().body, b"By proxy.");
}

/// Plays a browser whose page is private. Gives qed's answer to each request that it hands over.
async fn answers_to_browser(guard: Guard, home: &str, requests: &[(&str, &str)]) -> Vec<String> {
    let (shell, (ours, theirs)) = (guard.get(url(home)).await.unwrap(), UnixStream::pair().unwrap());
    let mut tab = Tab::new(ours, guard, &shell).unwrap();
    let browser = async {
        let (mut pipe, mut answers) = (BufReader::new(theirs), Vec::new());
        pipe.read_until(0, &mut Vec::new()).await.unwrap();
        for (kind, url) in requests {
            let params = json!({"resourceType": kind, "request": {"method": "GET", "url": url, "headers": {}}});
            let (paused, mut answer) = (json!({"method": "Fetch.requestPaused", "params": params}), Vec::new());
            pipe.write_all(format!("{paused}\0").as_bytes()).await.unwrap();
            pipe.read_until(0, &mut answer).await.unwrap();
            let answer: serde_json::Value = serde_json::from_slice(&answer[..answer.len() - 1]).unwrap();
            answers.push(answer["method"].as_str().unwrap().replace("Fetch.", "").replace("Request", ""));
        }
        answers
    };
    tokio::select! { answers = browser => answers, ended = tab.settle() => panic!("{ended:?}") }
}

#[tokio::test]
async fn what_is_public_within_a_rendered_private_page_cannot_reach_back() {
    let server = Server::start();
    let (home, inner) = (server.origin() + "/home", server.origin() + "/inner");
    for path in ["/home", "/inner", "http://a.test/plain"] {
        server.route(path, Reply::raw(""));
    }
    server.route("http://a.test/back", Reply::raw("").status(302).header("location", &inner));
    // The server is also the proxy, which makes a name that is not found a public one.
    let guard = guard(json!({"allowPrivate": ["127.0.0.1"]}), &[], Some(&server.origin()));
    let (plain, back) = ("http://a.test/plain", "http://a.test/back");
    let requests = [("Script", plain), ("Script", back), ("XHR", &inner), ("Document", plain), ("XHR", &inner)];
    assert_eq!(answers_to_browser(guard, &home, &requests).await, ["fulfill", "fail", "fulfill", "fulfill", "fail"]);
}

#[test]
fn a_list_that_cannot_be_understood_is_an_error() {
    for entry in ["", "*", "a.test/docs", "a.test:http", "a.test,b.test", "10.0.0.0/33"] {
        assert!(Hosts::parse(&[entry.to_owned()]).is_err(), "{entry}");
    }
}
