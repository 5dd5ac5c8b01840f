//! Builds the user's messages from words, `@file` arguments and standard input.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_agent::CommandError;
use qed_config::{Config, ContextSettings, Settings};
use qed_files::os::AsFd;
use qed_harness::Harness;
use qed_llm::Part;
use qed_secrets::{Secrets, Sources};

use crate::cli::Flags;
use crate::front::Console;

const QUIET_STDIN: Duration = Duration::from_secs(2);

/// What was given to say, before any template is expanded.
pub struct Input {
    piped: String,
    attached: Vec<PathBuf>,
    prompt_file: String,
    words: Vec<String>,
}

impl Input {
    pub fn gather(flags: &Flags, words: Vec<String>, config: &Config, console: &Console) -> Result<Self, CommandError> {
        let (attachments, words): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| attachment(word, &config.cwd));
        let attached = attachments.iter().map(|name| qed_files::resolve(&config.cwd, &name[1..])).collect();
        let prompt_file = flags.io.prompt_file.as_deref().map(read_flag_file).transpose()?.unwrap_or_default();
        let piped = match flags.io.no_stdin || io::stdin().is_terminal() {
            true => String::new(),
            false => read_stdin(&config.settings.context, console)
                .map_err(|error| CommandError::failed(format!("cannot read standard input: {error}")))?,
        };
        Ok(Self { piped, attached, prompt_file, words })
    }

    pub fn is_empty(&self) -> bool {
        let mut texts = [&self.piped, &self.prompt_file].into_iter().chain(&self.words);
        self.attached.is_empty() && texts.all(|text| text.trim().is_empty())
    }

    /// As in `qed /settings`.
    pub fn take_screen_command(&mut self) -> Option<String> {
        let is_alone = self.words.len() == 1;
        self.words.pop_if(|word| is_alone && qed_tui::is_screen_command(word))
    }

    /// What opens the first message. Secrets are masked in all but what the user wrote.
    fn material(&self, settings: &Settings, secrets: &Secrets) -> Result<Vec<Part>, CommandError> {
        let mut parts = Vec::new();
        parts.extend((!self.piped.is_empty()).then(|| Part::text(secrets.mask(&self.piped))));
        for path in &self.attached {
            let attached =
                qed_tools::attach(path, settings.context.max_attachment_bytes, settings.images.auto_resize, secrets);
            parts.extend(attached.map_err(CommandError::Usage)?);
        }
        parts.push(Part::text(&self.prompt_file));
        parts.retain(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()));
        Ok(parts)
    }

    /// Words make one message. Several arguments that each hold white space are separate messages, as in pi.
    pub fn into_messages(self, harness: &Harness, secrets: &Secrets) -> Result<Vec<Vec<Part>>, CommandError> {
        let mut texts = match self.words.iter().all(|word| word.contains(char::is_whitespace)) {
            true => self.words.iter().map(|line| expand(harness, line, line)).collect::<Result<Vec<_>, _>>()?,
            false => vec![expand(harness, &requoted(&self.words), &self.words.join(" "))?],
        };
        texts.retain(|text| !text.trim().is_empty());
        let mut material = self.material(&harness.config.settings, secrets)?;
        for path in image_numbers(&self.words.join(" ")).into_iter().filter_map(|number| harness.attachment(number)) {
            material
                .push(load(&path, harness.config.settings.images.auto_resize, secrets).map_err(CommandError::Usage)?);
        }
        let mut texts = texts.into_iter().map(Part::text);
        let first = merged(material.into_iter().chain(texts.next()).collect());
        let messages = std::iter::once(first).chain(texts.map(|text| vec![text]));
        Ok(messages.filter(|message| !message.is_empty()).collect())
    }
}

/// The message that a line typed in a conversation stands for, with the attachments that it names.
pub async fn typed(harness: &Harness, line: &str) -> Result<Vec<Part>, CommandError> {
    let mut parts = vec![Part::text(expand(harness, line, line)?)];
    for number in image_numbers(line) {
        match harness.attachment(number) {
            Some(path) => parts.push(image(harness, number, path).await?),
            None if line.contains(&format!("[image #{number}]")) => {
                let fault = format!("this session has no image #{number}; without its brackets it is sent as words");
                return Err(CommandError::Usage(fault));
            }
            None => {}
        }
    }
    Ok(parts)
}

/// What a program has put together. A message that a provider refuses would spoil every later request.
pub async fn checked(harness: &Harness, parts: Vec<Part>) -> Result<Vec<Part>, CommandError> {
    let (mut sound, resizes) = (Vec::new(), harness.config.settings.images.auto_resize);
    for part in parts {
        match part {
            Part::Image { data, .. } => {
                let image = tokio::task::spawn_blocking(move || qed_tools::received_image(&data, resizes)).await;
                sound.push(image.map_err(CommandError::failed)?.map_err(CommandError::Usage)?);
            }
            text => sound.extend(text.as_text().is_some_and(|text| !text.trim().is_empty()).then_some(text)),
        }
    }
    if sound.is_empty() { Err(CommandError::Usage("the prompt is empty".into())) } else { Ok(sound) }
}

