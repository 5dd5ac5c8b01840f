//! `qed auth`, with pi's flags and exit codes.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;
use std::time::Duration;

use qed_agent::{Arguments, CommandError, CommandSpec, Events, Needs, Person, Report, Stop};
use qed_config::{Config, Dirs};
use qed_harness::Commands;
use qed_login::{Desk, Logins, Method, Readiness, Subject};
use serde_json::json;

use crate::cli::Flags;
use crate::front::{Console, attend};
use crate::signals;

/// Each `[--flag]` of its usage is taken out of the command line and handed to [`run`].
pub const SPEC: CommandSpec = CommandSpec {
    name: "auth",
    usage: "[--api-key|--no-browser|--credentials|--no-refresh|--min-expiry|--help]",
    summary: "",
    needs: Needs::Nothing,
};

const USAGE: &str = "\
Usage: qed auth login PROVIDER [--api-key|--no-browser]     sign in, or save a key (which may be piped in)
       qed auth logout PROVIDER                             remove what is stored
       qed auth list [--json]                               show where credentials come from
       qed auth check WHOSE [--json] [--credentials] [--no-refresh]   exit 0 if ready, 1 if not, 2 if invalid
       qed auth print-api-key WHOSE
       qed auth print-bearer-token WHOSE [--min-expiry 30m]
WHOSE is --provider PROVIDER, --model MODEL or both.";

const DEFAULT_MIN_EXPIRY: Duration = Duration::from_secs(30 * 60);
const MAX_KEY_BYTES: u64 = 64 << 10;

pub fn plug_in(commands: &mut Commands, flags: &Flags, config: &Config) {
    commands.add(Arc::new(Logins { dirs: config.dirs.clone(), overrides: flags.overrides() }));
}

/// Returns the exit code.
pub async fn run(arguments: &Arguments, flags: &Flags, dirs: Dirs, console: &Console) -> u8 {
    let (events, notices) = Events::channel();
    let (person, questions) = Person::channel();
    let person = if console.has_person() { person } else { Person::default() };
    let work = async {
        let quit = signals::cancellation().map_err(CommandError::failed)?;
        let desk = Desk::open(dirs, &flags.overrides(), person, events)?;
        quit.run_until_cancelled(answer(&desk, arguments, flags)).await.ok_or_else(Stop::cancelled)?
    };
    match tokio::join!(work, attend(notices, questions)).0 {
        Ok((report, code)) => console.report(&report, true).max(code),
        Err(error) => {
            console.tell(&error.to_string());
            if arguments.words.first().is_some_and(|verb| verb == "check") { Readiness::Invalid as u8 } else { 1 }
        }
    }
}

async fn answer(desk: &Desk, arguments: &Arguments, flags: &Flags) -> Result<(Report, u8), CommandError> {
    let words: Vec<_> = arguments.words.iter().map(String::as_str).collect();
    let given: Vec<_> = arguments.flags.iter().map(String::as_str).collect();
    let subject = || match (flags.model.provider.as_deref(), flags.model.model.as_deref()) {
        (None, None) => Err(CommandError::Usage("say whose credentials, with --provider or --model".into())),
        (provider, model) => Ok(Subject { provider, model }),
    };
    let plain = |text: String| Report::text(&text, json!(text));
    let report = match (words.as_slice(), given.as_slice()) {
        _ if arguments.has("--help") => plain(USAGE.into()),
        ([] | ["help"], []) => plain(USAGE.into()),
        (["login", provider], ["--api-key"]) if !io::stdin().is_terminal() => {
            desk.save_key(provider, &piped_key().await?).await?
        }
        (["login", provider], ["--api-key"]) => desk.login(Some(provider), Method::Key).await?,
        (["login", provider], [] | ["--no-browser"]) => {
            desk.login(Some(provider), Method::Account { opens_browser: given.is_empty() }).await?
        }
        (["logout", provider], []) => desk.logout(Some(provider)).await?,
        (["list"], []) => desk.list().await?,
        (["check"], _) if given.iter().all(|flag| ["--credentials", "--no-refresh"].contains(flag)) => {
            let check = desk.check(subject()?, !arguments.has("--no-refresh"), arguments.has("--credentials")).await;
            let data = json!(check);
            let text = check.credentials.as_deref().or(data["status"].as_str()).unwrap_or_default().to_owned();
            return Ok((Report::text(text, data), check.status as u8));
        }
        (["print-api-key"], []) => plain(desk.api_key(subject()?).await?),
        (["print-bearer-token"], []) => plain(desk.bearer_token(subject()?, DEFAULT_MIN_EXPIRY).await?),
        (["print-bearer-token", time], ["--min-expiry"]) => {
            let unclear = || CommandError::Usage("--min-expiry takes a time in ms, s, m or h, such as 30m".into());
            plain(desk.bearer_token(subject()?, duration(time).ok_or_else(unclear)?).await?)
        }
        // The words are not repeated, since one may be a key.
        _ => {
            return Err(CommandError::Usage(format!(
                "`qed auth` does not take these arguments. To send them as a prompt, put `qed ask` before them\n{USAGE}"
            )));
        }
    };
    Ok((report, 0))
}

async fn piped_key() -> Result<String, CommandError> {
    let read = tokio::task::spawn_blocking(|| io::read_to_string(io::stdin().take(MAX_KEY_BYTES + 1))).await;
    match read.map_err(io::Error::other).flatten() {
        Ok(key) if key.len() as u64 > MAX_KEY_BYTES => Err(CommandError::failed("the input is too long for a key")),
        Ok(key) => Ok(key.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => Err(CommandError::failed(format!("cannot read the key: {error}"))),
    }
}

fn duration(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    let units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)];
    let (_, millis) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Some(Duration::from_millis(count.parse::<u64>().ok()?.checked_mul(*millis)?))
}
