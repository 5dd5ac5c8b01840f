//! Search of the workspace and of the web.

use qed_config::Source;
use qed_draw::units::counted;
use qed_index::State;

use super::exam::Exam;
use super::exam::Level::{Fail, Warn};
use crate::search::{Health, Searcher};
use crate::setup::{Safety, is_settled};

const NOTHING_TO_INDEX: &str = "this directory is not indexed";

/// `None` where there can be no index. It reads all of one, and so only once.
fn health<'a>(exam: &'a Exam<'_>) -> Option<&'a Result<Health, String>> {
    let look = || {
        let Safety { sandbox, secrets, .. } = Safety::new(exam.flags, &exam.config).ok()?;
        Some(Searcher::new(&exam.config, &sandbox, &secrets).ok()?.health(true).map_err(|error| error.to_string()))
    };
    exam.search.get_or_init(look).as_ref()
}

pub fn index(exam: &Exam<'_>) -> String {
    let index = match health(exam) {
        None => return NOTHING_TO_INDEX.into(),
        Some(Ok(health)) => &health.index,
        Some(Err(error)) => {
            exam.note(Fail, exam.config.dirs.state.join("index"), error, "mend that, then run `qed index rebuild`");
            return "out of reach".into();
        }
    };
    index.problems.iter().for_each(|problem| exam.note(Fail, &index.database, problem, "run `qed index rebuild`"));
    match index.state {
        State::Missing => "none yet; the first search builds it".into(),
        State::Corrupt => "corrupt".into(),
        State::Busy | State::Ready => counted(index.files, "file"),
        State::Behind => {
            format!(
                "{}; the next search takes in {}",
                counted(index.files, "file"),
                counted(index.changed_files, "change")
            )
        }
    }
}

pub fn embeddings(exam: &Exam<'_>) -> String {
    let Some(Ok(Health { index, embeddings })) = health(exam) else { return NOTHING_TO_INDEX.into() };
    match (embeddings.backend, &embeddings.problem) {
        ("off", _) => {
            if exam.is_pointed {
                exam.blame(
                    Warn,
                    "index.embeddings",
                    "nothing is found by meaning",
                    "run `qed /unset index.embeddings`",
                );
            }
            return "off".into();
        }
        (_, None) => {}
        ("endpoint", Some(problem)) => exam.blame(Fail, "index.endpoint", problem, "correct it, or start its server"),
        (_, Some(problem)) if !embeddings.awaits_download => {
            exam.blame(
                Fail,
                "index.model",
                problem,
                "name a folder that holds a whole model, or run `qed /unset index.model`",
            );
        }
        (_, Some(problem)) if index.state == State::Missing || embeddings.running => return problem.clone(),
        (_, Some(problem)) => exam.blame(Warn, "index.model", problem, "run `qed index build` with the network on"),
    }
    embeddings.model.clone().unwrap_or_default()
}

pub fn retrieval(exam: &Exam<'_>) -> String {
    let Some(Ok(Health { index, embeddings })) = health(exam) else { return NOTHING_TO_INDEX.into() };
    let tool = match is_settled("workspace_search", exam.flags, &exam.config) {
        Some(true) => "agents have the tool",
        Some(false) => "the tool is ruled out",
        None => "agents get the tool with `--tools +workspace_search`",
    };
    match embeddings.model.is_some() && embeddings.problem.is_none() {
        true => format!("by word, symbol and meaning ({} of {} chunks); {tool}", index.embedded_chunks, index.chunks),
        false => format!("by word and symbol; {tool}"),
    }
}

pub async fn web(exam: &Exam<'_>) -> String {
    let is_on = |tool| is_settled(tool, exam.flags, &exam.config) == Some(true);
    let is_set = exam.config.effective().iter().any(|it| it.key.starts_with("web.") && it.source != Source::Default);
    if !is_set && !is_on("web_search") && !is_on("web_fetch") {
        return "not in use".into();
    }
    let (status, file) = (qed_web::Status::of(&exam.config).await, exam.origin("web"));
    status.problems.iter().for_each(|problem| exam.note(Fail, &file, problem, "correct it under `web`"));
    let (ready, unready): (Vec<_>, Vec<_>) = status.engines.iter().partition(|engine| engine.problem.is_none());
    // The engines stand in for one another.
    for engine in unready.iter().filter(|_| ready.is_empty()) {
        let problem = format!("the engine {}: {}", engine.name, engine.problem.as_deref().unwrap_or_default());
        exam.note(Fail, &file, problem, "mend that, or name another engine in `web.search`");
    }
    if let Some(reason) =
        status.no_browser.filter(|_| exam.config.settings.web.browser.is_some() && exam.config.settings.web.render)
    {
        exam.blame(Warn, "web.browser", reason, "correct the path, or run `qed /unset web.browser`");
    }
    let names: Vec<_> = ready.iter().map(|engine| &*engine.name).collect();
    if names.is_empty() { "no engine".into() } else { format!("searches with {}", names.join(", ")) }
}
