//! One request in flight, from the first byte sent to the finished message.

use std::mem;
use std::time::Duration;

use futures_util::FutureExt;
use reqwest::{Client, Request, RequestBuilder, Response, StatusCode};
use tokio::time::timeout;

use crate::draft::Draft;
use crate::sse::{Event, Splitter};
use crate::wire::codex::{Exchange, Sockets};
use crate::wire::{Framing, Wire};
use crate::{
    AssistantMessage, Authority, Delta, Departure, Failure, Llm, StopReason, Thinking, Ticket, Turn, http, quota,
    rejection, relay,
};

/// How long a server that has finished its reply is given for what may follow: usage, and the end of the body.
const GRACE: Duration = Duration::from_secs(5);

pub struct Reply {
    llm: Llm,
    wire: Box<dyn Wire>,
    splitter: Splitter,
    framing: Option<Box<dyn Framing>>,
    draft: Draft,
    departure: Option<Departure>,
    state: State,
    /// After `state`, so that the connection is closed before the turn passes on.
    turn: Option<Turn>,
}

enum State {
    Unsent(Box<Result<RequestBuilder, Failure>>),
    Streaming(Box<Response>),
    OnSocket(Box<Exchange>),
    Ended(Option<Failure>),
}

impl Reply {
    pub(crate) fn new(
        llm: Llm,
        wire: Box<dyn Wire>,
        request: Result<RequestBuilder, Failure>,
        thinking: Thinking,
        ticket: Ticket,
    ) -> Self {
        let mut draft = Draft::new(llm.model(), thinking);
        draft.ticket = ticket;
        Self {
            llm,
            framing: wire.framing(),
            wire,
            splitter: Splitter::default(),
            draft,
            departure: None,
            state: State::Unsent(Box::new(request)),
            turn: None,
        }
    }

    /// The reply so far. The arguments of its calls are filled in when it ends.
    pub fn message(&self) -> &AssistantMessage {
        self.draft.message()
    }

    /// What the next read from the network adds, or `None` at the end. The first call sends the request.
    ///
    /// If the future is dropped before it is ready, the reply can only be [aborted](Self::abort).
    pub async fn next(&mut self) -> Option<Vec<Delta>> {
        loop {
            let deltas = self.draft.take_deltas();
            if !deltas.is_empty() {
                return Some(deltas);
            }
            let step = match mem::replace(&mut self.state, State::Ended(None)) {
                State::Unsent(request) => self.send(*request).await,
                State::Streaming(response) => self.read(response).await,
                State::OnSocket(exchange) => self.read_socket(exchange).await,
                ended @ State::Ended(_) => {
                    self.state = ended;
                    return None;
                }
            };
            self.state = step.unwrap_or_else(|failure| self.end(Some(failure)));
        }
    }

    /// The whole message, once [`next`](Self::next) has returned `None`. Any sooner, it is an aborted one.
    pub fn finish(mut self) -> (AssistantMessage, Option<Failure>) {
        match &mut self.state {
            State::Ended(failure) if self.draft.message().stop_reason != StopReason::Pending => {
                (self.draft.take_message(), failure.take())
            }
            _ => (self.abort(), None),
        }
    }

    /// Hangs up, and keeps what has arrived.
    pub fn abort(mut self) -> AssistantMessage {
        self.hang_up();
        AssistantMessage { stop_reason: StopReason::Aborted, ..self.draft.take_message() }
    }

    fn hang_up(&mut self) {
        if self.draft.message().stop_reason == StopReason::Pending {
            self.draft.stop(StopReason::Aborted);
            self.draft.conclude(self.llm.model());
            self.draft.report(&self.llm);
        }
    }

    async fn send(&mut self, request: Result<RequestBuilder, Failure>) -> Result<State, Failure> {
        let (client, request) = request?.build_split();
        let mut request = request.map_err(|error| self.llm.http.failure(&error, true))?;
        if let Some(interceptor) = &self.llm.interceptor {
            Box::pin(crate::intercept::request(&**interceptor, &mut request)).await?;
        }
        self.turn = self.llm.turn().await;
        let Some(authority) = self.llm.credentials.authority.clone() else {
            return self.dispatch(&client, request).await;
        };
        // Boxed, so that a request with a plain key does not carry its state.
        Box::pin(self.send_under(&*authority, request)).await
    }

