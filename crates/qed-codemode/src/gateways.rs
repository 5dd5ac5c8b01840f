//! Turns the two tools on when others can be reached only through them, and tells the model what lies behind.

use std::sync::Arc;

use qed_agent::{Exposure, Namespace, Offer, Tool, ToolSource, Toolbox};
use qed_config::{CodemodeMode, CodemodeSettings};
use qed_session::Store;

use crate::codemode::{BYTES_PER_TOKEN, Codemode, Picture};
use crate::search::ToolSearch;
use crate::signature::{signature, summary};
use crate::{CODEMODE, TOOL_SEARCH};

/// What the descriptions of all namespaces share.
const DESCRIPTION_BYTES: usize = 400;

/// Has to be the last source, since it looks at what the others have.
pub struct Gateways {
    settings: CodemodeSettings,
    codemode: Arc<dyn Tool>,
    search: Arc<dyn Tool>,
}

impl Gateways {
    pub fn new(settings: CodemodeSettings, store: Store, picture: Picture) -> Self {
        Self { settings, codemode: Arc::new(Codemode { store, picture }), search: Arc::new(ToolSearch) }
    }

    pub fn tools(&self) -> [Arc<dyn Tool>; 2] {
        [self.codemode.clone(), self.search.clone()]
    }

    /// The signatures of the tools that are declared nowhere else: qed's own, and as many others as the budget holds.
    fn signatures(&self, toolbox: &Toolbox) -> String {
        let mut room = self.settings.inline_budget.saturating_mul(BYTES_PER_TOKEN);
        let mut lines = String::new();
        for offer in toolbox.offers.iter().filter(|offer| offer.exposure == Exposure::Codemode) {
            if offer.namespace.is_none() {
                lines += &format!("\n{}", signature(&*offer.tool, usize::MAX));
            } else if room > 0 {
                let line = format!("\n{}", signature(&*offer.tool, 0));
                lines += if line.len() <= room { &line } else { "" };
                room = room.saturating_sub(line.len());
            }
        }
        lines
    }
}

impl ToolSource for Gateways {
    fn stock(&self, toolbox: &mut Toolbox) {
        let has = |wanted| toolbox.namespaces.iter().any(|it| exposures(toolbox, it).any(|found| found == wanted));
        let (for_scripts, for_search) = (has(Exposure::Codemode), has(Exposure::Deferred));
        let is_on = |name| toolbox.offers.iter().any(|offer| offer.tool.name() == name);
        let is_allowed = |name| is_on(name) || !toolbox.declined.contains(&name);
        // Either tool reaches both kinds, so one stands in for the other.
        let scripts =
            is_on(CODEMODE) || is_allowed(CODEMODE) && (for_scripts || for_search && !is_allowed(TOOL_SEARCH));
        let searches = is_on(TOOL_SEARCH) || is_allowed(TOOL_SEARCH) && (for_search || for_scripts && !scripts);

        if scripts && self.settings.mode == CodemodeMode::Only {
            let stays = |tool: &dyn Tool| tool.reopens() || [CODEMODE, TOOL_SEARCH].contains(&tool.name());
            let direct = toolbox.offers.iter_mut().filter(|offer| offer.exposure == Exposure::Direct);
            direct.filter(|offer| !stays(&*offer.tool)).for_each(|offer| offer.exposure = Exposure::Codemode);
        }
        let on = [(scripts, &self.codemode), (searches, &self.search)].into_iter().filter(|(is_on, _)| *is_on);
        toolbox.offers.extend(on.map(|(_, tool)| Offer::direct(tool.clone())));

        let way = match (scripts, searches) {
            (true, true) => "codemode or tool_search",
            (true, false) => CODEMODE,
            (false, true) => TOOL_SEARCH,
            (false, false) => return,
        };
        let lines = namespaces(toolbox) + &if scripts { self.signatures(toolbox) } else { String::new() };
        toolbox.briefing = (!lines.is_empty()).then(|| format!("Reach these with {way}:{lines}"));
    }
}

fn exposures<'a>(toolbox: &'a Toolbox, namespace: &'a Namespace) -> impl Iterator<Item = Exposure> + 'a {
    let offers = toolbox.offers.iter().filter(|offer| offer.namespace.as_ref() == Some(&namespace.name));
    offers.map(|offer| offer.exposure).chain(namespace.pending.iter().copied())
}

fn namespaces(toolbox: &Toolbox) -> String {
    let is_behind =
        |it: &&Namespace| exposures(toolbox, it).any(|it| matches!(it, Exposure::Codemode | Exposure::Deferred));
    let listed: Vec<_> = toolbox.namespaces.iter().filter(is_behind).collect();
    let line = |namespace: &&Namespace| match summary(&namespace.description, DESCRIPTION_BYTES / listed.len()) {
        about if about.is_empty() => format!("\n- {}", namespace.name),
        about => format!("\n- {}: {about}", namespace.name),
    };
    listed.iter().map(line).collect()
}
