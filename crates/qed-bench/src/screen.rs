//! The measurements that take a terminal.

use std::io::{Read, Write};
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use pty_process::blocking::{Command, Pty};
use qed_testkit::{Reply, Request};
use rustix::event::{PollFd, PollFlags, poll};

use crate::agent::{Contestant, LAST_WORD};
use crate::memory;

/// What a terminal is asked, and answers: the cursor's place, its colours, and what kind it is.
const ANSWERS: [(&str, &str); 4] = [
    ("\x1b[6n", "\x1b[1;1R"),
    ("\x1b]10;?", "\x1b]10;rgb:dddd/dddd/dddd\x1b\\"),
    ("\x1b]11;?", "\x1b]11;rgb:1111/1111/1111\x1b\\"),
    ("\x1b[c", "\x1b[?62;22c"),
];
const PATIENCE: Duration = Duration::from_secs(60);
const PARAGRAPH: &str =
    "The **lexer** hands each `Token` on as it is read.\n\n```rust\nlet next = lexer.peek()?;\n```\n\n";
/// In no text but what is typed.
const KEY: &str = "ѣ";

struct Screen {
    pty: Pty,
    child: Child,
    started: Instant,
}

impl Screen {
    fn open(Contestant { agent, world, .. }: &Contestant, flags: &[&str]) -> Result<Self> {
        let (pty, pts) = pty_process::blocking::open()?;
        pty.resize(pty_process::Size::new(40, 120))?;
        // A key then shows only if the agent draws it.
        let mut modes = rustix::termios::tcgetattr(&pty)?;
        modes.local_modes -= rustix::termios::LocalModes::ECHO;
        rustix::termios::tcsetattr(&pty, rustix::termios::OptionalActions::Now, &modes)?;
        let command = Command::new(&world.binary).args(agent.interactive()).args(flags);
        let command = command.current_dir(&world.project).env_clear().envs(&world.env);
        let started = Instant::now();
        Ok(Self { child: command.spawn(pts)?, pty, started })
    }

    /// Reads for at most `limit`, and returns whether `text` was drawn.
    fn draws(&mut self, text: &str, limit: Duration) -> Result<bool> {
        let (deadline, mut drawn, mut buffer) = (Instant::now() + limit, Vec::new(), [0; 1 << 16]);
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && poll(&mut [PollFd::new(&self.pty, PollFlags::IN)], Some(&left.try_into()?))? > 0
        {
            let length = self.pty.read(&mut buffer)?;
            drawn.drain(..drawn.len().saturating_sub(text.len()));
            drawn.extend(&buffer[..length]);
            let has = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
            for (_, answer) in ANSWERS.iter().filter(|(question, _)| has(&buffer[..length], question)) {
                self.pty.write_all(answer.as_bytes())?;
            }
            if has(&drawn, text) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn rest(&mut self, time: Duration) -> Result<()> {
        self.draws("\0\0", time).map(drop)
    }

    /// Some agents drop what is typed early, so the key is typed again and again.
    fn take_a_key(&mut self) -> Result<Duration> {
        loop {
            ensure!(self.started.elapsed() < PATIENCE, "it never drew a key");
            self.pty.write_all(KEY.as_bytes())?;
            if self.draws(KEY, (self.started.elapsed() / 20).max(Duration::from_millis(2)))? {
                return Ok(self.started.elapsed());
            }
        }
    }

    /// Some agents take an Enter that comes at once for part of a paste, or ignore it while they start.
    fn prompt(&mut self, contestant: &Contestant) -> Result<()> {
        let turns = || contestant.world.server.requests().iter().filter(|request| is_turn(request)).count();
        let before = turns();
        self.take_a_key()?;
        self.pty.write_all(b" go on")?;
        loop {
            self.rest(Duration::from_millis(300))?;
            if turns() > before {
                return Ok(());
            }
            ensure!(self.started.elapsed() < PATIENCE, "the prompt never reached the model");
            self.pty.write_all(b"\r")?;
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn is_turn(request: &Request) -> bool {
    !request.tool_names().is_empty()
}

fn after_one_exchange(contestant: &Contestant, count: u32) -> Result<Vec<Screen>> {
    contestant.world.server.script_with(|_| Reply::text(format!("{PARAGRAPH}{LAST_WORD}")));
    let mut screens = Vec::new();
    for _ in 0..count {
        let mut screen = Screen::open(contestant, &[])?;
        screen.prompt(contestant)?;
        screens.push(screen);
    }
    screens.iter_mut().try_for_each(|screen| screen.rest(Duration::from_secs(2) / count))?;
    Ok(screens)
}

pub fn first_input(contestant: &Contestant) -> Result<Duration> {
    Screen::open(contestant, &[])?.take_a_key()
}

pub fn memory(contestant: &Contestant, sessions: u32) -> Result<f64> {
    let _screens = after_one_exchange(contestant, sessions)?;
    Ok(memory::peak_during(contestant.ancestor, || thread::sleep(Duration::from_millis(100))).1)
}

pub fn resume(contestant: &Contestant, session: &str, last_words: &str) -> Result<Duration> {
    let mut screen = Screen::open(contestant, &["--session", session])?;
    ensure!(screen.draws(last_words, PATIENCE)?, "it never drew the last answer");
    Ok(screen.started.elapsed())
}

/// The 99th percentile of 1,000 keys, while a reply of about 500 deltas a second streams.
pub fn keystroke(contestant: &Contestant, session: &str) -> Result<Duration> {
    let words = PARAGRAPH.repeat(2000);
    let reply = Reply::deltas(words.split_inclusive(' ')).dribble(200, Duration::from_millis(2));
    contestant.world.server.script_with(move |_| reply.clone());
    let mut screen = Screen::open(contestant, &["--session", session])?;
    screen.prompt(contestant)?;
    ensure!(screen.draws("lexer", PATIENCE)?, "it never drew the reply");
    let mut times = Vec::new();
    for key in ('\u{4e00}'..).take(1000).map(String::from) {
        screen.rest(Duration::from_millis(3))?;
        let typed = Instant::now();
        screen.pty.write_all(key.as_bytes())?;
        ensure!(screen.draws(&key, PATIENCE)?, "it never drew {key}");
        times.push(typed.elapsed());
    }
    ensure!(screen.draws("lexer", Duration::from_secs(1))?, "the reply ended before the typing did");
    times.sort();
    Ok(times[times.len() * 99 / 100])
}

/// Processor time in three seconds, from Linux's `/proc`.
pub fn idle(contestant: &Contestant) -> Result<Duration> {
    let mut screens = after_one_exchange(contestant, 1)?;
    let nanoseconds = |id| -> Option<u64> {
        let threads = fs::read_dir(format!("/proc/{id}/task")).ok()?.flatten();
        threads
            .map(|thread| {
                fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
            })
            .sum()
    };
    let used = || memory::of_agent(contestant.ancestor).filter_map(nanoseconds).sum::<u64>();
    let before = used();
    ensure!(before > 0, "processor time is read from Linux's /proc");
    screens[0].rest(Duration::from_secs(3))?;
    Ok(Duration::from_nanos(used().saturating_sub(before)))
}
