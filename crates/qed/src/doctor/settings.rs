//! The settings files, and those for the screen beside them.

use qed_config::{Scope, Trust};
use qed_draw::theme::ThemeFile;
use qed_gate::Contract;
use qed_llm::Http;

use super::exam::Exam;
use super::exam::Level::{Fail, Warn};

pub fn settings(exam: &Exam<'_>) -> String {
    let (config, settings) = (&exam.config, &exam.config.settings);
    let (global, project) = (exam.settings_file(Scope::Global), exam.settings_file(Scope::Project));
    if let Some(error) = &exam.broken {
        exam.relay(
            Fail,
            &global,
            error,
            "edit the file; `qed /unset KEY` removes a bad value, with --local the project's",
        );
    }
    for warning in &config.warnings {
        exam.relay(Warn, &project, warning, "correct the key, or remove it");
    }
    if config.trust == Trust::Undecided {
        let problem = "this project's own settings and resources are left out, since nobody has said to trust it";
        exam.note(Warn, config.cwd.join(".pi"), problem, "read them, then run `qed /trust`");
    }
    if let Err(fault) = Contract::new(&settings.checks, &[], &[], &[]) {
        exam.blame(Fail, "checks", fault, "correct the check, or run `qed init`");
    }
    if let Err(fault) = qed_runner::operator_caps(settings) {
        let variable = fault.split(':').next().filter(|name| name.starts_with("QED_"));
        let file = variable.map_or_else(|| exam.origin("governance"), |name| format!("${name}").into());
        exam.note(Fail, file, &fault, "correct the cap, or remove it");
    }
    let anywhere = "https://example.com".parse().expect("a URL");
    if let Err(failure) = Http::new(settings.http_proxy.clone()).proxy_for(&anywhere) {
        let file = if settings.http_proxy.is_some() { global.clone() } else { "$HTTPS_PROXY".into() };
        exam.note(Fail, file, failure, "give the proxy as http://HOST:PORT");
    }
    screen(exam);
    match (&exam.broken, config.trust) {
        (Some(_), _) => "qed cannot start; the other topics go without what is broken".into(),
        (None, Trust::Trusted) if project.exists() => format!("{} and {}", global.display(), project.display()),
        (None, _) if global.exists() => global.display().to_string(),
        (None, _) => "the defaults".into(),
    }
}

fn screen(exam: &Exam<'_>) {
    let (keys, mut warnings) = (exam.config.dirs.agent.join("keybindings.json"), Vec::new());
    qed_term::Keymap::load(&keys, &mut warnings);
    warnings.iter().for_each(|warning| exam.relay(Warn, &keys, warning, "correct the binding; /hotkeys lists them"));
    for file in exam.config.theme_files(&[], true) {
        let theme = qed_files::read_json::<ThemeFile>(&file).map_err(|error| error.to_string());
        if let Err(fault) = theme.and_then(|theme| theme.map(|theme| theme.value.scheme()).transpose()) {
            exam.relay(Warn, &file, fault, "correct the theme, or remove it");
        }
    }
}
