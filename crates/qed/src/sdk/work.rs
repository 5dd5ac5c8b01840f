//! A prompt or command under way. It runs as a task, so that it ends in good order even if its handle is dropped.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use futures_util::Stream;
use futures_util::future::BoxFuture;
use qed_agent::{Answer, Asked, CancellationToken, Event, Question, Stop};
use qed_llm::Part;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::{Error, Session};
use crate::setup::Wired;

const UNREAD_EVENTS: usize = 64;

pub type Answerer = Box<dyn FnMut(Question) -> BoxFuture<'static, Option<Answer>> + Send>;

/// What the harness says, and who answers it.
pub struct Listener {
    pub events: mpsc::Receiver<Event>,
    pub questions: Option<(mpsc::Receiver<Asked>, Answerer)>,
}

pub struct Shared {
    pub wired: Wired,
    /// Held by the task at work. The next one waits here while a dropped one ends.
    listener: Mutex<Listener>,
    tasks: TaskTracker,
}

impl Shared {
    pub fn new(wired: Wired, listener: Listener) -> Self {
        Self { wired, listener: Mutex::new(listener), tasks: TaskTracker::new() }
    }

    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        self.attend(self.wired.close("quit"), mpsc::channel(1).0).await;
    }

    async fn attend<T>(&self, job: impl Future<Output = T>, audience: mpsc::Sender<Event>) -> T {
        let Listener { events, questions } = &mut *self.listener.lock().await;
        let done = CancellationToken::new();
        let work = async {
            let _done = done.drop_guard_ref();
            let result = job.await;
            crate::renewals_saved().await;
            result
        };
        let relay = async {
            while let Some(event) = tokio::select! {
                biased;
                event = events.recv() => event,
                () = done.cancelled() => None,
            } {
                // With nobody listening, events are dropped.
                let _ = audience.send(event).await;
            }
        };
        tokio::join!(work, relay, done.run_until_cancelled(answer(questions))).0
    }
}

async fn answer(questions: &mut Option<(mpsc::Receiver<Asked>, Answerer)>) {
    let Some((questions, answerer)) = questions else { return };
    while let Some(Asked { question, mut reply }) = questions.recv().await {
        let answer = tokio::select! {
            biased;
            () = reply.closed() => None,
            answer = async { answerer(question).await } => answer,
        };
        if let Some(answer) = answer {
            let _ = reply.send(answer);
        }
    }
}

/// A prompt or command that has started. Read its events with [`next`](Self::next) or as a [`Stream`], and `.await`
/// it for the result, which skips any events that are left.
///
/// It pauses while its events go unread, and is cancelled when it is dropped. A panic in a tool or hook is passed on
/// to whoever awaits it.
#[must_use = "work is cancelled when it is dropped"]
pub struct Work<'session, T> {
    events: mpsc::Receiver<Event>,
    task: JoinHandle<Result<T, Error>>,
    control: Control,
    session: PhantomData<&'session mut Session>,
}

impl<T: Send + 'static> Work<'_, T> {
    pub(super) fn start<F>(shared: &Arc<Shared>, job: impl FnOnce(Arc<Shared>, CancellationToken) -> F) -> Self
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let (sender, events) = mpsc::channel(UNREAD_EVENTS);
        let control = Control { shared: Arc::downgrade(shared), cancel: CancellationToken::new() };
        let job = Box::pin(job(shared.clone(), control.cancel.clone()));
        let owner = shared.clone();
        let task = shared.tasks.spawn(async move { owner.attend(job, sender).await });
        Self { events, task, control, session: PhantomData }
    }
}

impl<T> Work<'_, T> {
    /// The next event, or `None` once the work is over. It is safe to cancel, as in `select!`.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// The way to steer or cancel this work, from any task.
    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

impl<T> Stream for Work<'_, T> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
    }
}

impl<'session, T: Send + 'session> IntoFuture for Work<'session, T> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'session, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            self.events.close();
            match (&mut self.task).await.map_err(|ended| ended.try_into_panic()) {
                Ok(result) => result,
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                Err(Err(_)) => Err(Stop::cancelled().into()),
            }
        })
    }
}

impl<T> Drop for Work<'_, T> {
    fn drop(&mut self) {
        self.control.cancel();
    }
}

/// Steers or cancels a piece of [`Work`].
#[derive(Clone)]
pub struct Control {
    shared: Weak<Shared>,
    cancel: CancellationToken,
}

impl Control {
    /// Changes the work in hand. If the work is over, see [`Session::take_unsent`].
    pub fn steer(&self, text: impl Into<String>) {
        if let Some(shared) = self.shared.upgrade() {
            shared.wired.harness.conversation.inbox.steer(vec![Part::text(text)]);
        }
    }

    /// Adds a message for when the model would otherwise be done.
    pub fn follow_up(&self, text: impl Into<String>) {
        if let Some(shared) = self.shared.upgrade() {
            shared.wired.harness.conversation.inbox.follow_up(vec![Part::text(text)]);
        }
    }

    /// Ends the work. A prompt's outcome is then [`Cancelled`](crate::Status::Cancelled). Later work is not affected.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}
