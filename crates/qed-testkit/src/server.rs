//! The scripted model server: it records each request, judges it, and answers from the script.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{io, mem, thread};

use parking_lot::Mutex;

use crate::http::{Connection, Response};
use crate::rules::Policy;
use crate::wait::{PATIENCE, within};
use crate::wire::{self, Issued};
use crate::{Reply, Request, Wire, websocket};

/// Listens on loopback and speaks every [`Wire`], chosen by the path of each request.
///
/// What went wrong fails the test at the end of each run, or else when the server is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

type Script = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;
type Route = Arc<Mutex<dyn FnMut(&Request) -> Reply + Send>>;

#[derive(Default)]
pub(crate) struct Shared {
    state: Mutex<State>,
    /// Apart from the state, so that a test can look at the server while a script is waiting for it.
    script: Mutex<Option<Script>>,
}

#[derive(Default)]
struct State {
    policy: Policy,
    window: Option<usize>,
    routes: HashMap<String, Route>,
    issued: Issued,
    requests: Vec<Arc<Request>>,
    other_requests: Vec<Arc<Request>>,
    faults: Vec<String>,
    rejections: Option<Vec<String>>,
    streams: HashMap<usize, TcpStream>,
    stopped: bool,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port on loopback");
        let server = Self { address: listener.local_addr().expect("a bound address"), shared: Arc::default() };
        let shared = server.shared();
        thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                if shared.state.lock().stopped {
                    return;
                }
                let shared = Arc::clone(&shared);
                thread::spawn(move || {
                    shared.serve(stream, number).ok();
                    shared.state.lock().streams.remove(&number);
                });
            }
        });
        server
    }

    /// `http://127.0.0.1:PORT`
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The origin with `/v1`.
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    /// The `baseUrl` of a provider that speaks this format.
    pub fn base_url(&self, wire: Wire) -> String {
        self.origin() + &wire.base_path()
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Gives these replies in order, and forgets the requests so far.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) -> &Self {
        let mut replies = Vec::from_iter(replies).into_iter();
        self.install(Box::new(move |_| replies.next()))
    }

    /// Answers each request with what `script` makes of it, and forgets the requests so far.
    pub fn script_with(&self, mut script: impl FnMut(&Request) -> Reply + Send + 'static) -> &Self {
        self.install(Box::new(move |request| Some(script(request))))
    }

    fn install(&self, script: Script) -> &Self {
        *self.shared.script.lock() = Some(script);
        self.change(|state| state.requests.clear())
    }

    /// Answers every request for a path that is no model's, whatever its method. The rest get 404.
    pub fn route(&self, path: &str, reply: Reply) -> &Self {
        self.route_with(path, move |_| reply.clone())
    }

    /// The same, with what `answer` makes of each request.
    pub fn route_with(&self, path: &str, answer: impl FnMut(&Request) -> Reply + Send + 'static) -> &Self {
        self.change(|state| drop(state.routes.insert(path.into(), Arc::new(Mutex::new(answer)))))
    }

    /// Answers [`Reply::overflow`], without using the script, when [`Request::tokens`] exceeds this.
    pub fn context_window(&self, tokens: usize) -> &Self {
        self.change(|state| state.window = Some(tokens))
    }

    /// Needs no key, like a local server.
    pub fn keyless(&self) -> &Self {
        self.change(|state| state.policy.keyless = true)
    }

    /// Accepts further top-level fields, as some vendors of a format do.
    pub fn allow_fields(&self, fields: &[&str]) -> &Self {
        self.change(|state| state.policy.extra_fields.extend(fields.iter().map(|field| field.to_string())))
    }

    /// Accepts anything.
    pub fn lenient(&self) -> &Self {
        self.change(|state| state.policy.lenient = true)
    }

    /// Accepts reasoning that comes from a prepared session file as if this server had signed it.
    pub fn vouch_for(&self, model: &str, thinking: &str, signature: &str) -> &Self {
        self.change(|state| state.issued.sign(model, thinking, signature))
    }

    /// Still refuses bad requests, but lists them in [`rejections`](Self::rejections) and lets the test go on.
    pub fn expect_rejections(&self) -> &Self {
        self.change(|state| state.rejections = Some(Vec::new()))
    }

    pub fn rejections(&self) -> Vec<String> {
        self.shared.state.lock().rejections.clone().unwrap_or_default()
    }

    /// The requests to a model since the script was set, refused ones too.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.state.lock().requests.clone()
    }

    #[track_caller]
    pub fn last_request(&self) -> Arc<Request> {
        self.requests().pop().expect("no request reached the model")
    }

    /// All requests for other paths.
    pub fn other_requests(&self) -> Vec<Arc<Request>> {
        self.shared.state.lock().other_requests.clone()
    }

    /// Those of them that were for this path.
    pub fn requests_to(&self, path: &str) -> Vec<Arc<Request>> {
        self.other_requests().into_iter().filter(|request| request.route() == path).collect()
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) -> Vec<Arc<Request>> {
        let arrived = within(PATIENCE, || self.shared.state.lock().requests.len() >= count);
        assert!(arrived, "expected {count} requests, got {:#?}", self.requests());
        self.requests()
    }

    pub(crate) fn shared(&self) -> Arc<Shared> {
        Arc::clone(&self.shared)
    }

    fn change(&self, change: impl FnOnce(&mut State)) -> &Self {
        change(&mut self.shared.state.lock());
        self
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.change(|state| {
            state.stopped = true;
            state.streams.values().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        });
        // Wakes the listening thread, which then sees that it is to stop.
        TcpStream::connect(self.address).ok();
        let faults = self.shared.take_faults();
        assert!(faults.is_empty() || thread::panicking(), "{faults}");
    }
}

