//! Commands that show and change the model, and how hard it thinks.

use qed_agent::{Body, CommandError, Event, Report, Stop};
use qed_config::{Config, Scope};
use qed_llm::{Choice, Llm, Model, Thinking};
use serde_json::{Value, json};

use super::settings::refusal;
use super::{Answer, Call};
use crate::models::{listed, scope_of};
use crate::{Harness, Models, Reload};

pub async fn model(call: Call<'_>) -> Answer {
    call.cancel.run_until_cancelled(list_or_switch(call)).await.ok_or_else(Stop::cancelled)?
}

async fn list_or_switch(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let models = harness.models()?;
    let [next, previous, known, saves] = ["--next", "--previous", "--known", "--save"].map(|flag| arguments.has(flag));
    match (arguments.words.len() + usize::from(next) + usize::from(previous), known, saves) {
        (0, _, false) => return list(&models, known, harness).await,
        (0 | 1, false, _) => {}
        _ => return Err(CommandError::Arguments),
    }
    let mut in_use = harness.in_use.lock().await;
    // Having no usable model is a reason to switch.
    let (current, level) =
        in_use.current(harness).await.ok().map(|(llm, level)| (llm.model().reference(), level)).unzip();
    if let Some(name) = arguments.words.first() {
        let choice = models.find(name, &harness.model_flags, &in_use.wishes).await?;
        in_use.switch(choice, &models, harness).await?;
    } else if next || previous {
        let mut ring = models.ring(scope_of(&harness.model_flags, &in_use.wishes, &harness.config.settings)).await;
        if previous {
            ring.reverse();
        }
        let place = ring.iter().position(|choice| Some(choice.model.reference()) == current);
        let after = place.map_or(0, |place| (place + 1) % ring.len());
        if ring.len() <= usize::from(place.is_some()) {
            return Err(CommandError::failed("there is no other model to go to; see /scoped-models and /login"));
        }
        in_use.switch(ring.swap_remove(after), &models, harness).await?;
    }
    let (llm, thinking) = in_use.current(harness).await?;
    announce(level, thinking, harness);
    let model = llm.model();
    if saves {
        if !models.knows(&model.provider) {
            return Err(CommandError::failed(
                "a server given by --base-url cannot be the default; add it to models.json",
            ));
        }
        save(harness, "defaultProvider", json!(model.provider))?;
        save(harness, "defaultModel", json!(model.id))?;
    }
    let level = if model.reasoning { format!(", thinking {thinking}") } else { String::new() };
    Ok(told(format!("Using {}{level}", model.reference()), saves, &llm, thinking))
}

/// The one in use is listed, even if no provider lists it.
async fn list(models: &Models<'_>, known: bool, harness: &Harness) -> Answer {
    let (mut all, warnings) = if known { (models.known(), Vec::new()) } else { models.available().await };
    for warning in warnings {
        harness.conversation.events.warn(warning).await;
    }
    let current = match harness.model().await {
        Ok((llm, _)) => Some(llm.model().clone()),
        Err(error) if all.is_empty() && !known => return Err(error),
        Err(_) => None,
    };
    let reference = current.as_ref().map(Model::reference);
    all.splice(0..0, current.filter(|_| all.iter().all(|model| Some(model.reference()) != reference)));
    let mut report = listed(&all);
    if let Body::Table { header, rows } = &mut report.body {
        header.insert(0, String::new());
        for (row, model) in rows.iter_mut().zip(&all) {
            row.insert(0, if Some(model.reference()) == reference { "*" } else { "" }.into());
        }
    }
    Ok(Report { data: json!({"current": reference, "models": report.data}), ..report })
}

