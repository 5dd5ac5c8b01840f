//! The `ssh` command that leads to a host's qed, and what its failures mean.

use std::io;
use std::time::Duration;

use qed_exec::Command;
use qed_runner::Address;

/// For a host to answer in.
pub(crate) const QUESTION: Duration = Duration::from_secs(120);
/// For a bundle to cross in. A link that has died is noticed long before.
pub(crate) const TRANSFER: Duration = Duration::from_secs(3600);

/// These outrank the user's configuration, which otherwise applies.
const OPTIONS: &[&str] = &[
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    // A shared connection was checked, and is kept alive, under other rules.
    "ControlPath=none",
    // A model's commands run there, and must find no way back.
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "GSSAPIDelegateCredentials=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    "LogLevel=ERROR",
    "ConnectTimeout=15",
    "ServerAliveCountMax=2",
];
const SSH_FAILED: i32 = 255;

/// Refuses what `ssh`, a `ProxyCommand` or the host's shell could take for more than a name.
pub fn check_address(Address { destination, program, .. }: &Address) -> io::Result<()> {
    let is_name = |name: &str| {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-:".contains(letter);
        !name.is_empty() && !name.starts_with('-') && name.chars().all(is_plain)
    };
    // Between single quotes, sh, csh and fish differ only on these.
    let is_special = |letter: char| letter.is_control() || "'\\!".contains(letter);
    let fault = match () {
        () if !destination.split('@').all(is_name) => {
            format!("{destination:?} is not [USER@]HOST, of letters, digits, `.`, `_`, `-` and `:`")
        }
        () if program.is_empty() || program.starts_with('-') || program.contains(is_special) => {
            format!("{program:?} cannot be the path of a host's qed: it has no `'`, `\\`, `!` or leading `-`")
        }
        () => return Ok(()),
    };
    Err(io::Error::new(io::ErrorKind::InvalidInput, fault))
}

/// Runs `qed mission host WORDS` there. A qed too old for that refuses it, where it would take other words for a prompt.
pub(crate) fn command(address: &Address, words: &[&str]) -> io::Result<Command> {
    check_address(address)?;
    if let Some(word) = words.iter().find(|word| word.is_empty() || !word.bytes().all(|it| it.is_ascii_alphanumeric()))
    {
        return Err(io::Error::other(format!("{word:?} cannot be said to a host's shell")));
    }
    let Address { destination, port, identity, ssh_config, program, patience } = address;
    let program = program.strip_prefix("~/").map_or_else(|| format!("'{program}'"), |rest| format!("~/'{rest}'"));
    let alive = format!("ServerAliveInterval={}", patience.div_ceil(3).max(1));
    let files = [("-F", ssh_config), ("-i", identity)].into_iter();
    Ok(Command::new("ssh")
        .args(OPTIONS.iter().chain([&&*alive]).flat_map(|option| ["-o", option]))
        .args(files.filter_map(|(flag, path)| Some([flag.as_ref(), path.as_deref()?])).flatten())
        .args(port.map(|port| format!("-p{port}")))
        .args(["--", destination, &format!("{program} mission host {}", words.join(" "))]))
}

/// What the host printed.
pub(crate) async fn finish(address: &Address, command: Command, limit: Duration) -> io::Result<Vec<u8>> {
    let output = command.output(limit).await.map_err(|error| io::Error::other(format!("ssh: {error}")))?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        code => Err(io::Error::other(explain(address, code, &String::from_utf8_lossy(&output.stderr)))),
    }
}

fn explain(Address { destination, program, .. }: &Address, code: Option<i32>, said: &str) -> String {
    let last = said.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("ssh ended without a word");
    let version = crate::VERSION;
    match code {
        Some(SSH_FAILED) if said.contains("HOST IDENTIFICATION HAS CHANGED") => {
            "its host key is not the one in known_hosts: find out why before you replace that".into()
        }
        Some(SSH_FAILED) if said.contains("Host key verification failed") => {
            format!("its host key is not trusted: run `ssh {destination}` once, and compare the fingerprint")
        }
        Some(SSH_FAILED) if said.contains("Permission denied (") => {
            format!("{last:.300} qed can type no password: use --identity or an ssh-agent")
        }
        Some(126 | 127) => format!(
            "it cannot run `{program}` ({last:.300}): install qed {version} there, or register the host with --qed PATH"
        ),
        Some(2) if said.contains("usage: qed mission") => format!("its qed is too old: install {version} there"),
        _ => format!("{last:.300}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(destination: &str, program: &str) -> Address {
        Address { destination: destination.into(), program: program.into(), ..Address::default() }
    }

    #[test]
    fn only_names_and_paths_pass() {
        for destination in ["box", "me@box.example", "me@corp.example@10.0.0.7", "fd00::7"] {
            assert!(command(&address(destination, "~/my bin/$qed"), &["describe"]).is_ok(), "{destination}");
        }
        for destination in ["", "-oProxyCommand=id", "me@-x", "me@", "a b", "$(id)@box", "box;id", "box\n", "ssh://box"]
        {
            assert!(command(&address(destination, "qed"), &["describe"]).is_err(), "{destination}");
        }
        for program in ["", "-c", "qed'; id; '", "a\\", "a\nb", "!!"] {
            assert!(command(&address("box", program), &["describe"]).is_err(), "{program}");
        }
        assert!(command(&address("box", "qed"), &["give", "a; id"]).is_err());
    }
}
