//! `qed index`: builds the index ahead of need, and shows what it holds.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Subcommand};
use qed_agent::{CommandError, Report};
use qed_files::os::Canonical;
use qed_index::{Error, Generation, Result, State, Watch};
use serde_json::{Value, json};

use super::background::Handover;
use super::bar::Bar;
use super::{Searcher, blocking, unread};
use crate::families::{Call, Exit, Family, table};
use crate::front::Console;

pub const INDEX: Family =
    Family { name: "index", grammar: Upkeep::augment_subcommands, run: |call| Box::pin(run(call)) };

/// The index behind `qed search`, which keeps it up to date by itself
#[derive(Subcommand)]
enum Upkeep {
    /// Its state and size, and how far embedding has got
    Status(Place),
    /// Index the files that are new or have changed, and embed them in the background
    #[command(visible_alias = "refresh")]
    Build(Place),
    /// Index every file anew, keeping the vectors
    Rebuild(Place),
    /// Download the model if need be, and embed what has no vector yet
    Embed {
        #[arg(long, hide = true)]
        background: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Check the whole index, and fail if it is damaged
    Verify(Place),
    /// The last hundred updates
    Generations(Place),
    /// The files that one update indexed, and that have not changed since
    Inspect {
        generation: i64,
        #[command(flatten)]
        place: Place,
    },
    /// The files in it
    Files(Place),
    /// The definitions in it
    Symbols(Place),
    /// Files, lines and chunks by language
    Stats(Place),
    /// List the indexes of workspaces that are gone, and vectors that are no longer used
    Prune {
        /// Remove them
        #[arg(long, conflicts_with = "preview")]
        execute: bool,
        /// Only list them, which is the default
        #[arg(long)]
        preview: bool,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Args)]
pub struct Place {
    /// The project, if not the one around the current directory
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl Place {
    pub fn enter(&self, call: &mut Call) -> Result<Arc<Searcher>, CommandError> {
        if let Some(root) = &self.root {
            let real = call.cwd.join(root).canonical().ok().filter(|root| root.is_dir());
            call.cwd = real.ok_or_else(|| CommandError::Usage(format!("{} is not a directory", root.display())))?;
        }
        Searcher::of(call)
    }
}

async fn run(mut call: Call) -> Exit {
    use Upkeep::*;
    let (command, console): (Upkeep, _) = (call.subcommand()?, call.console);
    let (Status(place)
    | Build(place)
    | Rebuild(place)
    | Verify(place)
    | Generations(place)
    | Files(place)
    | Symbols(place)
    | Stats(place)
    | Embed { place, .. }
    | Inspect { place, .. }
    | Prune { place, .. }) = &command;
    let is_detached = matches!(command, Embed { background: true, .. });
    let Handover { settings, secrets } =
        if is_detached { Handover::receive().map_err(CommandError::failed)? } else { Handover::default() };
    call.flags.set.extend(settings);
    let (searcher, verifies) = (place.enter(&mut call)?, matches!(command, Verify(_)));
    searcher.index.secrets().import(secrets);
    let report = blocking(move || {
        let bar = Bar::new(console);
        searcher.answer(command, console, &|progress| bar.show(progress))
    });
    let report = report.await?;
    if report.data.is_null() {
        return Err(CommandError::failed("there is no such generation; see `qed index generations`"));
    }
    let code = call.print(&report)?;
    if verifies && report.data["state"] == json!(State::Corrupt) {
        console.tell("the index is damaged; `qed index rebuild` and `qed index embed` mend it");
        return Ok(1);
    }
    Ok(code)
}

impl Searcher {
    fn answer(&self, command: Upkeep, console: Console, watch: Watch) -> Result<Report> {
        let (index, nothing) = (&self.index, "Nothing is indexed.");
        let files = |files| table(["path", "language", "class", "lines", "chunks"], records(files), nothing);
        if matches!(command, Upkeep::Files(_) | Upkeep::Symbols(_) | Upkeep::Stats(_)) {
            index.refresh(watch)?;
        }
        Ok(match command {
            Upkeep::Status(_) => facts(json!(self.health(false)?)),
            Upkeep::Verify(_) => facts(json!(self.health(true)?)),
            Upkeep::Build(_) => self.build(console, watch)?,
            Upkeep::Rebuild(_) => index.clear(watch).and_then(|()| self.build(console, watch))?,
            Upkeep::Embed { background, .. } => {
                let model =
                    self.model.as_ref().map_or(Err("index.embeddings is off"), |it| it.as_ref().map_err(|it| &**it));
                let model = model.map_err(|problem| Error::Embedding(problem.into()))?;
                let count = if background { self.embed_in_background(model) } else { self.embed_now(model, watch) }?;
                Report::text(format!("Chunks embedded: {count}."), json!({"embedded": count}))
            }
            Upkeep::Generations(_) => table(
                ["id", "at", "added", "changed", "removed", "milliseconds"],
                records(index.generations()?),
                nothing,
            ),
            Upkeep::Inspect { generation, .. } => match index.generations()?.iter().any(|it| it.id == generation) {
                true => files(index.files()?.into_iter().filter(|file| file.generation == generation).collect()),
                false => Report::text("", Value::Null),
            },
            Upkeep::Files(_) => files(index.files()?),
            Upkeep::Symbols(_) => {
                let record = |(path, definition)| {
                    let mut record = json!(definition);
                    record["path"] = json!(path);
                    record
                };
                let all = index.definitions()?.into_iter().map(record).collect();
                table(["path", "startLine", "kind", "container", "name"], all, nothing)
            }
            Upkeep::Stats(_) => {
                let mut all = index.files()?;
                all.sort_by(|a, b| a.language.cmp(&b.language));
                let sums = all.chunk_by(|a, b| a.language == b.language).map(|files| {
                    let (lines, chunks) = files.iter().fold((0, 0), |sum, it| (sum.0 + it.lines, sum.1 + it.chunks));
                    json!({"language": files[0].language, "files": files.len(), "lines": lines, "chunks": chunks})
                });
                table(["language", "files", "lines", "chunks"], sums.collect(), nothing)
            }
            Upkeep::Prune { execute, .. } => {
                let waste = index.prune(self.model_id(), execute)?;
                if !execute && !waste.is_empty() {
                    console.warn("nothing was removed; add --execute");
                }
                table(["path", "bytes", "reason"], records(waste), "There is nothing to prune.")
            }
        })
    }

