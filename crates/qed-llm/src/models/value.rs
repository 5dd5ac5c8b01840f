//! The syntax of keys and headers: text with `$NAME` or `${NAME}` in it, or `!command`.

use std::time::Duration;

use indexmap::IndexMap;
use qed_exec::Command;

/// Long enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// The process's environment, beneath the variables that `auth.json` holds for a provider.
#[derive(Clone, Copy)]
pub(crate) struct Environment<'a>(pub Option<&'a IndexMap<String, String>>);

impl Environment<'_> {
    /// A blank variable counts as unset.
    pub fn get(self, name: &str) -> Option<String> {
        let stored = self.0.and_then(|variables| variables.get(name).cloned());
        [stored, std::env::var(name).ok()].into_iter().flatten().find(|value| !value.trim().is_empty())
    }

    /// Fills in variables, or says which is unset. `$$` and `$!` stand for `$` and `!`.
    pub fn expand(self, template: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = template;
        while let Some((text, tail)) = rest.split_once('$') {
            expanded.push_str(text);
            rest = if let Some((name, after)) = leading_variable(tail) {
                expanded.push_str(self.get(name).ok_or_else(|| format!("{name} is not set"))?.trim());
                after
            } else {
                expanded.push(if tail.starts_with('!') { '!' } else { '$' });
                tail.strip_prefix(['$', '!']).unwrap_or(tail)
            };
        }
        Ok(expanded + rest)
    }

    /// The variables that `template` names and nothing sets.
    pub fn unset(self, template: &str) -> Vec<String> {
        let names = template.split('$').skip(1).filter_map(leading_variable).map(|(name, _)| name);
        names.filter(|name| self.get(name).is_none()).map(String::from).collect()
    }

    /// Whether [`resolve`](Self::resolve) can succeed, as far as can be told without running a command.
    pub fn can_resolve(self, value: &str) -> bool {
        value.starts_with('!') || self.expand(value).is_ok()
    }

    pub async fn resolve(self, value: &str) -> Result<String, String> {
        match value.strip_prefix('!') {
            Some(command) => run(command).await,
            None => self.expand(value),
        }
    }
}

/// What `value` stands for in this process's environment.
pub async fn resolve_value(value: &str) -> Result<String, String> {
    Environment(None).resolve(value).await
}

/// Splits `NAME` or `{NAME}` from what follows it.
fn leading_variable(text: &str) -> Option<(&str, &str)> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (name, after) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at(text.find(|letter| !is_word(letter)).unwrap_or(text.len())),
    };
    (name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_word)).then_some((name, after))
}

/// The command itself may hold a secret, so no error repeats it.
async fn run(command: &str) -> Result<String, String> {
    let output = Command::new(qed_exec::shell::sh()).args(["-c", command]).output(COMMAND_TIMEOUT).await;
    let output = output.map_err(|error| format!("its command failed: {error}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let reason = stderr.trim().lines().next_back().map(|line| format!(": {line}")).unwrap_or_default();
        return Err(format!("its command failed ({}){reason}", output.status));
    }
    match String::from_utf8_lossy(&output.stdout).trim() {
        "" => Err("its command printed nothing".to_owned()),
        printed => Ok(printed.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_and_other_dollars_stay() {
        let variables = IndexMap::from([("A_1".to_owned(), "$x\n".to_owned())]);
        let environment = Environment(Some(&variables));
        for (template, expanded) in [
            ("A_1", "A_1"),
            ("k-$A_1-é${A_1}b", "k-$x-é$xb"),
            ("$$A_1 $!run", "$A_1 !run"),
            ("$1 $é ${a b} ${} ${A_1 $", "$1 $é ${a b} ${} ${A_1 $"),
        ] {
            assert_eq!(environment.expand(template).unwrap(), expanded);
        }
        assert_eq!(environment.expand("a${QED_NEVER_SET}").unwrap_err(), "QED_NEVER_SET is not set");
    }
}
