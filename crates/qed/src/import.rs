//! `qed import`: what another agent kept.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use qed_import::{Fate, Import};
use qed_session::Store;
use serde_json::json;

use crate::families::{Call, Exit, Family, table};
use crate::{session, setup};

pub const FAMILY: Family =
    Family { name: "import", grammar: Source::augment_subcommands, run: |call| Box::pin(run(call)) };

/// Bring over what another agent kept. Its files are only read, and nothing of yours is replaced
#[derive(Subcommand)]
enum Source {
    /// Settings, keys, sessions and usage, from ~/.jarv
    Jarv(Options),
    /// Lessons, decisions and models, from this project's .zense
    #[command(alias = "pi-zense")]
    Zense(Options),
}

#[derive(Args)]
struct Options {
    /// Its directory, if that is elsewhere
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
}

async fn run(call: Call) -> Exit {
    let source = call.subcommand()?;
    let (Source::Jarv(Options { from, dry_run }) | Source::Zense(Options { from, dry_run })) = &source;
    let cwd = match source {
        Source::Jarv(_) => call.cwd.clone(),
        Source::Zense(_) => qed_git::workspace(&call.cwd).unwrap_or(call.cwd.clone()),
    };
    let config = setup::config(&call.flags, call.dirs.clone(), &cwd)?;
    let mut import = Import::new(&config, !dry_run)?;
    match source {
        Source::Jarv(_) => {
            let dir = from.clone().unwrap_or_else(|| qed_files::expand_home("~/.jarv"));
            import
                .jarv(&dir, &session::sessions(&call.flags, &config), &Store::new(config.dirs.state.join("store"), 0))
                .await?;
        }
        Source::Zense(_) => import.zense(from.clone())?,
    }
    let items = import.items.iter().map(|item| json!(item)).collect();
    let code = call.print(&table(["result", "what", "detail"], items, "There is nothing to import."))?;
    if *dry_run {
        call.console.warn("this was a dry run, and nothing was written");
    }
    if import.items.iter().any(|item| item.result == Fate::Failed) {
        call.console.tell("not everything could be imported; mend what failed, and run this again");
        return Ok(1);
    }
    Ok(code)
}
