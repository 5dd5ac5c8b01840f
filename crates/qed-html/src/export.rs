//! Writes a session to a file of the user's choice.

use std::path::Path;

use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, async_trait};
use qed_session::Reader;
use serde_json::json;

pub const COMMANDS: &[CommandSpec] = &[CommandSpec {
    name: "export",
    usage: "[PATH]",
    summary: "Save this session as a web page, or its branch as PATH.jsonl",
    needs: Needs::Reading,
}];

pub struct Export;

#[async_trait]
impl Command for Export {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let conversation = host.conversation();
        let (reader, name) = {
            let session = conversation.session();
            if session.context().is_empty() {
                return Err(CommandError::failed("there is nothing to export yet"));
            }
            let stem = session.path().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
            (session.reader()?, format!("qed-session-{}.html", stem.as_deref().unwrap_or(session.id())))
        };
        let name = if arguments.words.is_empty() { name } else { arguments.text() };
        let target = qed_files::resolve(&conversation.cwd, name.trim_matches(['"', '\'']));
        tokio::task::spawn_blocking(move || export(reader, &target)).await.map_err(CommandError::failed)?
    }
}

/// As JSON Lines if `target` is named so, and otherwise as a page. It never replaces a session.
pub fn export(reader: Reader, target: &Path) -> Result<Report, CommandError> {
    let name = target.to_string_lossy();
    if Reader::open(target).is_ok() {
        return Err(CommandError::Usage(format!("{name} is a session; name another file")));
    }
    let bytes = match target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
        true => reader.jsonl()?,
        false => crate::render(&mut reader.into_session()?)?.into_bytes(),
    };
    qed_files::write_atomic(target, &bytes)
        .map_err(|error| CommandError::failed(format!("cannot write {name}: {error}")))?;
    Ok(Report::text(format!("Exported to {name}"), json!({"path": name})))
}