impl Shared {
    pub fn take_faults(&self) -> String {
        mem::take(&mut self.state.lock().faults).join("\n")
    }

    fn serve(&self, stream: TcpStream, number: usize) -> io::Result<()> {
        self.state.lock().streams.insert(number, stream.try_clone()?);
        let mut connection = Connection::new(stream, number)?;
        loop {
            let request = connection.receive()?;
            let routed = self.state.lock().routes.contains_key(request.route());
            if !routed && request.header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket")) {
                return websocket::serve(self, connection, request);
            }
            let request = Arc::new(request);
            connection.send(self.answer(&request), &request.answered)?;
        }
    }

    /// Records the request, judges it, and renders what the script says.
    pub fn answer(&self, request: &Arc<Request>) -> Response {
        self.render(self.reply_to(request), request)
    }

    pub fn render(&self, reply: Reply, request: &Request) -> Response {
        thread::sleep(reply.delay);
        let state = &mut *self.state.lock();
        wire::respond(reply, request, state.window, &mut state.issued)
    }

    fn reply_to(&self, request: &Arc<Request>) -> Reply {
        let scripted = catch_unwind(AssertUnwindSafe(|| {
            let Some(wire) = request.wire() else { return Some(self.follow_route(request)) };
            let screened = self.state.lock().screen(wire, request);
            screened.or_else(|| self.script.lock().as_mut()?(request))
        }));
        let fault = match scripted {
            Ok(Some(reply)) => return reply,
            Ok(None) => "the script has no reply left",
            Err(_) => "the script panicked",
        };
        self.state.lock().faults.push(format!("{fault} for {request:?}"));
        Reply::error(400, fault)
    }

    fn follow_route(&self, request: &Arc<Request>) -> Reply {
        self.state.lock().other_requests.push(Arc::clone(request));
        let route = self.state.lock().routes.get(request.route()).cloned();
        route.map_or_else(|| Reply::error(404, "Not found"), |answer| answer.lock()(request))
    }
}

impl State {
    /// Records the request, and answers it here if it is not for the script.
    fn screen(&mut self, wire: Wire, request: &Arc<Request>) -> Option<Reply> {
        self.requests.push(Arc::clone(request));
        if let Err(reason) = self.policy.check(wire, request, &self.issued) {
            match &mut self.rejections {
                Some(expected) => expected.push(reason.clone()),
                None => self.faults.push(format!("a provider would refuse this ({reason}): {request:?}")),
            }
            return Some(Reply::error(400, &reason));
        }
        self.window.is_some_and(|window| request.tokens() > window).then(Reply::overflow)
    }
}
