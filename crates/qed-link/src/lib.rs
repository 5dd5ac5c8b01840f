//! What a front end and the host of a conversation say to each other. All of it is data, so the two can be apart.

mod programs;

use std::path::PathBuf;

use qed_agent::{Answer, Arguments, Event, Offered, Question, Report};
use qed_config::Settings;
use qed_llm::{Spend, Thinking};
pub use qed_session::{Bookmark, Page};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

pub use self::programs::{Meanwhile, Request, Task};

/// A screen that falls this far behind slows the run, and costs no memory.
const BACKLOG: usize = 64;

/// A command's report, or why there is none.
pub type Reported = Result<Report, String>;

/// From the screen. When it hangs up, the host winds up.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// A prompt, a slash command or a `!` line. During a run, a prompt steers or follows up, and the others wait.
    Send {
        text: String,
        follows_up: bool,
    },
    /// Another screen has taken over the link. It gets `Loaded` and `Session` afresh.
    Join,
    /// Cancels the work in hand, and returns what was waiting.
    Interrupt,
    /// Returns what is waiting.
    TakeBack,
    Answer {
        id: u64,
        answer: Option<Answer>,
    },
    /// Runs a slash command at once, for its data.
    Query {
        id: u64,
        name: String,
        arguments: Arguments,
    },
    /// Asks for the page that a page's `earlier` names.
    Earlier(Bookmark),
    /// Ends in one `Update::Answered`, after any `Finished`. Tasks start in the order in which they come.
    Submit {
        id: u64,
        task: Task,
    },
    /// For the extensions' components: a key, a size, or what to draw.
    Extension(serde_json::Value),
    /// Cancels one task, whether it waits or is at work.
    Cancel(u64),
    /// Ends in one `Update::Replied`.
    Request {
        id: u64,
        request: Request,
    },
}

/// From the host.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Loaded(Box<Loaded>),
    /// The end of another session or branch, in place of all that was shown.
    Session(Page),
    Earlier(Page),
    Status(Status),
    /// Work on a line that was sent has begun. Events follow, and then `Finished`.
    Started(String),
    Event(Event),
    Finished(Reported),
    /// The lines that wait for the work in hand, besides those of `Event::QueueUpdate`.
    Waiting(Vec<String>),
    /// Lines that were not sent after all, for the editor.
    Returned(Vec<String>),
    Question {
        id: u64,
        question: Question,
    },
    Withdrawn {
        id: u64,
    },
    Answered {
        id: u64,
        reported: Reported,
    },
    /// As text, since it can be a whole session, which as a tree of values would be many times the size.
    Replied {
        id: u64,
        json: Result<Box<RawValue>, String>,
    },
    /// A line that was sent during a run, and needed no waiting.
    Reported {
        line: String,
        reported: Reported,
    },
}

/// What the conversation runs with. It comes again whenever any of it changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub cwd: PathBuf,
    pub settings: Settings,
    pub instructions: Vec<PathBuf>,
    pub commands: Vec<Offered>,
    /// Every tool, and whether it is on.
    pub tools: Vec<(String, bool)>,
    /// Theme files, those that win a clash of names first.
    pub themes: Vec<PathBuf>,
    pub sandbox: String,
}

/// How things stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub session_id: String,
    pub session_name: Option<String>,
    /// Where it is or will be saved.
    pub session_file: Option<PathBuf>,
    pub branch: Option<String>,
    /// `None` while there is no usable model.
    pub model: Option<ModelInUse>,
    pub context_tokens: u64,
    /// How much of the last request came from the provider's cache.
    pub cached_percent: Option<u64>,
    /// This session's, with its subagents'.
    pub current: Spend,
    /// Every session's since midnight.
    pub today: Spend,
    pub subagents: Spend,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelInUse {
    pub provider: String,
    pub id: String,
    /// `None` for a model that does not think.
    pub thinking: Option<Thinking>,
    pub context_window: u64,
    pub sees_images: bool,
}

pub struct ScreenEnd {
    pub orders: mpsc::UnboundedSender<Order>,
    pub updates: mpsc::Receiver<Update>,
}

pub struct HostEnd {
    pub orders: mpsc::UnboundedReceiver<Order>,
    pub updates: mpsc::Sender<Update>,
}

/// A link within one process.
pub fn pair() -> (ScreenEnd, HostEnd) {
    let (send_order, orders) = mpsc::unbounded_channel();
    let (send_update, updates) = mpsc::channel(BACKLOG);
    (ScreenEnd { orders: send_order, updates }, HostEnd { orders, updates: send_update })
}
