//! Keeps front ends up to date on the children of one call.

use std::sync::Arc;
use std::time::Duration;

use qed_agent::{Board, BoardRow, Event, Events, Mark, Status};

use crate::member::Member;
use crate::team::Team;

const PAUSE: Duration = Duration::from_millis(100);

/// Each member comes with the labels that it waits for. Returns once all have ended.
pub async fn show(team: Arc<Team>, members: Vec<(Arc<Member>, Vec<String>)>, events: Events) {
    let (id, mut bell) = (format!("subagents-{:08x}", fastrand::u32(..)), team.bell.subscribe());
    let have_ended = || members.iter().all(|(member, _)| member.has_ended());
    loop {
        bell.mark_unchanged();
        let is_final = have_ended();
        let rows = members.iter().map(|(member, after)| row(member, after)).collect();
        events.emit(Event::Board(Box::new(Board { id: id.clone(), title: "Subagents".into(), rows, is_final }))).await;
        if is_final {
            return;
        }
        let _ = tokio::time::timeout(PAUSE, team.until(have_ended)).await;
        let _ = bell.changed().await;
    }
}

fn row(member: &Member, after: &[String]) -> BoardRow {
    let (state, ending) = (member.state().into(), member.ending());
    let live = member.live.lock();
    let mark = match ending.as_ref().map(|ending| ending.status) {
        None if live.started.is_none() => Mark::Waiting,
        None => Mark::Working,
        Some(Status::Success) => Mark::Done,
        Some(Status::Cancelled | Status::InputRequired) => Mark::Held,
        Some(_) => Mark::Failed,
    };
    let detail = ending.map_or_else(|| live.doing.clone(), |ending| ending.reason.unwrap_or(ending.summary));
    BoardRow {
        label: member.label.clone(),
        after: after.to_vec(),
        mark,
        state,
        detail: first_line(&detail),
        elapsed_ms: live.took.or(live.started.map(|since| since.elapsed())).unwrap_or_default().as_millis() as u64,
        spend: live.usage.spend(),
    }
}

pub fn first_line(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().chars().take(160).collect()
}