pub async fn thinking(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let mut in_use = harness.in_use.lock().await;
    let (llm, current) = in_use.current(harness).await?;
    let (reference, levels) = (llm.model().reference(), levels(llm.model()));
    let level = match (arguments.words.as_slice(), arguments.has("--next")) {
        ([], false) => current,
        ([], true) if levels.len() == 1 => {
            return Err(CommandError::failed(format!("{reference} has no thinking levels")));
        }
        ([], true) => levels.iter().copied().find(|level| *level > current).unwrap_or(levels[0]),
        // A program may ask any model for any level.
        ([word], false) if arguments.has("--nearest") => llm.model().clamp(word.parse().map_err(CommandError::Usage)?),
        ([word], false) => word.parse().map_err(CommandError::Usage)?,
        _ => return Err(CommandError::Arguments),
    };
    let names = Vec::from_iter(levels.iter().map(|level| level.name())).join(", ");
    if !levels.contains(&level) {
        return Err(CommandError::Usage(format!("{reference} has no level `{level}`; it has {names}")));
    }
    let only_asks = arguments.words.is_empty() && arguments.flags.is_empty();
    if only_asks {
        return Ok(told(format!("Thinking is {level}; {reference} has {names}"), false, &llm, level));
    }
    in_use.think(llm.clone(), level, harness)?;
    announce(Some(current), level, harness);
    let saves = arguments.has("--save");
    if saves {
        // A level saved for this model would win over the general one.
        let has_own = harness.config.settings.model_thinking_levels.contains_key(&reference);
        let key = if has_own { format!("modelThinkingLevels.{reference}") } else { "defaultThinkingLevel".into() };
        save(harness, &key, json!(level))?;
    }
    Ok(told(format!("Thinking is {level}"), saves, &llm, level))
}

pub async fn scope(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let (models, mut in_use) = (harness.models()?, harness.in_use.lock().await);
    let patterns = Vec::from_iter(arguments.words.iter().flat_map(|word| word.split_terminator(',')).map(String::from));
    match (patterns.is_empty(), arguments.has("--all")) {
        (true, false) => {}
        (false, true) => return Err(CommandError::Arguments),
        (false, false) if models.scoped(&patterns).is_empty() => {
            return Err(CommandError::Usage(format!("no model matches {}", patterns.join(","))));
        }
        _ => in_use.wishes.scope = Some(patterns),
    }
    let patterns = scope_of(&harness.model_flags, &in_use.wishes, &harness.config.settings);
    if arguments.has("--save") {
        save(harness, "enabledModels", json!(patterns))?;
    }
    let scoped = models.scoped(patterns);
    let names = Vec::from_iter(scoped.iter().map(|choice| choice.model.reference()));
    let is_idle = |pattern: &&String| !names.contains(pattern) && models.scoped(&[(*pattern).clone()]).is_empty();
    let record = |Choice { model, thinking }: &Choice| json!({"model": model.reference(), "thinking": thinking});
    let data = json!({
        "patterns": patterns, "models": Vec::from_iter(scoped.iter().map(record)),
        "unmatched": Vec::from_iter(patterns.iter().filter(is_idle)),
    });
    let through = if names.is_empty() { "every model".into() } else { names.join(", ") };
    Ok(Report::text(
        format!("{} {through}", if arguments.has("--save") { "Saved. Cycling through" } else { "Cycling through" }),
        data,
    ))
}

fn announce(earlier: Option<Thinking>, level: Thinking, harness: &Harness) {
    if earlier.is_some_and(|earlier| earlier != level) {
        harness.conversation.events.offer(Event::ThinkingLevelChanged { level });
    }
}

/// Never empty.
fn levels(model: &Model) -> Vec<Thinking> {
    Thinking::ALL.into_iter().filter(|level| model.clamp(*level) == *level).collect()
}

fn told(text: String, is_saved: bool, llm: &Llm, thinking: Thinking) -> Report {
    let model = llm.model();
    let data = json!({
        "provider": model.provider, "model": model.id, "thinking": thinking, "levels": levels(model), "saved": is_saved,
    });
    Report::text(if is_saved { text + ". Saved as the default" } else { text }, data)
}

fn save(harness: &Harness, key: &str, value: Value) -> Result<(), CommandError> {
    Config::set(&harness.config.dirs, &harness.config.cwd, Scope::Global, key, &value.to_string()).map_err(refusal)?;
    harness.reload.lock().get_or_insert(Reload::Settings);
    Ok(())
}