/// Each N of an `image #N`, once, in the order in which they come.
fn image_numbers(line: &str) -> Vec<u32> {
    const WORD: &[u8] = b"image";
    let number = |(at, mark): (usize, &str)| {
        line.as_bytes()[..at].last_chunk::<{ WORD.len() }>().filter(|word| word.eq_ignore_ascii_case(WORD))?;
        line[at + mark.len()..].split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    };
    let mut seen = HashSet::new();
    line.match_indices(" #").filter_map(number).filter(|number| seen.insert(*number)).collect()
}

async fn image(harness: &Harness, number: u32, path: PathBuf) -> Result<Part, CommandError> {
    let refused = |reason: &str| CommandError::Usage(format!("image #{number} was not sent: {reason}"));
    let (config, (llm, _)) = (&harness.config, harness.model().await?);
    if config.settings.images.block_images {
        return Err(refused("images.blockImages is on"));
    }
    if !llm.model().images {
        return Err(refused(&format!("{} cannot see images; /model picks another", llm.model().id)));
    }
    let resizes = config.settings.images.auto_resize;
    let secrets = Secrets::new(Sources { workspace: None, agent_dir: config.dirs.agent.clone() });
    let loaded = tokio::task::spawn_blocking(move || load(&path, resizes, &secrets)).await;
    loaded.map_err(CommandError::failed)?.map_err(|fault| refused(&fault))
}

fn load(image: &Path, resizes: bool, secrets: &Secrets) -> Result<Part, String> {
    let parts = qed_tools::attach(image, 0, resizes, secrets)?;
    parts.into_iter().find(|part| part.as_text().is_none()).ok_or_else(|| "the image is damaged".into())
}

/// What the template or skill that `line` calls for stands for, or else `plain`.
fn expand(harness: &Harness, line: &str, plain: &str) -> Result<String, CommandError> {
    let word = line.split_whitespace().next().unwrap_or_default();
    // As in pi, an extension's command outranks a template.
    if harness.commands.is_late(word) {
        return Ok(plain.to_owned());
    }
    if let Some(expanded) = harness.expand(line)? {
        return Ok(expanded);
    }
    if qed_tui::is_screen_command(line) && harness.commands.find(word).is_none() {
        return Err(CommandError::Usage(format!("{word} needs the screen: run `qed {word}` on a terminal")));
    }
    let names = harness.commands.specs().map(|spec| spec.name);
    let meant = |name: &str| match name {
        // Other agents' names for them.
        "clear" | "reset" => Some("new"),
        "cost" => Some("usage"),
        _ => qed_files::nearest(name, names).filter(|near| *near != name),
    };
    match word.strip_prefix('/').and_then(meant) {
        Some(near) if word == line.trim() && !Path::new(word).exists() => {
            Err(CommandError::Usage(format!("there is no command {word}; did you mean /{near}?")))
        }
        _ => Ok(plain.to_owned()),
    }
}

pub fn read_flag_file(path: &Path) -> Result<String, CommandError> {
    // A pipe is what the shell makes of `<(command)`.
    let text = if path.is_file() { qed_files::read_text(path) } else { std::fs::read_to_string(path) };
    text.map_err(|error| CommandError::Usage(format!("cannot read {}: {error}", path.display())))
}

/// A sentence may start with a mention, so an argument with spaces in it is a file only if there is one.
fn attachment(word: &str, cwd: &Path) -> bool {
    word.strip_prefix('@').is_some_and(|name| {
        !name.is_empty() && (!name.contains(char::is_whitespace) || qed_files::resolve(cwd, name).exists())
    })
}

/// Puts back the quotes that the shell took off, so that a template gets the same arguments.
fn requoted(words: &[String]) -> String {
    let requote = |word: &String| match word.contains(char::is_whitespace) && !words[0].starts_with("/skill:") {
        true => format!("\"{}\"", word.replace('"', "\\\"")),
        false => word.clone(),
    };
    words.iter().map(requote).collect::<Vec<_>>().join(" ")
}

/// All the text as one part, and the images after it.
fn merged(parts: Vec<Part>) -> Vec<Part> {
    let text = Part::join(&parts);
    let images = parts.into_iter().filter(|part| part.as_text().is_none());
    (!text.is_empty()).then(|| Part::text(text)).into_iter().chain(images).collect()
}

fn read_stdin(settings: &ContextSettings, console: &Console) -> io::Result<String> {
    let stdin = io::stdin();
    if qed_term::stays_silent(stdin.as_fd(), QUIET_STDIN)? {
        console.tell("waiting for standard input to end; to skip it, pass --no-stdin or redirect it from /dev/null");
    }
    let (limit, mut bytes) = (settings.max_stdin_bytes, Vec::new());
    stdin.lock().take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    let cut = bytes.len() as u64 > limit;
    bytes.truncate(bytes.len() - usize::from(cut));
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if cut {
        let note = format!("standard input was cut after {limit} bytes (context.maxStdinBytes)");
        console.tell(&note);
        text += &format!("\n[{note}]");
    }
    Ok(text)
}
