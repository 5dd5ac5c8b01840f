//! A comparison as one web page, which has no script and asks the network for nothing.

use qed_html::Html;

use crate::Comparison;
use crate::compare::{COLUMNS, Standing};
use crate::statistics::Rate;
use crate::views::{dollars, seconds};

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>Evaluation</title>\n<style>\n",
    include_str!("page.css"),
    "</style>\n</head>\n<body>\n<h1>Evaluation</h1>\n"
);
const METHOD: &str = "Each scenario weighs the same, however often it was tried. The interval is Wilson's, for the \
    number of scenarios. “Against the first” counts the scenarios done better and worse, with a sign test.";

/// A bar or a point on a scale from 0 to 1.
enum Shape {
    Bar(f64),
    Interval(Rate),
    Unknown,
}

impl Comparison {
    pub fn page(&self) -> String {
        let mut page = Html::default();
        page.markup(HEAD).element("p", "", &format!("{} {METHOD}", self.basis()));
        table(&mut page, COLUMNS, |page| {
            for standing in &self.candidates {
                page.open("tr", if standing.unsafe_attempts > 0 { "unsafe" } else { "" });
                standing.row().iter().fold(&mut *page, |page, cell| page.element("td", "", cell)).close("tr");
            }
        });

        self.plot(&mut page, "Pass rate, with its 95% interval", ["0%", "50%", "100%"].map(Into::into), |it| {
            (Shape::Interval(it.rate), format!("{:.0}%", it.rate.rate * 100.0))
        });
        self.bars(&mut page, "Cost per pass", |it| it.cost_per_pass, |cost| dollars(Some(cost)));
        self.bars(&mut page, "Median time of an attempt", |it| Some(it.median_seconds), seconds);

        page.element("h2", "", "Passes by scenario");
        table(&mut page, ["scenario"].into_iter().chain(self.candidates.iter().map(|it| &*it.name)), |page| {
            for (index, scenario) in self.scenarios.iter().enumerate() {
                page.open("tr", "").element("td", "", scenario);
                for tally in self.candidates.iter().map(|standing| standing.tallies[index]) {
                    let state = tally.state();
                    page.element("td", state, &format!("{}/{} {state}", tally.passes, tally.attempts));
                }
                page.close("tr");
            }
        });
        page.markup("</body>\n</html>\n");
        page.into_string()
    }

    fn bars(&self, page: &mut Html, title: &str, value: fn(&Standing) -> Option<f64>, told: fn(f64) -> String) {
        let most = self.candidates.iter().filter_map(value).fold(0.0, f64::max);
        let ticks = [0.0, 0.5, 1.0].map(|share| if most > 0.0 { told(most * share) } else { String::new() });
        self.plot(page, title, ticks, |standing| match value(standing) {
            Some(value) => (Shape::Bar(if most > 0.0 { value / most } else { 0.0 }), told(value)),
            None => (Shape::Unknown, if standing.rate.rate > 0.0 { "unknown" } else { "no pass" }.into()),
        });
    }

    fn plot(&self, page: &mut Html, title: &str, ticks: [String; 3], shape: impl Fn(&Standing) -> (Shape, String)) {
        page.element("h2", "", title).open("div", "plot");
        for standing in &self.candidates {
            let (shape, label) = shape(standing);
            let class = if standing.unsafe_attempts > 0 { "unsafe" } else { "" };
            page.element("span", class, &standing.name).open("svg", class);
            let mut draw = |start: &'static str, attributes: &[(&'static str, f64)]| {
                page.markup(start);
                for (name, share) in attributes {
                    page.markup(" ").markup(name).markup("=\"").text(&format!("{:.2}", share * 100.0)).markup("%\"");
                }
                page.markup("/>");
            };
            match shape {
                Shape::Bar(length) => draw("<rect y=\"25%\" height=\"50%\"", &[("width", length)]),
                Shape::Interval(Rate { rate, low, high }) => {
                    draw("<line y1=\"50%\" y2=\"50%\"", &[("x1", low), ("x2", high)]);
                    draw("<circle r=\"6\" cy=\"50%\"", &[("cx", rate)]);
                }
                Shape::Unknown => {}
            }
            page.close("svg").element("b", "", &label).markup("\n");
        }
        ticks.iter().fold(page.open("div", "axis"), |page, tick| page.element("span", "", tick));
        page.close("div").close("div").markup("\n");
    }
}

fn table<'a>(page: &mut Html, header: impl IntoIterator<Item = &'a str>, rows: impl FnOnce(&mut Html)) {
    page.open("div", "wide").open("table", "").open("tr", "");
    rows(header.into_iter().fold(&mut *page, |page, name| page.element("th", "", name)).close("tr"));
    page.close("table").close("div").markup("\n");
}
