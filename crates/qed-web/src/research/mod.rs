//! The `deep_research` tool: a subagent searches, reads and writes, and qed checks its quotes.

mod quote;
mod report;

use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{CallContext, ToolOutput};
use qed_roles::{Limits, ResultCheck, Role};
use qed_spawn::{Errand, Kit, RESEARCH};
use serde::Deserialize;
use serde_json::{Value, json};

use self::report::{Draft, Report};
use crate::fetch::Fetch;
use crate::guard::Hosts;
use crate::search::{Freshness, Search};
use crate::{Failure, Web, WebTool};

const ROLE: &str = "web-researcher";
const MAX_QUERIES: u32 = 20;
const MAX_SOURCES: u32 = 30;
const MAX_RENDERS: u32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Research {
    objective: String,
    #[serde(default)]
    depth: Depth,
    max_queries: Option<u32>,
    max_sources: Option<u32>,
    #[serde(default)]
    preferred_domains: Vec<String>,
    #[serde(default)]
    excluded_domains: Vec<String>,
    freshness: Option<Freshness>,
    language: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Depth {
    Quick,
    #[default]
    Standard,
    Deep,
}

impl Depth {
    pub const ALL: [(&str, Self); 3] = [("quick", Self::Quick), ("standard", Self::Standard), ("deep", Self::Deep)];

    /// Queries, sources and seconds.
    pub fn budget(self) -> (u32, u32, u32) {
        [(2, 3, 180), (4, 6, 300), (8, 12, 600)][self as usize]
    }
}

/// What the tools of one piece of research are held to.
pub struct Budget {
    /// By [`Expense`].
    left: Mutex<[u32; 3]>,
    pub freshness: Option<Freshness>,
    pub language: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Expense {
    Query,
    Source,
    Render,
}

impl Web {
    pub(crate) fn spend(&self, expense: Expense) -> Result<(), Failure> {
        let Some(budget) = &self.budget else { return Ok(()) };
        let (left, noun) =
            (&mut budget.left.lock()[expense as usize], ["queries", "sources", "renders"][expense as usize]);
        *left = left.checked_sub(1).ok_or_else(|| Failure::Refused(format!("this research has used up its {noun}")))?;
        Ok(())
    }

    pub(crate) fn refund(&self, expense: Expense) {
        self.budget.iter().for_each(|budget| budget.left.lock()[expense as usize] += 1);
    }
}

impl WebTool for Research {
    const NAME: &str = RESEARCH;
    const DESCRIPTION: &str = "Have a subagent research a question on the web. It knows only the objective. Returns \
                               findings, with quotes that were confirmed in their pages, and where sources disagree.";
    const WINDS_DOWN: bool = true;

    fn parameters() -> Value {
        let [text, number] = ["string", "integer"].map(|kind| json!({"type": kind}));
        let domains = json!({"type": "array", "items": text});
        json!({"type": "object", "required": ["objective"], "properties": {
            "objective": text, "depth": {"type": "string", "enum": Depth::ALL.map(|(name, _)| name)},
            "maxQueries": number, "maxSources": number, "preferredDomains": domains, "excludedDomains": domains,
            "freshness": {"type": "string", "enum": Freshness::WORDS}, "language": text,
        }})
    }

    async fn run(self, parent: &Web, call: &CallContext<'_>) -> Result<ToolOutput, Failure> {
        parent.screen(&self.objective)?;
        parent.guard()?;
        Hosts::parse(&self.excluded_domains).map_err(|fault| Failure::Failed(format!("excludedDomains: {fault}")))?;
        let (queries, sources, seconds) = self.depth.budget();
        let queries = self.max_queries.unwrap_or(queries).min(MAX_QUERIES);
        let sources = self.max_sources.unwrap_or(sources).min(MAX_SOURCES);
        let limits = Limits { turns: queries + 2 * sources + 4, tool_calls: queries + 4 * sources, seconds };
        let role = parent.subagents.limited(role(limits));

        let mut task = format!("You may make {queries} searches and read {sources} pages.");
        if !self.preferred_domains.is_empty() {
            task += &format!(" Prefer these sites: {}.", self.preferred_domains.join(", "));
        }
        task += &format!("\n\nObjective: {}", self.objective);
        let web = Arc::new(self.narrow(parent, [queries, sources, MAX_RENDERS]));
        let latest = Arc::new(Mutex::new(None));
        let check = checker(role.clone(), web.clone(), latest.clone());
        let kit = Kit { tools: vec![Search::tool(&web), Fetch::tool(&web)], check };
        let ended = parent.subagents.send(Errand { label: "research".to_owned(), task, role, kit }, call).await;

        let report = latest.lock().take();
        match (report, ended) {
            (Some(report), ended) => Ok(report.tell(&web, ended.err(), call.max_result_bytes)?),
            (None, ended) => {
                let pages = web.pages.lock();
                let read: String = pages.iter().rev().map(|page| format!(" {}", page.reference)).collect();
                let reason = qed_secrets::fenced(&ended.err().unwrap_or_default());
                Err(Failure::Failed(format!(
                    "the research gave no report, after {} pages.{read}\n{reason}",
                    pages.len()
                )))
            }
        }
    }
}

impl Research {
    fn narrow(self, parent: &Web, left: [u32; 3]) -> Web {
        let mut settings = parent.settings.clone();
        settings.deny.extend(self.excluded_domains);
        Web {
            settings,
            http: parent.http.clone(),
            store: parent.store.clone(),
            secrets: parent.secrets.clone(),
            subagents: Default::default(),
            counters: parent.counters.clone(),
            pages: Mutex::default(),
            searches: Mutex::default(),
            budget: Some(Budget { left: Mutex::new(left), freshness: self.freshness, language: self.language }),
        }
    }
}

fn role(limits: Limits) -> Role {
    Role {
        name: ROLE.to_owned(),
        instructions: include_str!("instructions.md").trim().to_owned(),
        read_only: true,
        tools: vec![Search::NAME.to_owned(), Fetch::NAME.to_owned()],
        model_class: Some("standard".to_owned()),
        limits,
        result_schema: Some(Draft::schema()),
        ..Role::default()
    }
}

/// Puts each report in `latest`, and sends the first one back if a quote of it is not in its page.
fn checker(role: Role, web: Arc<Web>, latest: Arc<Mutex<Option<Report>>>) -> ResultCheck {
    ResultCheck::new(move |answer| {
        let draft = serde_json::from_value(role.check_result(answer)?).map_err(|error| error.to_string())?;
        let report = Report::check(draft, web.pages.lock().make_contiguous());
        let complaint = report.complaint();
        let is_first = latest.lock().replace(report).is_none();
        complaint.filter(|_| is_first).map_or(Ok(()), Err)
    })
}
