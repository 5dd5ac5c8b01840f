//! Messages that arrive while the agent works.

use std::collections::VecDeque;

use qed_llm::Part;
use tokio::sync::watch;

use crate::Event;

/// When waiting messages reach the model.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Steering cuts a streaming reply and skips calls that have not started. Otherwise it waits for the turn's end.
    pub steering_interrupts: bool,
    pub all_steering_at_once: bool,
    pub all_follow_ups_at_once: bool,
}

/// Steering changes the work in hand. A follow-up waits until that work is done.
#[derive(Clone)]
pub struct Inbox {
    timing: Timing,
    queues: watch::Sender<Queues>,
}

#[derive(Default)]
struct Queues {
    steering: VecDeque<Vec<Part>>,
    follow_ups: VecDeque<Vec<Part>>,
    is_ringing: bool,
}

/// For a hook that keeps steering of its own, which it says before a request. Ringing counts as steering that waits.
pub struct Bell(watch::Sender<Queues>);

impl Bell {
    pub fn set(&self, rings: bool) {
        self.0.send_if_modified(|queues| std::mem::replace(&mut queues.is_ringing, rings) != rings);
    }
}

impl Queues {
    fn has_steering(&self) -> bool {
        self.is_ringing || !self.steering.is_empty()
    }
}

impl Queues {
    fn is_empty(&self) -> bool {
        self.steering.is_empty() && self.follow_ups.is_empty()
    }
}

impl Inbox {
    pub fn new(timing: Timing) -> Self {
        Self { timing, queues: watch::Sender::default() }
    }

    pub fn steer(&self, message: Vec<Part>) {
        self.queues.send_modify(|queues| queues.steering.push_back(message));
    }

    pub fn follow_up(&self, message: Vec<Part>) {
        self.queues.send_modify(|queues| queues.follow_ups.push_back(message));
    }

    pub fn bell(&self) -> Bell {
        Bell(self.queues.clone())
    }

    /// Takes back everything that was not delivered.
    pub fn clear(&self) -> Vec<Vec<Part>> {
        let Queues { steering, follow_ups, .. } = self.queues.send_replace(Queues::default());
        steering.into_iter().chain(follow_ups).collect()
    }

    /// The event that shows what is waiting.
    pub fn update(&self) -> Event {
        let (steering, follow_up) = self.texts();
        Event::QueueUpdate { steering, follow_up }
    }

    /// The words of the steering, and of the follow-ups.
    pub fn texts(&self) -> (Vec<String>, Vec<String>) {
        let queues = self.queues.borrow();
        let texts = |queue: &VecDeque<Vec<Part>>| queue.iter().map(|message| Part::join(message)).collect();
        (texts(&queues.steering), texts(&queues.follow_ups))
    }

    /// The bytes of each message that waits.
    pub fn sizes(&self) -> Vec<usize> {
        let queues = self.queues.borrow();
        queues.steering.iter().chain(&queues.follow_ups).map(|message| Self::size_of(message)).collect()
    }

    pub fn size_of(message: &[Part]) -> usize {
        message.iter().map(|(Part::Text { text: bytes } | Part::Image { data: bytes, .. })| bytes.len()).sum()
    }

    /// Takes what waits in an inbox that was made with older settings.
    pub fn succeed(&self, earlier: &Self) {
        self.queues.send_replace(earlier.queues.send_replace(Queues::default()));
    }

    pub(crate) fn take_steering(&self) -> Vec<Vec<Part>> {
        // A message left waiting would at once cut the reply to the one delivered.
        let all = self.timing.all_steering_at_once || self.timing.steering_interrupts;
        self.take(all, |queues| &mut queues.steering)
    }

    pub(crate) fn take_follow_ups(&self) -> Vec<Vec<Part>> {
        self.take(self.timing.all_follow_ups_at_once, |queues| &mut queues.follow_ups)
    }

    pub(crate) fn has_steering(&self) -> bool {
        self.queues.borrow().has_steering()
    }

    pub(crate) fn interrupts(&self) -> bool {
        self.timing.steering_interrupts && self.has_steering()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queues.borrow().is_empty()
    }

    /// Returns once any message waits.
    pub async fn arrival(&self) {
        let _ = self.queues.subscribe().wait_for(|queues| !queues.is_empty()).await;
    }

    /// Returns once a message waits that is to cut short the work in hand.
    pub async fn interruption(&self) {
        let interrupts = |queues: &Queues| self.timing.steering_interrupts && queues.has_steering();
        // The channel cannot close while `self` holds its sender.
        let _ = self.queues.subscribe().wait_for(interrupts).await;
    }

    fn take(&self, all: bool, queue: fn(&mut Queues) -> &mut VecDeque<Vec<Part>>) -> Vec<Vec<Part>> {
        let mut taken = Vec::new();
        self.queues.send_modify(|queues| {
            let queue = queue(queues);
            taken.extend(queue.drain(..if all { queue.len() } else { queue.len().min(1) }));
        });
        taken
    }
}
