//! A front end for work that has agents and questions, but no conversation of its own.

use std::io;

use qed_agent::{Asked, Event};
use qed_config::Config;
use qed_files::os::AsFd;
use tokio::sync::mpsc::Receiver;

use super::console::{Console, Format, look, write_all};
use super::view::View;
use super::{FRAME, dialog};

/// Writes to standard error alone, so that standard output is left for the result.
pub async fn oversee<T>(
    mut console: Console,
    config: &Config,
    (mut events, mut questions): (Receiver<Event>, Receiver<Asked>),
    work: impl Future<Output = T>,
) -> T {
    let terminal = look(io::stderr().as_fd(), config.settings.color);
    console.format = Format::Text;
    let mut view = View::new(console, config, terminal.is_some());
    let flush = |view: &mut View| drop(write_all(io::stderr().as_fd(), &std::mem::take(&mut view.pending).stderr));
    let mut work = std::pin::pin!(work);
    let done = loop {
        tokio::select! {
            biased;
            Some(event) = events.recv() => view.event(&event),
            done = &mut work => break done,
            Some(asked) = questions.recv() => {
                std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| view.event(&event));
                view.frame("");
                view.clear_live_area();
                flush(&mut view);
                let color = terminal.as_ref().is_some_and(|look| look.color);
                // The work goes on, so that it can withdraw its question.
                let mut asking = std::pin::pin!(dialog::put(asked, color, config.settings.external_editor.clone()));
                tokio::select! {
                    biased;
                    () = &mut asking => {}
                    done = &mut work => {
                        asking.await;
                        break done;
                    }
                }
            }
            () = tokio::time::sleep(FRAME), if view.is_live() => {}
        }
        view.frame("");
        flush(&mut view);
    };
    std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| view.event(&event));
    view.close_live_area();
    flush(&mut view);
    done
}
