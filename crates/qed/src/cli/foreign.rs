//! Flags that qed does not know, which an extension may.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use qed_agent::CommandSpec;

use super::{Action, Invocation, parse};

/// Reads a conversation's command line with each unknown long flag set aside. As in pi, the next word is its value,
/// unless that is a flag or a file.
pub fn parse_with_foreign(mut arguments: Vec<OsString>, commands: &[CommandSpec]) -> Option<Invocation> {
    let mut foreign = Vec::new();
    loop {
        let error = match parse(arguments.iter().cloned(), commands) {
            Ok(mut invocation) => {
                invocation.flags.extension_flags = foreign;
                return matches!(invocation.action, Action::Talk { .. } | Action::Rpc | Action::Acp)
                    .then_some(invocation);
            }
            Err(error) => error,
        };
        let flag =
            error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
        let name = flag.strip_prefix("--")?.to_owned();
        let at = arguments.iter().position(|word| word.to_str().and_then(|it| it.split('=').next()) == Some(&flag))?;
        let attached = arguments.remove(at).to_str()?.split_once('=').map(|(_, value)| value.to_owned());
        let is_value =
            arguments.get(at).and_then(|next| next.to_str()).is_some_and(|next| !next.starts_with(['-', '@']));
        foreign.push((name, attached.or_else(|| is_value.then(|| arguments.remove(at).to_string_lossy().into()))));
    }
}
