use std::fs::{self, File};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use super::*;
use crate::sandbox::tests::Fixture;
use crate::{Sandbox, SandboxMode};

async fn sh(fixture: &Fixture, sandbox: &Sandbox, script: &str) -> String {
    assert!(sandbox.is_enforced(), "this test needs a sandbox, which is {}", sandbox.describe());
    let command = Command::new("sh").args(["-c", script]).cwd(fixture.path("project"));
    let command = command.env("HOME", fixture.path("home"));
    String::from_utf8(command.sandbox(sandbox).output(Duration::from_secs(60)).await.unwrap().stdout).unwrap()
}

/// Does `act` under the restrictions that a command has.
fn confined<T: Send + 'static>(
    fixture: &Fixture,
    act: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let sandbox = fixture.sandbox();
    Enforcer::new(sandbox.table()).expect("this test needs Landlock").inner.run(act)
}

#[tokio::test]
async fn the_kernel_agrees_with_the_table() {
    let mut random = fastrand::Rng::with_seed(5);
    let directories = ["home/a", "home/a/b", "home/a/b/c", "home/.qed/d", "project/e", "project/e/f", "tmp/g"];
    for _ in 0..25 {
        let mut fixture = Fixture::new();
        let files = directories.map(|directory| format!("{directory}/file"));
        files.iter().for_each(|file| fixture.write(file, ""));
        let mut some = || directories.iter().filter(|_| random.u8(..6) == 0).map(|d| fixture.path(d)).collect();
        let (readable, writable, hidden, more, less): (_, _, _, Vec<_>, Vec<_>) =
            (some(), some(), some(), some(), some());
        (fixture.settings.readable, fixture.settings.writable, fixture.settings.hidden) = (readable, writable, hidden);
        fixture.settings.mode = if random.bool() { SandboxMode::Auto } else { SandboxMode::ReadOnly };
        let sandbox = fixture.settle(fixture.sandbox().with_writable(more).with_hidden(less));

        let script =
            format!("for f in {}; do true <../$f && echo r $f; true >>../$f && echo w $f; done", files.join(" "));
        let expected = files.iter().flat_map(|file| {
            let allowed = [("r", sandbox.may_read(&fixture.path(file))), ("w", sandbox.may_write(&fixture.path(file)))];
            allowed.into_iter().filter(|(_, allowed)| *allowed).map(move |(act, _)| format!("{act} {file}\n"))
        });
        assert_eq!(sh(&fixture, &sandbox, &script).await, expected.collect::<String>(), "{sandbox:?}");
    }
}

#[tokio::test]
async fn a_home_in_the_temporary_directory_stays_protected() {
    let mut fixture = Fixture::new();
    fixture.variables.insert("TMPDIR", fixture.path(""));
    fixture.write("home/.netrc", "secret\n");
    let script = "cat ~/.netrc; touch ~/new; mv ~ ~.old; file=$(mktemp) && echo temporary >$file && cat $file";
    assert_eq!(sh(&fixture, &fixture.sandbox(), script).await, "temporary\n");
    assert!(fixture.path("home/.netrc").exists() && !fixture.path("home/new").exists());
}

