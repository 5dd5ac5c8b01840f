//! Signs a statement with the key that the user signs commits with, or else with their SSH key.

use std::io;

use super::{configured, line, run, with_input};
use crate::Repository;

const SSH_KEYS: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

impl Repository {
    /// As git would name the author of a commit.
    pub async fn user(&self) -> String {
        let identity = line(self.git().args(["var", "GIT_AUTHOR_IDENT"])).await.unwrap_or_default();
        identity
            .rfind('>')
            .map_or_else(|| std::env::var("USER").unwrap_or("unknown".into()), |end| identity[..=end].to_owned())
    }

    /// The text of an empty commit whose message is `statement`, which `git verify-commit` can check.
    ///
    /// A key that git is told to use has to work. One that is merely there may be locked, and is then passed over.
    pub async fn attest(&self, statement: &str) -> io::Result<Option<String>> {
        let sign = async |settings: &[&str]| {
            let tree = line(self.git().arg("mktree")).await?;
            let commit = line(with_input(
                configured(self.git(), settings).args(["commit-tree", "-S", &tree]),
                statement.as_bytes(),
            )?)
            .await?;
            io::Result::Ok(
                String::from_utf8_lossy(&run(self.git().args(["cat-file", "commit", &commit])).await?).into_owned(),
            )
        };
        if line(self.git().args(["config", "user.signingKey"])).await.is_ok() {
            return sign(&[]).await.map(Some);
        }
        let directory = qed_files::home().unwrap_or_default().join(".ssh");
        for key in SSH_KEYS.map(|name| directory.join(name)).iter().filter(|key| key.is_file()) {
            if let Ok(proof) = sign(&["gpg.format=ssh", &format!("user.signingKey={}", key.display())]).await {
                return Ok(Some(proof));
            }
        }
        Ok(None)
    }
}