    /// A token can be withdrawn before it expires, so one that is refused is replaced, once.
    async fn send_under(&mut self, authority: &dyn Authority, mut request: Request) -> Result<State, Failure> {
        let mut spare = request.try_clone();
        loop {
            authority.authorize(&mut request, &self.llm.http).await?;
            // It may have moved the request to another host, for which another proxy applies.
            let client = self.llm.http.client_for(request.url(), self.llm.is_on_this_machine(), false)?;
            request = match (self.dispatch(&client, request).await, spare.take()) {
                (Err(refusal), Some(spare)) if rejection::is_unauthorized(&refusal) => {
                    match authority.replace_proof(&self.llm.http).await {
                        Ok(true) => spare,
                        Ok(false) => return Err(refusal),
                        Err(failure) => return Err(Failure { message: format!("{refusal}; {failure}"), ..failure }),
                    }
                }
                (sent, _) => return sent,
            };
        }
    }

    async fn dispatch(&mut self, client: &Client, request: Request) -> Result<State, Failure> {
        let (limit, llm, draft) = (self.idle_limit(), &self.llm, &mut self.draft);
        draft.is_under_way = true;
        self.departure = llm.options.meter.as_ref().and_then(|meter| meter.note_departure(llm.model(), &draft.ticket));
        if Sockets::are_used_by(llm) {
            // Boxed, so that other formats do not carry its state.
            let begun = unless_idle(limit, Box::pin(Exchange::begin(llm, &request, draft))).await;
            draft.is_under_way = !matches!(begun, Ok(Err(_)));
            if let Some(exchange) = begun.inspect_err(|_| llm.http.sockets().note_failure())?? {
                return Ok(State::OnSocket(Box::new(exchange)));
            }
        }
        let sent = match unless_idle(limit, client.execute(request)).await? {
            // Boxed, so that other requests do not carry its state.
            Ok(response) if relay::is_queued(llm, &response) => {
                Ok(Box::pin(relay::sit_out(llm, response, limit)).await?)
            }
            sent => sent,
        };
        draft.is_under_way = sent.as_ref().is_ok_and(|response| response.status().is_success());
        if let (Some(interceptor), Ok(response)) = (&llm.interceptor, &sent) {
            Box::pin(crate::intercept::response(&**interceptor, response)).await;
        }
        Ok(State::Streaming(Box::new(accepted(llm, sent, draft).await?)))
    }

    /// Takes in one read.
    async fn read(&mut self, mut response: Box<Response>) -> Result<State, Failure> {
        let chunk = if self.draft.has_stopped() {
            timeout(GRACE.min(self.idle_limit()), response.chunk()).await.ok().and_then(Result::ok).flatten()
        } else {
            let broken = |error| Failure::transient(format!("the connection broke: {}", http::root_cause(&error)));
            unless_idle(self.idle_limit(), response.chunk()).await?.map_err(broken)?
        };
        let Some(chunk) = chunk else { return self.end_of_body().map(|()| self.end(None)) };
        // An error in place of the first event is a refusal, like one in the status.
        self.feed(&chunk).inspect_err(|_| self.draft.is_under_way = false)?;
        if !self.draft.is_over() {
            return Ok(State::Streaming(response));
        }
        // Only a connection whose body was read to the end is used again.
        tokio::spawn(timeout(GRACE, async move { while let Ok(Some(_)) = response.chunk().await {} }));
        Ok(self.end(None))
    }

    /// Waits for one event, and takes in with it all that have arrived.
    async fn read_socket(&mut self, mut exchange: Box<Exchange>) -> Result<State, Failure> {
        let mut arrived = Some(unless_idle(self.idle_limit(), exchange.next()).await.flatten());
        while let Some(event) = arrived {
            let event = event.inspect_err(|_| self.llm.http.sockets().note_failure())?;
            self.llm.interceptor.iter().for_each(|interceptor| interceptor.event(&event));
            self.wire.decode(&event, &mut self.draft).inspect_err(|_| self.draft.is_under_way = false)?;
            self.draft.check_size()?;
            if self.draft.is_over() {
                let ended = self.end(None);
                exchange.finish(&self.llm, self.draft.message());
                return Ok(ended);
            }
            arrived = exchange.next().now_or_never();
        }
        Ok(State::OnSocket(exchange))
    }

    fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let Self { splitter, framing, wire, draft, llm, .. } = self;
        let mut handle = |Event { data, is_error }: Event<'_>| match data {
            _ if draft.is_over() => Ok(()),
            _ if is_error => Err(rejection::in_stream(data)),
            _ => {
                llm.interceptor.iter().for_each(|interceptor| interceptor.event(data));
                wire.decode(data, draft).and_then(|()| draft.check_size())
            }
        };
        match framing {
            Some(framing) => framing.feed(bytes, &mut handle),
            None => splitter.feed(bytes, handle),
        }
    }

    fn end_of_body(&mut self) -> Result<(), Failure> {
        // Some servers leave their last event unterminated. One that was cut short fails to parse.
        let last = if self.framing.is_none() { self.feed(b"\n\n") } else { Ok(()) };
        if self.draft.has_stopped() {
            return Ok(());
        }
        last?;
        match rejection::of_stray_text(&self.splitter.stray(), self.splitter.has_seen_events()) {
            Some(refusal) => {
                self.draft.is_under_way = false;
                Err(refusal)
            }
            None if self.llm.model().compat.supports_finish_reason => {
                Err(Failure::transient("the connection closed before the reply was finished"))
            }
            None => Ok(()),
        }
    }

    fn idle_limit(&self) -> Duration {
        self.llm.options.idle_timeout.unwrap_or(Duration::MAX)
    }

    fn end(&mut self, failure: Option<Failure>) -> State {
        self.turn = None;
        let failure = failure.map(|failure| rejection::present(failure, self.llm.model(), &self.llm.credentials));
        self.wire.flush(&mut self.draft);
        if let Some(failure) = &failure {
            self.draft.fail(&failure.message);
        }
        self.draft.conclude(self.llm.model());
        self.draft.report(&self.llm);
        self.departure = None;
        State::Ended(failure)
    }
}

/// However its reader goes away, the meter hears of it.
impl Drop for Reply {
    fn drop(&mut self) {
        self.hang_up();
    }
}

/// The response, unless it is a refusal. Either may say how much of a plan is used.
pub(crate) async fn accepted(
    llm: &Llm,
    sent: reqwest::Result<Response>,
    draft: &mut Draft,
) -> Result<Response, Failure> {
    let mut response = sent.map_err(|error| llm.http.failure(&error, llm.is_on_this_machine()))?;
    draft.quota = quota::in_headers(|name| http::header(response.headers(), name));
    if response.status().is_success() || response.status() == StatusCode::SWITCHING_PROTOCOLS {
        return Ok(response);
    }
    // The status says enough if the explanation stalls or breaks off.
    let mut body = Vec::new();
    let _ = timeout(GRACE, async {
        while body.len() < rejection::MAX_BODY
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    })
    .await;
    Err(rejection::of_response(response.status(), response.headers(), &String::from_utf8_lossy(&body)))
}

pub(crate) async fn unless_idle<F: Future>(limit: Duration, work: F) -> Result<F::Output, Failure> {
    let silent = |_| Failure::transient(format!("timed out: the server sent nothing for {limit:?}"));
    timeout(limit, work).await.map_err(silent)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;
    use tokio::net::TcpListener;

    use super::*;
    use crate::{Allowance, Api, Bill, CostStatus, Credentials, Http, Meter, Model, Options, Request};

    #[derive(Debug, Default)]
    struct Statuses(Mutex<Vec<Option<CostStatus>>>);

    impl Meter for Statuses {
        fn admit(&self, _: &Model, _: &Request<'_>, _: &Ticket) -> Result<Allowance, Failure> {
            Ok(Allowance::default())
        }

        fn record(&self, bill: &Bill<'_>) {
            self.0.lock().push(bill.status);
        }
    }

    #[tokio::test]
    async fn a_reply_that_is_given_up_is_reported_once_and_has_a_cost_only_if_it_was_sent() {
        let (listener, meter) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Statuses>::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Model::new("test", "m", Api::OpenaiCompletions, &url);
        let options = Options { meter: Some(meter.clone()), ..Options::default() };
        let llm = Llm::new(model, Credentials::default(), Http::new(Some(url)), options);
        let request =
            Request { messages: &[], thinking: Thinking::Off, session_id: "s", max_tokens: None, cache: true };

        drop(llm.reply(request));
        assert_eq!(llm.reply(request).abort().usage.unpriced_requests, 0);
        let mut sent = llm.reply(request);
        tokio::select! {
            _ = sent.next() => panic!("nobody answers"),
            _ = listener.accept() => drop(sent),
        }
        assert_eq!(*meter.0.lock(), [None, None, Some(CostStatus::Unknown)]);
    }
}
