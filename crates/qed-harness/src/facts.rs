//! What the model is told of a world that changes: the date, and the state of the repository.

use std::time::Duration;

use jiff::tz::TimeZone;
use parking_lot::Mutex;
use qed_agent::{Conversation, Hook, Run, Stop, async_trait};
use qed_config::ContextSettings;
use qed_git::Repository;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

const DATE: &str = "date";
const GIT: &str = "git";
const GIT_STATUS: &str = "git_status";

/// How long the first request waits for an answer that git normally gives in two milliseconds.
const PATIENCE: Duration = Duration::from_millis(40);

type Fact = (&'static str, Option<String>);

pub struct Facts {
    settings: ContextSettings,
    /// Questions to git whose answers will join a later request.
    late: Mutex<Vec<AbortOnDropHandle<Fact>>>,
}

impl Facts {
    pub fn new(settings: ContextSettings) -> Self {
        Self { settings, late: Mutex::default() }
    }

    /// Called once for each prompt, before it is saved, so that the user has the last word.
    pub async fn refresh(&self, conversation: &Conversation) -> Result<(), Stop> {
        let asked = std::env::var("QED_GIT_WAIT_MS").ok().and_then(|millis| millis.parse::<u16>().ok());
        let deadline = Instant::now() + asked.map_or(PATIENCE, |millis| Duration::from_millis(millis.into()));
        let (mut known, mut awaited, mut late) = (Vec::new(), Vec::new(), Vec::new());
        match Repository::discover(&conversation.cwd).filter(|_| self.settings.git) {
            Some(repository) => {
                // The slower of the two starts first.
                let changes = ask(status(repository.clone(), self.settings.git_status_lines));
                let is_small = repository.is_small();
                awaited.push(ask(history(repository, self.settings.git_commits)));
                if is_small { awaited.push(changes) } else { late.push(changes) }
            }
            None => known.extend([(GIT, None), (GIT_STATUS, None)]),
        }
        for mut question in awaited {
            match timeout_at(deadline, &mut question).await {
                Ok(answer) => known.extend(answer),
                Err(_) => late.push(question),
            }
        }
        known.insert(0, (DATE, self.settings.date.then(today)));
        *self.late.lock() = late;
        Ok(conversation.tell(known)?)
    }
}

#[async_trait]
impl Hook for Facts {
    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        let answered: Vec<_> = self.late.lock().extract_if(.., |question| question.is_finished()).collect();
        for answer in answered {
            run.conversation.tell(answer.await)?;
        }
        Ok(())
    }
}

/// The system's own look-up first lists every zone there is, which takes a fifth of a whole run's system calls.
fn today() -> String {
    let file = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok()).flatten();
    let zone = file.and_then(|file| TimeZone::tzif("Local", &file).ok()).unwrap_or_else(TimeZone::system);
    jiff::Timestamp::now().to_zoned_datetime(zone).date().to_string()
}

fn ask(question: impl Future<Output = Fact> + Send + 'static) -> AbortOnDropHandle<Fact> {
    AbortOnDropHandle::new(tokio::spawn(question))
}

async fn history(repository: Repository, count: usize) -> Fact {
    let Ok(head) = repository.head().await else { return (GIT, None) };
    let commits = if count == 0 { Vec::new() } else { repository.commits(count).await.unwrap_or_default() };
    let mut text = format!("Branch: {head}");
    if !commits.is_empty() {
        text += &format!("\nLatest commits:\n{}", commits.join("\n"));
    }
    (GIT, Some(text))
}

async fn status(repository: Repository, max_lines: usize) -> Fact {
    let changes = if max_lines == 0 { None } else { repository.status().await.ok() };
    let describe = |mut changes: Vec<String>| {
        if changes.len() > max_lines {
            let hidden = changes.drain(max_lines..).count();
            changes.push(format!("and {hidden} more"));
        }
        if changes.is_empty() { "clean".to_owned() } else { changes.join("\n") }
    };
    (GIT_STATUS, changes.map(describe))
}