    fn build(&self, console: Console, watch: Watch) -> Result<Report> {
        let (generation, skipped) = self.index.refresh(watch)?;
        let health = self.health(false)?;
        let later = match self.model().filter(|_| health.index.embedded_chunks < health.index.chunks) {
            Some(model) if model.can_be_fetched() || model.absence().is_none() => self.embed_later(model).err(),
            _ => health.embeddings.problem,
        };
        unread(&skipped)
            .into_iter()
            .chain(later.map(|why| format!("not embedded: {why}")))
            .for_each(|it| console.warn(&it));
        let (Generation { added, changed, removed, .. }, files) = (generation, health.index.files);
        let text = format!("Files indexed: {files} ({added} added, {changed} changed, {removed} removed).");
        Ok(Report::text(text, json!({"files": files, "added": added, "changed": changed, "removed": removed})))
    }
}

fn records(items: Vec<impl serde::Serialize>) -> Vec<Value> {
    items.iter().map(|item| json!(item)).collect()
}

/// A line for each field that has a value, and for each field of those that are objects.
pub fn facts(data: Value) -> Report {
    let mut fields = Vec::new();
    for (name, value) in data.as_object().into_iter().flatten() {
        match value {
            Value::Object(inner) => fields.extend(inner.iter().map(|(key, value)| (format!("{name}.{key}"), value))),
            Value::Array(items) => fields.extend(items.iter().map(|item| (name.clone(), item))),
            _ => fields.push((name.clone(), value)),
        }
    }
    fields.retain(|(_, value)| !value.is_null());
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    Report::facts(fields.iter().map(|(name, value)| (&**name, text(value))), data.clone())
}
