//! A mission as it runs, in the shell.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use qed_agent::{Board, CommandError, Event, Report};
use qed_draw::Line;
use qed_files::os::AsFd;
use qed_runner::Record;
use qed_runner::views::{self, Standing, Watch};
use qed_tui::{Live, LiveOptions};
use serde_json::json;

use super::desk::Desk;
use crate::families::Exit;
use crate::front::{look, write_all};

pub const FRAME: Duration = Duration::from_millis(100);

/// Shows the graph on a terminal for as long as `work` lasts. Elsewhere, --verbose shows the log.
pub async fn beside<T>(
    desk: &Desk,
    id: &str,
    work: impl Future<Output = Result<T, CommandError>>,
) -> Result<T, CommandError> {
    let (console, journal) = (&desk.call.console, &desk.journal);
    let look = look(io::stderr().as_fd(), !desk.call.flags.io.no_color).filter(|_| !console.quiet && !console.verbose);
    let mut live = look.map(|look| Live::new(look, LiveOptions { show_thinking: false, show_answer: false }));
    let (mut watch, mut told) = (Watch::default(), HashSet::new());
    watch.news(journal, id)?;
    let mut show = |is_last: bool| {
        let (news, record) = (watch.news(journal, id)?, journal.get(id)?);
        if let Some(live) = &mut live {
            crate::front::look(io::stderr().as_fd(), false).inspect(|look| live.resize(look.width, look.height));
            live.event(&Event::Board(Box::new(Board { is_final: is_last, ..watch.board(journal, &record) })));
            let _ = write_all(io::stderr().as_fd(), live.frame().as_bytes());
        } else {
            news.iter().for_each(|line| console.progress(&qed_draw::harmless(&views::log_line(line))));
            let unfit = views::unfit(journal, &record).into_iter();
            unfit.filter(|reason| told.insert(reason.clone())).for_each(|reason| console.warn(&reason));
        }
        Ok::<_, CommandError>(())
    };
    let mut work = std::pin::pin!(work);
    let mut frames = tokio::time::interval_at(tokio::time::Instant::now() + FRAME, FRAME);
    frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let worked = loop {
        tokio::select! {
            worked = &mut work => break worked,
            _ = frames.tick() => show(false)?,
        }
    };
    show(true)?;
    let _ = write_all(io::stderr().as_fd(), live.map(Live::finish).unwrap_or_default().as_bytes());
    worked
}

pub async fn tree(desk: &Desk, record: &Record, follow: bool) -> Exit {
    if follow {
        beside(desk, &record.id, at_rest(desk, &record.id, || Ok(()))).await?;
        return desk.call.print(&views::show(&desk.journal, &*desk.journal.get(&record.id)?));
    }
    let mut watch = Watch::default();
    watch.news(&desk.journal, &record.id)?;
    let (board, look) = (watch.board(&desk.journal, record), look(io::stdout().as_fd(), !desk.call.flags.io.no_color));
    let rows =
        qed_tui::board_rows(&board, Duration::ZERO, usize::MAX, look.as_ref().map_or(usize::MAX, |look| look.width));
    match look.filter(|_| !desk.call.flags.io.json) {
        Some(look) => write_all(io::stdout().as_fd(), qed_draw::paint_all(&rows, look.color).as_bytes())
            .map(|()| 0)
            .map_err(CommandError::failed),
        None => {
            desk.call.print(&Report::text(rows.iter().map(Line::text).collect::<Vec<_>>().join("\n"), json!(board)))
        }
    }
}

/// With --json, one document, or when following one a line.
pub async fn logs(desk: &Desk, id: &str, task: Option<&str>, follow: bool) -> Exit {
    let mut watch = Watch::default();
    let mut news = || {
        let lines = watch.news(&desk.journal, id)?.into_iter();
        Ok::<Vec<_>, CommandError>(lines.filter(|line| task.is_none() || line.task.as_deref() == task).collect())
    };
    if !follow {
        let lines = news()?;
        return desk
            .call
            .print(&Report::text(lines.iter().map(views::log_line).collect::<Vec<_>>().join("\n"), json!(lines)));
    }
    let print = || {
        news()?.iter().try_for_each(|line| desk.call.print(&Report::text(views::log_line(line), json!(line))).map(drop))
    };
    at_rest(desk, id, print).await.map(|()| 0)
}

async fn at_rest(
    desk: &Desk,
    id: &str,
    mut meanwhile: impl FnMut() -> Result<(), CommandError>,
) -> Result<(), CommandError> {
    loop {
        let is_moving = Standing::is_moving(&desk.journal, &*desk.journal.current(id)?);
        meanwhile()?;
        if !is_moving {
            return Ok(());
        }
        tokio::time::sleep(FRAME).await;
    }
}
