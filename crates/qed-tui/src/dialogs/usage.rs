//! What was spent: a tab for each period.

use std::time::Duration;

use jiff::Timestamp;
use qed_draw::style::{ACCENT, BAD, BOLD, CAUTION, DIM, MUTED, PLAIN};
use qed_draw::{Align, Line, Panel, Role, Style, units};
use qed_link::Reported;
use qed_llm::Spend;
use qed_term::{Action, Input};
use serde_json::Value;

use super::tabs::Tabs;
use super::{Scroll, arrows, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, hanging, hint};

const PERIODS: [&str; 5] = ["Session", "Day", "Week", "Month", "All"];
const TREND_DAYS: usize = 31;
const BAR_WIDTH: usize = 40;

#[derive(Default)]
pub struct Usage {
    tabs: Tabs,
    /// For each period, the query and its answer.
    answers: [(Option<u64>, Option<Reported>); PERIODS.len()],
    scroll: Scroll,
    /// It never shrinks, so that the tabs stay where they are.
    tallest: usize,
}

impl Usage {
    pub fn new(desk: &mut Desk) -> Self {
        let mut usage = Self::default();
        usage.ask(desk);
        usage
    }

    fn ask(&mut self, desk: &mut Desk) {
        let period = self.tabs.selected;
        self.answers[period].0.get_or_insert_with(|| desk.query("usage", &[PERIODS[period]], &[]));
        self.scroll = Scroll::default();
    }
}

impl Component for Usage {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        if pressed(input, &[Action::Cancel, Action::Confirm], desk).is_some() {
            desk.push(Effect::Close);
        } else if self.tabs.input(input, PERIODS.len(), true, desk) {
            self.ask(desk);
        } else {
            return self.scroll.input(input, &desk.keys);
        }
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, _: &mut Desk) -> bool {
        let asked = self.answers.iter_mut().find(|(asked, _)| *asked == Some(id));
        asked.map(|(_, answer)| *answer = Some(reported.clone())).is_some()
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        let rows = match &self.answers[self.tabs.selected].1 {
            Some(Ok(report)) => rows(&report.data, width),
            Some(Err(fault)) => Line::new(fault, BAD).wrap(width),
            None => vec![Line::new("Reading the ledger…", DIM)],
        };
        self.tallest = self.tallest.max(rows.len());
        let height = height.saturating_sub(2).min(self.tallest).max(1);
        let mut body = vec![self.tabs.row(&PERIODS, width), Line::default()];
        body.extend_from_slice(&rows[self.scroll.window(rows.len(), height)]);
        body.resize(height + 2, Line::default());
        let mut hints = vec![("←→".into(), "period"), hint(Action::Cancel, "close", desk)];
        hints.extend((rows.len() > height).then(|| arrows("scroll", desk)));
        Frame { note: self.scroll.note(rows.len()), ..Frame::new("Usage", hints) }.around(body.into(), desk)
    }
}

fn count(record: &Value, key: &str) -> u64 {
    record[key].as_u64().unwrap_or(0)
}

fn text<'a>(record: &'a Value, key: &str) -> &'a str {
    record[key].as_str().unwrap_or_default()
}

fn spend(record: &Value) -> Spend {
    let [contract_requests, unpriced_requests] = ["contract_requests", "unpriced_requests"].map(|it| count(record, it));
    Spend { dollars: record["cost"].as_f64().unwrap_or(0.0), contract_requests, unpriced_requests }
}

fn tokens(record: &Value) -> [u64; 4] {
    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"].map(|key| count(record, key))
}

