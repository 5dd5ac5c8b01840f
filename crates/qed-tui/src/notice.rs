//! One-line notes on how a run is going.

use std::path::Path;
use std::time::Duration;

use qed_agent::{CheckPhase, Event, Verdict};

use crate::call::{headline, one_line, title};
use qed_draw::Look;
use qed_draw::style::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, PLAIN};
use qed_draw::{Line, paint_all};
use qed_draw::{Style, units};
use qed_llm::{Part, Usage};

/// A line of plain text, without a line feed, for an event that is worth one in a log.
pub fn progress_line(event: &Event, cwd: &Path) -> Option<String> {
    let line = match event {
        Event::ToolExecutionStart { tool_name, args, .. } => Line::new("→ ", PLAIN).then(&title(tool_name, args, cwd)),
        Event::ToolExecutionEnd { tool_name, result, is_error, duration_ms, .. } => {
            let time = duration_ms.filter(|millis| *millis >= 100).map(Duration::from_millis).map(units::duration);
            let mark = Line::new(if *is_error { "✗" } else { "✓" }, PLAIN);
            // A tool says what is wrong first, and a command last.
            let text = if *is_error { Part::join(&result.content) } else { String::new() };
            let mut lines = text.trim().lines();
            let error = if tool_name == "bash" { lines.next_back() } else { lines.next() };
            let line = headline(mark, &Line::new(tool_name, PLAIN), time, usize::MAX);
            line.with("  ", PLAIN).with(&one_line(error.unwrap_or_default()), PLAIN).trimmed_end()
        }
        _ => notice(event)?,
    };
    Some(line.cut(usize::MAX).text())
}

/// The first line of `text` gives the verdict, which on a terminal cannot be missed.
pub fn receipt(text: &str, verdict: Verdict, look: Option<&Look>) -> String {
    let Some(look) = look else { return format!("{}\n", qed_draw::harmless(text)) };
    let color = verdict_style(verdict);
    let lines = text.lines().enumerate().map(|(index, line)| {
        let (label, fact) = line.split_at(line.find(' ').unwrap_or(0));
        Line::new("┃ ", color).with(label, DIM).with(fact, if index == 0 { color.bold() } else { PLAIN })
    });
    paint_all(&std::iter::once(Line::default()).chain(lines).collect::<Vec<_>>(), look.color)
}

pub(crate) fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Verified => GOOD,
        Verdict::Failed | Verdict::Blocked => BAD,
        Verdict::NeedsReview | Verdict::Unchecked => CAUTION,
        Verdict::Unbroken => ACCENT,
    }
}

pub(crate) fn phase(phase: CheckPhase) -> &'static str {
    match phase {
        CheckPhase::Before => "before the work",
        CheckPhase::After => "after the work",
        CheckPhase::PutBack => "with the tests put back",
        CheckPhase::Control => "in a plain copy",
        CheckPhase::NewTests => "new tests on the starting code",
        CheckPhase::Proposed => "proposed by the model",
    }
}

/// What a run took.
pub(crate) fn summary(elapsed: Duration, turns: u32, usage: &Usage) -> String {
    let (sent, output) = (usage.prompt_tokens(), usage.output);
    let parts = [
        Some(units::duration(elapsed)),
        Some(units::counted(turns as usize, "turn")),
        (sent + output > 0).then(|| format!("{} in, {} out", units::tokens(sent), units::tokens(output))),
        (usage.cache_read > 0).then(|| format!("{}% cached", usage.cache_read * 100 / sent)),
        usage.spend().told(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// The note for a check, a retry, a compaction or a warning.
pub(crate) fn notice(event: &Event) -> Option<Line> {
    let caution = |mark, text: &str| Line::new(mark, CAUTION).with(text, PLAIN);
    Some(match event {
        Event::AutoRetryStart(retry) | Event::SummarizationRetryScheduled(retry) => {
            let delay = units::duration(Duration::from_millis(retry.delay_ms));
            let plan = format!("Retry {} of {} in {delay}: ", retry.attempt, retry.max_attempts);
            caution("↻ ", &plan).with(&one_line(&retry.error_message), DIM)
        }
        Event::CompactionEnd { result: Some(result), .. } => {
            let [before, after] = [result.tokens_before, result.estimated_tokens_after].map(units::tokens);
            Line::new("≡ ", ACCENT)
                .with(&format!("Compacted the conversation from {before} to about {after} tokens"), PLAIN)
        }
        Event::CompactionEnd { aborted: true, .. } => caution("! ", "Compaction was cancelled"),
        Event::CompactionEnd { error_message: Some(error), .. } => caution("! ", &one_line(error)),
        Event::CheckEnd { check, phase, passed, summary } => {
            let on = self::phase(*phase);
            let mark = if *passed { Line::new("✓ ", GOOD) } else { Line::new("✗ ", BAD) };
            mark.with("check ", BOLD).with(&one_line(check), PLAIN).with(&format!("  {summary} · {on}"), DIM)
        }
        Event::Warning { message } => caution("! ", message.trim()),
        _ => return None,
    })
}
