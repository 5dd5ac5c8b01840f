//! Commits as a file, for a repository that git's own protocols do not reach.
//!
//! `git bundle` takes only what a ref names, and checks little of what it reads, so the few lines before the pack are
//! written and read here.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};

use super::{ask, configured, is_hash, line, require_hashes, run, with_input};
use crate::Repository;

const SIGNATURE: &str = "# v3 git bundle\n";
const STOCK: &str = "refs/qed/";
/// Enough for the heads of many missions at once.
const MAX_STOCK: usize = 200;

impl Repository {
    /// Adds to `file` a bundle of `commits`, for a repository that has `theirs`. Any of those may be unknown here.
    pub async fn bundle(&self, commits: &[&str], theirs: &[&str], mut file: &File) -> io::Result<()> {
        require_hashes(&[commits, theirs].concat())?;
        let asked: String = theirs.iter().map(|commit| format!("{commit}\n")).collect();
        let known = line(with_input(
            self.git().args(["cat-file", "--batch-check=%(objectname) %(objecttype)"]),
            asked.as_bytes(),
        )?)
        .await?;
        let shared = Vec::from_iter(known.lines().filter_map(|line| line.strip_suffix(" commit")));

        let format = if commits.iter().any(|commit| commit.len() == 64) { "sha256" } else { "sha1" };
        let prerequisites: String = shared.iter().map(|commit| format!("-{commit}\n")).collect();
        let tips: String = commits.iter().map(|commit| format!("{commit} {STOCK}{commit}\n")).collect();
        writeln!(file, "{SIGNATURE}@object-format={format}\n{prerequisites}{tips}")?;
        let revisions = commits.iter().map(|it| format!("{it}\n")).chain(shared.iter().map(|it| format!("^{it}\n")));
        let pack = self.git().args(["pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout"]);
        run(with_input(pack, revisions.collect::<String>().as_bytes())?.descriptor(1, file.try_clone()?))
            .await
            .map(drop)
    }

    /// Takes in the objects of the bundle in `file`, which other lines may precede, and returns its commits. It makes
    /// no ref. If `is_strict`, it refuses what `git fsck` would warn of, such as a path that leads into `.git`.
    pub async fn unbundle(&self, mut file: &File, is_strict: bool) -> io::Result<Vec<String>> {
        file.rewind()?;
        let (mut reader, mut text, mut commits) = (BufReader::new(file), Vec::new(), Vec::new());
        let mut has_begun = false;
        while !(has_begun && text == b"\n") {
            text.clear();
            if reader.read_until(b'\n', &mut text)? == 0 {
                return Err(io::Error::other("it is not a whole git bundle"));
            }
            let tip = str::from_utf8(&text).ok().and_then(|line| line.split_once(' ')).map(|(hash, _)| hash);
            commits.extend(tip.filter(|hash| has_begun && is_hash(hash)).map(str::to_owned));
            has_begun |= text.ends_with(SIGNATURE.as_bytes());
        }
        file.seek(SeekFrom::Start(reader.stream_position()?))?;
        let index =
            self.durable_git().args(["index-pack", "--stdin", "--fix-thin"]).args(is_strict.then_some("--strict"));
        run(index.descriptor(0, file.try_clone()?)).await?;
        // Fails unless all that they lead to is here now.
        let walk = self.git().args(["rev-list", "--quiet", "--objects"]);
        run(walk.args(commits.iter().map(|commit| format!("{commit}^{{commit}}"))).args(["--not", "--all", "--"]))
            .await?;
        Ok(commits)
    }

    pub async fn descends(&self, commit: &str, from: &str) -> io::Result<bool> {
        require_hashes(&[commit, from])?;
        Ok(ask(self.git().args(["merge-base", "--is-ancestor", from, commit])).await?.status.success())
    }

    /// The commits whose parents a shallow clone lacks.
    pub fn horizon(&self) -> BTreeSet<String> {
        let listed = qed_files::read_text(self.common_dir().join("shallow")).unwrap_or_default();
        listed.lines().map(str::to_owned).collect()
    }

    /// For a repository of qed's own.
    pub fn set_horizon(&self, commits: &BTreeSet<String>) -> io::Result<()> {
        require_hashes(&Vec::from_iter(commits.iter().map(String::as_str)))?;
        if *commits == self.horizon() {
            return Ok(());
        }
        let lines: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        qed_files::write_atomic(self.common_dir().join("shallow"), lines.as_bytes())
    }

    /// The commits that [`stock`](Self::stock) has kept, the latest first.
    pub async fn stocked(&self) -> io::Result<Vec<String>> {
        self.lines(&["for-each-ref", "--sort=-committerdate", "--format=%(objectname)", STOCK]).await
    }

    /// Keeps these commits in a repository of qed's own, and lets the oldest go.
    pub async fn stock(&self, commits: &[String]) -> io::Result<()> {
        require_hashes(&Vec::from_iter(commits.iter().map(String::as_str)))?;
        let stale = self.stocked().await?.into_iter().skip(MAX_STOCK).filter(|commit| !commits.contains(commit));
        let updates = BTreeSet::from_iter(commits).into_iter().map(|it| format!("update {STOCK}{it} {it}\n"));
        let orders: String = updates.chain(stale.map(|commit| format!("delete {STOCK}{commit}\n"))).collect();
        // Jobs that start together bring the same commit.
        let git = configured(self.durable_git(), &["core.filesRefLockTimeout=10000", "core.packedRefsTimeout=10000"]);
        run(with_input(git.args(["update-ref", "--stdin"]), orders.as_bytes())?).await?;
        // It fails while another is at it.
        let _ = run(configured(self.git(), &["gc.autoDetach=false"]).args(["gc", "--auto", "--quiet"])).await;
        Ok(())
    }
}
