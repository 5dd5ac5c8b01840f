//! What an earlier qed left on the disk still opens. `docs/formats.md` lists the formats.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use qed_testkit::{Reply, Request, Run, World, json};

use crate::routing::{promote, record};
use crate::specs::company;

/// Paths, and hashes of them, are part of the formats, so every sample is written and opened here.
const PLACE: &str = "/tmp/qed-sample";
const RISKY: &str = "rm ~/notes/old.txt";
/// Its output is too long for the context.
const WORK: &str = "echo changed >> README.md; echo new > new.txt; yes a-stored-line | head -3000";

struct Sample {
    world: World,
    _turn: File,
}

impl Sample {
    /// With a new world's files, or those of an archive.
    fn new(archive: Option<&Path>) -> Self {
        let turn = File::open("/tmp").unwrap();
        turn.lock().unwrap();
        let mut world = World::new(env!("CARGO_BIN_EXE_qed"));
        // A host lists the programs on its `PATH`, and the sample is to tell nothing of the machine that wrote it.
        world.fake_program("ssh", r#"while [ "$1" != -- ]; do shift; done; PATH=${0%/*} exec /bin/sh -c "$3""#);
        world.sh("ln -s $(command -v git) ../bin");
        world.sh(&format!("rm -rf {PLACE} && mkdir -m 700 {PLACE} && cp -RP ../home ../tmp ../bin {PLACE}"));
        world.sh(&match archive {
            Some(archive) => format!("tar --no-same-owner -xzf '{}' -C {PLACE}", archive.display()),
            None => format!("cp -R ../project {PLACE}"),
        });
        let [home, project, tmp] = ["home", "project", "tmp"].map(|name| Path::new(PLACE).join(name));
        let path = format!("{PLACE}/bin:/usr/bin:/bin");
        world.set_env("HOME", &home).set_env("TMPDIR", &tmp).set_env("PATH", path);
        (world.home, world.project, world.tmp) = (home, project, tmp);
        world.model(json!({"cost": {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}}));
        Self { world, _turn: turn }
    }

    #[track_caller]
    fn qed(&self, line: &str) -> Run {
        self.world.run(&Vec::from_iter(line.split(' '))).ok()
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        fs::remove_dir_all(PLACE).ok();
    }
}

fn archives() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/reliability/formats")
}

fn after(command: &'static str) -> impl FnMut(&Request) -> Reply + Send {
    move |request| if request.ends_with_result() { Reply::text("Done.") } else { Reply::bash(command) }
}

fn write_sample(archive: &Path) {
    let sample = Sample::new(None);
    let world = &sample.world;
    world.server.script_with(company([]));
    let spec = world.run(&["spec", "--json", "Greet"]).exits(3).json()["id"].as_str().unwrap().to_owned();
    sample.qed(&format!("mission sign {spec} --yes"));
    world.run(&["spec", "resume"]).exits(3);
    world.write("greeting.txt", "hello there\n");
    sample.qed("spec accept");
    world.sh("git add -A && git commit -qm Greet");

    world.write("~/notes/old.txt", "").server.script_with(after(RISKY));
    let terminal = world.terminal(&["qed", "ask", "--no-session", "Tidy"]);
    terminal.expect("y once").enter("a");
    terminal.wait().ok();

    world.server.script_with(|_| Reply::text("Noted."));
    for line in
        ["fleet create scout", "fleet send scout remember-this --key one --wait", "remote register box --label gpu"]
    {
        sample.qed(line);
    }
    let scenario = json!({"goal": "Answer.", "checks": "grep -qx 42 answer", "solution": {"answer": "42\n"}});
    world.write(".qed/evals/own/a.json", scenario.to_string());
    let run = sample.qed("eval run own --json").json();
    sample.qed(&format!("eval baseline {}", run["run"].as_str().unwrap()));

    // These outcomes only lead to a policy. The one that stays is a real run's.
    record(world, "test/m", 30, json!({}));
    promote(world);
    world.sh("rm ~/.qed/routing/runs.jsonl");
    world.server.script_with(after("touch fixed"));
    sample.qed("-m auto --check exists:fixed -p Fix it");

    world.server.script_with(after(WORK));
    sample.qed("--session-id sample /goal set Keep the notes");
    sample.qed("--session-id sample /task add Look again");
    sample.qed("--session-id sample --check exists:new.txt -p Add a file");

    let own = "--owner 0 --group 0 --numeric-owner --exclude models.json --exclude settings.json";
    world.sh(&format!("tar {own} -czf '{}' -C {PLACE} home project", archive.display()));
}

fn open_sample(archive: &Path) {
    let sample = Sample::new(Some(archive));
    let world = &sample.world;
    for (line, shown) in [
        ("--session sample /history", "Add a file"),
        ("--session sample /goal", "Keep the notes"),
        ("--session sample /steps", "Look again"),
        ("--session sample /receipt", "verified"),
        ("--session sample /diff", "+changed"),
        ("/approvals", RISKY),
        ("usage all --json", r#""unreadable_lines":0"#),
        ("usage all", "test/m"),
        ("mission show", "done"),
        ("mission evidence", "verified"),
        ("spec memory", "greeting.txt"),
        ("remote list", "gpu"),
        ("eval compare baseline", "100%"),
        ("eval replay", "own/a"),
        ("routing explain", "test/m"),
        ("routing policy list", "promoted"),
    ] {
        sample.qed(line).stdout_has(shown).quiet();
    }

    let session = world.session_files().into_iter().find(|file| file.to_string_lossy().ends_with("_sample.jsonl"));
    let session = world.read(session.unwrap());
    let stored = &session[session.find("in store:").unwrap() + "in ".len()..][.."store:".len() + 16];
    world
        .play(
            [Reply::tool("read", json!({"path": stored, "offset": 3000})), Reply::text("Read.")],
            &["--session", "sample"],
        )
        .ok();
    assert!(world.server.last_request().results().pop().unwrap().starts_with("a-stored-line"));
    sample.qed("--session sample /undo 2");
    assert!(!world.exists("new.txt") && !world.read("README.md").contains("changed"));

    world.write("~/notes/old.txt", "").play([Reply::bash(RISKY), Reply::text("Gone.")], &[]).ok();
    assert!(!world.exists("~/notes/old.txt"));

    world.server.script([Reply::text("Still here.")]);
    sample.qed("fleet send scout remember-this --key one --wait").prints("Noted.\n");
    sample.qed("fleet send scout again --wait").prints("Still here.\n");
    assert!(world.server.last_request().mentions("remember-this"));
    sample.qed("fleet destroy scout");
}

#[test]
fn the_data_of_each_earlier_version_opens() {
    if let Some(name) = std::env::var_os("QED_NEW_SAMPLE") {
        write_sample(&archives().join(name).with_added_extension("tar.gz"));
    }
    let samples = Vec::from_iter(fs::read_dir(archives()).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!samples.is_empty());
    samples.iter().for_each(|archive| open_sample(archive));
}
