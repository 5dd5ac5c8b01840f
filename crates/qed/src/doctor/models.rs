//! Providers, their keys and the models that the settings name. No hosted provider is asked.

use std::path::PathBuf;

use qed_llm::{Api, Http, Model, Proof, Registry, Wanted};
use serde_json::Value;

use super::exam::Level::{Fail, Warn};
use super::exam::{Exam, is_open_to_others};

const NOT_CHECKED: &str = "not checked, since the providers cannot be read";

fn models_file(exam: &Exam<'_>) -> PathBuf {
    exam.config.dirs.agent.join("models.json")
}

/// As if offline, so that no list is fetched and kept.
fn registry(exam: &Exam<'_>) -> Result<Registry, qed_llm::ModelError> {
    Ok(Registry::load(&exam.config.dirs.agent)?.keeping(&exam.config.dirs.state, true))
}

/// The providers of `models.json`, each with the id of its first model.
fn configured(exam: &Exam<'_>) -> Vec<(String, Option<String>)> {
    let file =
        qed_files::read_json::<Value>(models_file(exam)).ok().flatten().map(|file| file.value).unwrap_or_default();
    let first = |provider: &Value| provider["models"][0]["id"].as_str().map(String::from);
    file["providers"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, provider)| (name.clone(), first(provider)))
        .collect()
}

pub async fn credentials(exam: &Exam<'_>) -> String {
    let auth = exam.config.dirs.agent.join("auth.json");
    if is_open_to_others(&auth) && auth.metadata().is_ok_and(|file| file.len() > "{}\n".len() as u64) {
        exam.note(Warn, &auth, "other users can read your keys", "chmod 600 it");
    }
    let registry = match registry(exam) {
        Ok(registry) => registry,
        Err(error) => {
            exam.relay(Fail, models_file(exam), error, "edit the file; no model can be used until it loads");
            return NOT_CHECKED.into();
        }
    };
    registry.warnings().iter().for_each(|it| exam.relay(Warn, models_file(exam), it, "correct the key, or remove it"));
    let (configured, mut ready) = (configured(exam), Vec::new());
    for account in registry.accounts() {
        let name = &account.provider;
        let is_default = exam.config.settings.default_provider.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name));
        let is_configured = configured.iter().any(|(provider, _)| provider == name);
        let level = if is_default { Fail } else { Warn };
        let file = if is_configured && !account.has_foreign_login { models_file(exam) } else { auth.clone() };
        match &account.proof {
            Proof::Missing if is_default || is_configured || account.has_foreign_login => {
                // With no key to be had, this only says why. Some clouds give a machine credentials unasked.
                let unnamed = Model::new(name, "", Api::OpenaiCompletions, "");
                if let Err(error) = registry.credentials(&unnamed, None).await {
                    exam.note(level, file, error, format!("set the key's variable, or run `qed /login {name}`"));
                }
            }
            Proof::Missing | Proof::Needless => {}
            Proof::Key(_) | Proof::Login(_) if !account.unset_variables.is_empty() => {
                let variables = account.unset_variables.join(" and ");
                exam.note(level, file, format!("the address of {name} needs {variables}"), format!("set {variables}"));
            }
            Proof::Key(source) => ready.push(format!("{name} ({source})")),
            Proof::Login(_) => ready.push(format!("{name} (signed in)")),
        }
    }
    if ready.is_empty() { "no keys".into() } else { ready.join(", ") }
}

pub async fn models(exam: &Exam<'_>) -> String {
    let Ok(registry) = registry(exam) else { return NOT_CHECKED.into() };
    let (settings, http) = (&exam.config.settings, Http::new(exam.config.settings.http_proxy.clone()));
    let mut usable = registry.known(None);
    let is_listed = |usable: &[Model], model: &Model| usable.iter().any(|it| it.reference() == model.reference());
    let served: Vec<_> = registry.local(&http).await.into_iter().filter(|it| !is_listed(&usable, it)).collect();
    usable.extend(served);

    for (provider, model) in
        configured(exam).into_iter().filter(|(name, model)| model.is_some() && registry.has_credentials(name))
    {
        if !usable.iter().any(|model| model.provider == provider)
            && let Err(error) =
                registry.choose(&Wanted { provider: Some(provider), model, ..Wanted::default() }, &http).await
        {
            exam.note(Fail, models_file(exam), error, "correct the provider's entry");
        }
    }
    let find = |pattern: &str| {
        let served =
            || usable.iter().find(|it| it.local && it.reference().contains(pattern.trim().trim_matches('*'))).cloned();
        registry.scoped(&[pattern.to_owned()]).into_iter().next().map(|choice| choice.model).or_else(served)
    };
    let classes = settings.model_classes.iter().map(|(class, pattern)| (format!("modelClasses.{class}"), pattern));
    let others = [("missions.escalateTo", &settings.missions.escalate_to), ("auditor.model", &settings.auditor.model)];
    let others = others.into_iter().filter_map(|(key, pattern)| Some((key.to_owned(), pattern.as_ref()?)));
    let enabled = settings.enabled_models.iter().map(|pattern| ("enabledModels".to_owned(), pattern));
    for (key, pattern) in
        classes.chain(others).chain(enabled).filter(|(_, it)| !it.trim().is_empty() && find(it).is_none())
    {
        exam.blame(Warn, &key, format!("no usable model matches `{pattern}`"), "name one from `qed --list-models`");
    }

    let (choose, provider) = ("choose another with `qed /setup`", settings.default_provider.as_ref());
    let name = settings.default_model.as_ref().map(|id| provider.map_or(id.clone(), |it| format!("{it}/{id}")));
    let is_known = |name: &&String| registry.accounts().iter().any(|it| it.provider.eq_ignore_ascii_case(name));
    match (provider, name.as_ref().map(|name| (name, find(name)))) {
        (Some(provider), _) if !is_known(&provider) => {
            let fix = format!("add it to models.json, or {choose}");
            // It may be one that an extension adds, and those are not run.
            let level = if exam.config.extension_files(true).0.is_empty() { Fail } else { Warn };
            exam.blame(level, "defaultProvider", format!("there is no provider `{provider}`"), fix);
        }
        (None, Some((name, None))) => {
            exam.blame(Fail, "defaultModel", format!("no usable model matches `{name}`"), choose)
        }
        (_, Some((name, Some(model)))) if !is_listed(&usable, &model) => match model.local {
            true => {
                exam.blame(Fail, "defaultModel", format!("no server offers {name}"), format!("start it, or {choose}"))
            }
            false => exam.blame(
                Warn,
                "defaultModel",
                format!("{name} is not listed"),
                format!("correct its id, or {choose}"),
            ),
        },
        (_, Some((name, Some(model))))
            if settings.max_cost.is_some() && model.prices.is_none() && !model.local && !model.plan =>
        {
            exam.note(
                Fail,
                models_file(exam),
                format!("{name} has no price, so `maxCost` cannot be kept"),
                "give it a `cost`",
            );
        }
        (_, None) if usable.is_empty() => exam.note(Fail, models_file(exam), "no model is set up", "run `qed /setup`"),
        _ => {}
    }
    format!("{} usable{}", usable.len(), name.map(|name| format!("; the default is {name}")).unwrap_or_default())
}