#[tokio::test]
async fn files_that_appear_later_are_judged_like_the_rest_and_earlier_processes_stay_in_reach() {
    let fixture = Fixture::new();
    let sandbox = fixture.sandbox();
    let sleeper = Command::new("sh").args(["-c", "echo $$ > pid; exec sleep 600"]).cwd(fixture.path("project"));
    let sleeper = sleeper.sandbox(&sandbox).spawn().unwrap();
    // Some file systems keep time in ticks of a few milliseconds.
    sh(&fixture, &sandbox, "until [ -s pid ]; do :; done; sleep 0.05").await;
    fixture.write("home/.gitconfig", "ordinary\n");
    fixture.write("home/.config/gh/hosts.yml", "secret\n");
    let script = "cat ~/.gitconfig ~/.config/gh/hosts.yml; kill $(cat pid) && echo killed";
    assert_eq!(sh(&fixture, &sandbox, script).await, "ordinary\nkilled\n");
    assert!(!sleeper.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_command_cannot_look_into_or_signal_the_process_that_started_it() {
    let fixture = Fixture::new();
    let script = r#"for t in /proc/$PPID/task/*; do
        grep -q sandbox $t/comm && echo found
        for f in mem environ maps; do true <$t/$f && echo $t/$f; done
        readlink $t/fd/0 $t/cwd
    done | sort -u; kill -0 $PPID && echo signalled"#;
    let signalled =
        if Enforcer::probe().unwrap().is_some_and(|gap| gap.contains("signals")) { "signalled\n" } else { "" };
    assert_eq!(sh(&fixture, &fixture.sandbox(), script).await, format!("found\n{signalled}"));
}

#[test]
fn only_harmless_sockets_are_in_reach() {
    let mut fixture = Fixture::new();
    fixture.variables.insert("SSH_AUTH_SOCK", fixture.path("home/agent"));
    let all_are_open = Enforcer::probe().unwrap().is_some();
    for (name, is_open) in [("project/s", true), ("tmp/s", true), ("home/agent", true), ("home/docker", all_are_open)] {
        let path = fixture.path(name);
        let _listener = UnixListener::bind(&path).unwrap();
        assert_eq!(confined(&fixture, || UnixStream::connect(path)).is_ok(), is_open, "{name}");
    }

    // As in `/tmp`, where only what was started inside can be reached.
    fixture.variables.insert("TMUX_TMPDIR", fixture.path("tmp"));
    let (outside, inside) = (fixture.path("tmp/tmux"), fixture.path("tmp/own"));
    let _listener = UnixListener::bind(&outside).unwrap();
    assert_eq!(confined(&fixture, || UnixStream::connect(outside)).is_ok(), all_are_open);
    confined(&fixture, || UnixListener::bind(&inside).and_then(|_listener| UnixStream::connect(inside))).unwrap();

    let name = SocketAddr::from_abstract_name(fixture.path("bus").as_os_str().as_encoded_bytes()).unwrap();
    let _listener = UnixListener::bind_addr(&name).unwrap();
    let is_scoped = !Enforcer::probe().unwrap().is_some_and(|gap| gap.contains("signals"));
    assert_eq!(confined(&fixture, move || UnixStream::connect_addr(&name)).is_err(), is_scoped);
}

#[test]
#[expect(unsafe_code, reason = "rustix has no TIOCSTI")]
fn a_terminal_can_be_opened_but_not_typed_into() {
    let typed = confined(&Fixture::new(), || {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        unlockpt(&master)?;
        let name = ptsname(&master, Vec::new())?;
        let terminal = File::options().write(true).open(name.to_str().unwrap())?;
        // SAFETY: the descriptor is open. A null pointer is an error, and one that differs from the filter's.
        unsafe { libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(&terminal), libc::TIOCSTI, std::ptr::null::<u8>()) };
        Ok(io::Error::last_os_error().raw_os_error())
    });
    assert_eq!(typed.unwrap(), Some(libc::EPERM));
}

#[test]
fn hiding_the_terminals_closes_those_that_were_opened_outside() {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    unlockpt(&master).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let mut fixture = Fixture::new();
    fixture.settings.hidden = vec!["/dev/pts".into()];
    let opened = confined(&fixture, move || {
        Ok([true, false].map(|reads| File::options().read(reads).write(!reads).open(&name).err().map(|it| it.kind())))
    });
    assert_eq!(opened.unwrap(), [Some(io::ErrorKind::PermissionDenied); 2]);
}

#[tokio::test]
async fn caches_work_without_littering_the_home() {
    let fixture = Fixture::new();
    fixture.write("home/.cargo/bin/cargo", "");
    fixture.write("home/.npmrc", "registry=http://r.test/\r\n//r.test/:_authToken=secret\r\n");
    let script = r#"cd ~/.cargo; mkdir registry/a && true >.package-cache && mkdir -p "$PIP_CACHE_DIR/a" && echo cached
        touch bin/new config.toml; cat ~/.npmrc "$NPM_CONFIG_USERCONFIG""#;
    assert_eq!(sh(&fixture, &fixture.sandbox(), script).await, "cached\nregistry=http://r.test/\r\n");
    assert_eq!(fs::read_dir(fixture.path("home")).unwrap().count(), 2);
    assert!(!fixture.path("home/.cargo/bin/new").exists() && !fixture.path("home/.cargo/config.toml").exists());
}

#[tokio::test]
async fn a_cache_that_the_command_chose_is_not_overridden() {
    let command = Command::new("sh").args(["-c", "echo $PIP_CACHE_DIR"]).env("PIP_CACHE_DIR", "chosen");
    let fixture = Fixture::new();
    let output = command.sandbox(&fixture.sandbox()).output(Duration::from_secs(60)).await.unwrap();
    assert_eq!(output.stdout, b"chosen\n");
}
