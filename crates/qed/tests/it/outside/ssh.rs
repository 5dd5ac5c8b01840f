//! Tasks on a host behind a real `sshd`, which the test starts on loopback with keys and a configuration of its own.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use qed_testkit::{Process, Run, Signal, World, json};

use crate::missions::{create, obedient, on_branch, view};
use crate::remote::{abroad, endings, hanging, wait_until_it_hangs, wait_until_it_has_stopped};
use crate::world;

struct Pair {
    home: World,
    host: World,
    link: Arc<Link>,
    _sshd: Process,
}

/// The network between the two.
#[derive(Default)]
struct Link {
    streams: Mutex<Vec<TcpStream>>,
    /// The streams before this one pass nothing on, not even their end.
    silent_below: AtomicUsize,
}

impl Link {
    /// Returns its own port.
    fn lead_to(self: Arc<Self>, port: u16) -> u16 {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let own = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) else { return };
                self.clone().pass(&client, &server);
                self.clone().pass(&server, &client);
            }
        });
        own
    }

    fn pass(self: Arc<Self>, from: &TcpStream, to: &TcpStream) {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        let number = self.streams.lock().unwrap().len();
        self.streams.lock().unwrap().push(from.try_clone().unwrap());
        thread::spawn(move || {
            let (mut buffer, carries) = ([0; 16384], || number >= self.silent_below.load(Ordering::SeqCst));
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                carries().then(|| to.write_all(&buffer[..length]));
            }
            carries().then(|| to.shutdown(Shutdown::Write));
        });
    }

    fn cut(&self) {
        self.streams.lock().unwrap().iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    fn silence(&self) {
        self.silent_below.store(self.streams.lock().unwrap().len(), Ordering::SeqCst);
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.link.cut();
    }
}

impl Pair {
    fn start() -> Self {
        let (home, host, link) = (world(), obedient(), Arc::<Link>::default());
        home.sh("for key in user host other; do ssh-keygen -q -t ed25519 -N '' -f ~/$key; done");
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let variables = Vec::from_iter(host.env.iter().map(|(name, value)| format!("\"{name}={}\"", value.display())));
        let (keys, variables) = (home.home.display(), variables.join(" "));
        host.write(
            "~/sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nPidFile none\n\
                 AuthenticationMethods publickey\nStrictModes no\nPermitUserRC no\nSetEnv {variables}\n"
            ),
        );
        // Only root needs it, and can make it.
        let _ = std::fs::create_dir("/run/sshd");
        let program = host.sh("PATH=/usr/sbin:$PATH command -v sshd");
        let sshd = host.program(program.trim(), &["-D", "-e", "-f"]).arg(host.path("~/sshd_config")).start();
        sshd.wait_for_stderr("Server listening");

        // As lax as a user's own might be.
        home.write(
            "~/ssh_config",
            format!(
                "Host box\nHostName 127.0.0.1\nPort {}\nHostKeyAlias box\nIdentityFile {keys}/absent\nIdentitiesOnly yes\n\
                 UserKnownHostsFile {keys}/known_hosts\nGlobalKnownHostsFile /dev/null\nStrictHostKeyChecking no\n\
                 NoHostAuthenticationForLocalhost yes\nRequestTTY force\n",
                link.clone().lead_to(port)
            ),
        );
        Self { home, host, link, _sshd: sshd }
    }

    fn registered(patience: &str) -> Self {
        let pair = Self::start();
        pair.trust("host").register("../home/user", &["--patience", patience]).ok();
        pair
    }

    fn trust(&self, key: &str) -> &Self {
        self.home.write("~/known_hosts", format!("box {}", self.home.read(format!("~/{key}.pub"))));
        self
    }

    fn register(&self, identity: &str, flags: &[&str]) -> Run {
        let files = ["--ssh-config", "../home/ssh_config", "--identity", identity];
        self.home.run(&[&["remote", "register", "box", "--label", "gpu"], &files[..], flags].concat())
    }
}

#[test]
#[ignore = "needs sshd"]
fn tasks_run_there_side_by_side_and_are_accepted_at_home() {
    let Pair { home, host, .. } = &Pair::registered("60");
    let id =
        create(home, json!({"goal": "Three", "tasks": [abroad("a", &[]), abroad("b", &[]), abroad("c", &["a", "b"])]}));
    home.run(&["mission", "run", &id]).ok();
    assert_eq!(view(home, "show", &id)["verdict"], "verified");
    assert_eq!(on_branch(home, &id), "README.md a.txt b.txt c.txt");
    assert_eq!([home.server.requests().len(), host.server.requests().len()], [0, 6]);
    assert!(home.read(format!("~/.qed/missions/{id}/c.jsonl")).contains("Report:"));
}

#[test]
#[ignore = "needs sshd"]
fn an_unknown_or_changed_host_key_stops_everything() {
    let pair @ Pair { home, host, .. } = &Pair::start();
    pair.register("../home/user", &[]).exits(1).stderr_has("its host key is not trusted");
    assert!(!home.exists("~/known_hosts"));
    pair.trust("host").register("../home/other", &[]).exits(1).stderr_has("Permission denied");
    pair.register("../home/user", &["--qed", "no-such-qed"]).exits(1).stderr_has("--qed PATH");
    pair.register("../home/user", &[]).ok();

    pair.trust("other");
    let id = create(home, json!({"goal": "One", "tasks": [abroad("a", &[])]}));
    home.run(&["mission", "run", &id]).exits(1).stderr_has("its host key is not the one in known_hosts");
    assert!(!host.exists("~/.qed/depots"));
    pair.trust("host");
    home.run(&["mission", "run", &id]).ok();
}

#[test]
#[ignore = "needs sshd"]
fn a_link_that_is_cut_or_falls_silent_leaves_no_agent_and_one_result() {
    for (fail, patience) in [(Link::cut as fn(&Link), "600"), (Link::silence, "9")] {
        let Pair { home, host, link, .. } = &Pair::registered(patience);
        let id = create(home, hanging());
        let run = home.start(&["mission", "run", &id]);
        let pid = wait_until_it_hangs(&run, host);
        fail(link);
        run.wait().ok();
        wait_until_it_has_stopped(host, &pid);
        assert_eq!(endings(home, &id), ["setback", "worked"]);
        home.run(&["mission", "logs", &id]).ok().stdout_has("lost touch with box");
        // The lost attempt is charged all that it was lent.
        assert_eq!(view(home, "show", &id)["spent"]["turns"], 22.0);
        assert_eq!(home.sh(&format!("git rev-list --count main..qed/{id}")).trim(), "1");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_killed_home_leaves_no_agent_and_is_charged_what_it_lent() {
    let Pair { home, host, .. } = &Pair::registered("600");
    let id = create(home, hanging());
    let run = home.start(&["mission", "run", &id]);
    let pid = wait_until_it_hangs(&run, host);
    run.signal(Signal::KILL);
    wait_until_it_has_stopped(host, &pid);
    home.run(&["mission", "run", &id]).ok();
    assert_eq!(endings(home, &id), ["lost", "worked"]);
    assert!(view(home, "show", &id)["spent"]["turns"].as_f64() >= Some(host.server.requests().len() as f64));
}