fn rows(data: &Value, width: usize) -> Vec<Line> {
    let list = |key: &str| data[key].as_array().map_or(&[][..], Vec::as_slice);
    let [input, output, read, written] = tokens(data).map(units::tokens);
    let left = data["context_left"].as_u64().map(|left| format!(", {} left", units::tokens(left))).unwrap_or_default();
    let context = count(data, "context_tokens");
    let facts = [
        ("Spent", Some(spend(data).to_string()), BOLD),
        ("Requests", Some(count(data, "requests").to_string()), PLAIN),
        ("Tokens", Some(format!("{input} in, {output} out, {read} from cache, {written} to cache")), PLAIN),
        ("Context", (context > 0).then(|| format!("{} tokens{left}", units::tokens(context))), PLAIN),
        (
            "Left out",
            data["unreadable_lines"]
                .as_u64()
                .filter(|it| *it > 0)
                .map(|it| units::counted(it as usize, "unreadable line")),
            CAUTION,
        ),
    ];
    let fact = |(label, fact, style): (&str, Option<String>, Style)| {
        Some(hanging(&Line::new(&format!("{label:10}"), DIM), &Line::new(&fact?, style), width))
    };
    let mut rows = Vec::from_iter(facts.into_iter().filter_map(fact).flatten());

    let mut models = shares(list("models"), |model| format!("{}/{}", text(model, "provider"), text(model, "model")));
    models.sort_by(|one, other| other.share.total_cmp(&one.share));
    let days = &list("days")[list("days").len().saturating_sub(TREND_DAYS)..];
    let days = if days.len() > 1 { shares(days, |day| text(day, "date").into()) } else { Vec::new() };
    let charts = [("Quotas", list("quotas").iter().map(quota).collect()), ("By model", models), ("By day", days)];

    let widest = |cell: fn(&Bar) -> &String| {
        charts.iter().flat_map(|(_, bars)| bars).map(|bar| Line::new(cell(bar), PLAIN).width()).max().unwrap_or(0)
    };
    let figures = widest(|bar| &bar.figure);
    let names = widest(|bar| &bar.name).min(width.saturating_sub(figures + 10));
    let cells = width.saturating_sub(names + figures + 4).min(BAR_WIDTH);
    for (title, bars) in charts.iter().filter(|(_, bars)| !bars.is_empty()) {
        rows.extend([Line::default(), Line::new(title, MUTED.bold())]);
        for Bar { name, share, figure, style, note } in bars {
            let filled = ((share * cells as f64).ceil() as usize).min(cells);
            let name = Line::new(name, PLAIN).cut_start(names).padded(names + 2, Align::Left);
            let bar =
                name.with(&"━".repeat(filled), *style).with(&"┈".repeat(cells - filled), Role::BorderMuted.text());
            rows.push(bar.then(&Line::new(figure, PLAIN).padded(figures + 2, Align::Right)));
            rows.extend(note.iter().map(|note| Line::new(note, DIM).inset(2).cut(width)));
        }
    }
    rows
}

struct Bar {
    name: String,
    /// Of the full length.
    share: f64,
    figure: String,
    style: Style,
    note: Option<String>,
}

/// By dollars, or by tokens where there are no dollars to show.
fn shares(records: &[Value], name: impl Fn(&Value) -> String) -> Vec<Bar> {
    let by_cost = records.iter().any(|record| spend(record).dollars > 0.0);
    let used = |record: &Value| tokens(record).into_iter().fold(0, u64::saturating_add);
    let weight = |record: &Value| if by_cost { spend(record).dollars } else { used(record) as f64 };
    let heaviest = records.iter().map(weight).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |record: &Value| {
        let cost = spend(record).known().filter(|_| by_cost).map(|dollars| Spend { dollars, ..Spend::default() });
        let figure = cost.map_or_else(|| format!("{} tokens", units::tokens(used(record))), |cost| cost.to_string());
        Bar { name: name(record), share: weight(record) / heaviest, figure, style: ACCENT, note: None }
    };
    records.iter().map(bar).collect()
}

fn quota(record: &Value) -> Bar {
    let percent = record["used_percent"].as_f64().unwrap_or(0.0);
    let reset = text(record, "resets_at").parse::<Timestamp>().map(|reset| {
        let seconds = (reset.as_second() - Timestamp::now().as_second()).unsigned_abs();
        format!("resets in {}", units::whole_seconds(Duration::from_secs(seconds)))
    });
    Bar {
        name: format!("{} {}", text(record, "provider"), text(record, "window")),
        share: percent / 100.0,
        figure: format!("{percent:.0}%"),
        note: reset.ok(),
        style: if percent < 80.0 { ACCENT } else { CAUTION },
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_narrow_window_has_whole_names_beside_the_bars_of_quotas_and_days() {
        let reset = Timestamp::now() + SignedDuration::from_mins(111 * 60 + 30);
        let quota =
            json!({"provider": "anthropic", "window": "7d", "used_percent": 40, "resets_at": reset.to_string()});
        let days = json!([{"date": "2027-01-03", "cost": 8.0}, {"date": "2027-01-04", "cost": 2.0}]);
        let rows = Vec::from_iter(rows(&json!({"quotas": [quota], "days": days}), 36).iter().map(Line::text));
        let charts = "\
Quotas
anthropic 7d  ━━━━━━┈┈┈┈┈┈┈┈┈    40%
  resets in 4d 15h

By day
2027-01-03    ━━━━━━━━━━━━━━━  $8.00
2027-01-04    ━━━━┈┈┈┈┈┈┈┈┈┈┈  $2.00";
        assert!(rows.join("\n").ends_with(charts), "{rows:#?}");
    }
}
