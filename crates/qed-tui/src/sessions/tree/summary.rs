//! Offers a summary of the branch that is about to be left.

use crate::desk::{Desk, Effect};
use crate::dialogs::{Menu, Step, Typing, option};

const NONE: &str = "No summary";
const PLAIN: &str = "Summarise";
const FOCUSED: &str = "Summarise, with a focus";

/// Runs `line` as chosen, and closes the tree. Cancelling goes back to the tree.
pub fn offer(line: String, desk: &mut Desk) {
    let run = |line, desk: &mut Desk| desk.effects.extend([Effect::Close, Effect::Run(line)]);
    if desk.settings().branch_summary.skip_prompt {
        return run(line, desk);
    }
    let options = vec![
        option(NONE, "The model hears nothing of it"),
        option(PLAIN, "What it tried, and what it taught"),
        option(FOCUSED, "You say what matters"),
    ];
    desk.open(Menu::new("The branch that you leave", options, move |step, desk| match step {
        Step::Chosen(NONE) => run(line.clone(), desk),
        Step::Chosen(PLAIN) => run(format!("{line} --summarize"), desk),
        Step::Chosen(_) => {
            let line = line.clone();
            desk.open(Typing::new("Summary", "What should it keep?", move |focus, desk| {
                focus.into_iter().for_each(|focus| run(format!("{line} --summarize {focus}"), desk));
            }));
        }
        _ => {}
    }));
}
