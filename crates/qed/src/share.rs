//! `/share`: the active branch as a secret gist, once a person has seen what it holds.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use qed_agent::{
    Approval, Arguments, Command, CommandError, CommandSpec, Decision, Host, Needs, Report, Stop, async_trait,
};
use qed_draw::units::counted;
use qed_secrets::{Secrets, WITHHELD};
use qed_session::{NodeKind, Reader};
use serde_json::json;

pub const COMMANDS: &[CommandSpec] = &[CommandSpec {
    name: "share",
    usage: "",
    summary: "Show what this branch holds, then upload it as a secret gist",
    needs: Needs::Reading,
}];

/// The name that pi's viewer looks for.
const FILE: &str = "session.html";
const MAX_PAGE_BYTES: usize = 100 << 20;
const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Share(pub Secrets);

#[async_trait]
impl Command for Share {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, host: &dyn Host, _: &Arguments) -> Result<Report, CommandError> {
        let (conversation, secrets) = (host.conversation(), self.0.clone());
        let unseen = || Stop::needs_person("/share needs a person to read what it would upload; nothing was sent");
        if conversation.session().context().is_empty() {
            return Err(CommandError::failed("there is nothing to share yet"));
        }
        if !conversation.person.is_present() {
            return Err(unseen().into());
        }
        let folder = tempfile::tempdir().map_err(CommandError::failed)?;
        gh(&["auth", "status"], folder.path(), "gh is not signed in; run `gh auth login`", host).await?;

        let reader = conversation.session().reader()?;
        let prepared = tokio::task::spawn_blocking(move || prepare(&reader, &secrets));
        let (page, approval) = prepared.await.map_err(CommandError::failed)??;
        let asked = host.cancel().run_until_cancelled(conversation.person.approve(approval));
        if let Decision::No { .. } = asked.await.ok_or_else(Stop::cancelled)?.ok_or_else(unseen)? {
            return Ok(Report::text("Nothing was shared", json!({"url": null})));
        }

        std::fs::write(folder.path().join(FILE), page).map_err(CommandError::failed)?;
        let printed = gh(&["gist", "create", "--public=false", FILE], folder.path(), "gh made no gist", host).await?;
        let url = printed.lines().map(str::trim).rfind(|line| line.starts_with("http"));
        let url =
            url.ok_or_else(|| CommandError::failed("gh named no gist; `gh gist list` shows whether it made one"))?;
        let viewer = std::env::var("PI_SHARE_VIEWER_URL").ok().filter(|viewer| !viewer.is_empty());
        let viewer = viewer.zip(url.rsplit('/').next()).map(|(viewer, id)| format!("{viewer}#{id}"));
        let facts = [("gist", url.to_owned())].into_iter().chain(viewer.clone().map(|viewer| ("viewer", viewer)));
        Ok(Report::facts(facts, json!({"url": url, "viewer": viewer})))
    }
}

/// The page, and the question that shows it. Masking comes first, since markup would split or respell a secret.
fn prepare(reader: &Reader, secrets: &Secrets) -> Result<(String, Approval), CommandError> {
    let mut session = reader.edited(|entry| secrets.mask_json(entry))?;
    let page = qed_html::render(&mut session)?;
    if page.len() > MAX_PAGE_BYTES {
        return Err(CommandError::failed("the page would be over 100 MiB; /export saves it here"));
    }
    let (nodes, text) = (session.reader()?.outline()?, qed_html::plain(&page));
    let count = |kind, noun| counted(nodes.iter().filter(|node| node.kind == kind).count(), noun);
    let (prompts, results) = (count(NodeKind::Prompt, "prompt"), count(NodeKind::Result, "tool result"));
    let images = counted(page.matches("<img ").count(), "image");
    let approval = Approval {
        subject: "Upload this branch to GitHub as a secret gist".into(),
        reasons: vec![
            format!("{} kB: {prompts}, {results}, {images}", page.len().div_ceil(1000)),
            format!("known secrets are masked in {}; others are not", counted(secrets.masks_in(&text).len(), "place")),
            "anyone who has the address can read it".into(),
        ],
        // As the context of a diff, no line is taken for a change.
        diff: Some(text.lines().flat_map(|line| [" ", line, "\n"]).collect()),
        ..Approval::default()
    };
    Ok((page, approval))
}

/// What it printed.
async fn gh(arguments: &[&str], cwd: &Path, failure: &str, host: &dyn Host) -> Result<String, CommandError> {
    let command = WITHHELD.iter().fold(qed_exec::Command::new("gh"), qed_exec::Command::env_remove);
    let ran = host.cancel().run_until_cancelled(command.args(arguments).cwd(cwd).output(TIMEOUT)).await;
    match ran.ok_or_else(Stop::cancelled)? {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(format!("{failure}\n{}", String::from_utf8_lossy(&output.stderr).trim())),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err("/share needs GitHub's `gh`, from https://cli.github.com; /export saves the page here".into())
        }
        Err(error) => Err(format!("cannot run gh: {error}")),
    }
    .map_err(CommandError::failed)
}
