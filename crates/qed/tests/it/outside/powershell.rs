//! The `powershell` tool with the real PowerShell.

use qed_testkit::{Reply, Value, World, json};

use super::{installed, put_on_path};
use crate::files::{Told, assert_fails, assert_says, told_by};
use crate::world;

fn with_powershell() -> World {
    let mut world = world();
    put_on_path(&mut world, &installed("powershell/bin/pwsh"));
    world
}

fn calls<const N: usize>(world: &World, safety: &str, arguments: [Value; N]) -> [Told; N] {
    let launch = world.qed(&["--tools", "powershell", "--command-safety", safety, "--mode", "json", "-p", "go"]);
    told_by(world, launch, arguments.map(|arguments| Reply::tool("powershell", arguments)))
}

#[test]
#[ignore = "needs PowerShell"]
fn one_process_serves_each_command_with_its_own_output_and_status() {
    let world = with_powershell();
    world.write("sub/word.txt", "café 😀\n");
    let commands = [
        "$first = $PID; Set-Location sub; Get-Content word.txt # a comment",
        "\"same: $($first -eq $PID)\"; Test-Path sub",
        "sh -c 'cat; printf unfinished >&2; exit 7'",
        "Get-Content nothing.txt",
        "if (",
        "throw 'thrown'",
        "break",
        "[pscustomobject]@{ Same = $first -eq $PID }",
    ];
    let [read, same, native, missing, broken, thrown, _, table] =
        calls(&world, "none", commands.map(|command| json!({"command": command})));
    assert_says(&read, "café 😀");
    assert_says(&same, "same: True\nTrue");
    assert_fails(&native, "unfinished");
    assert_fails(&native, "exited with code 7");
    assert_fails(&missing, "nothing.txt");
    assert_fails(&broken, "exited with code 1");
    assert_fails(&thrown, "thrown");
    assert_says(&table, "True");
}

#[test]
#[ignore = "needs PowerShell"]
fn after_an_exit_or_a_timeout_a_new_process_takes_over() {
    let [exited, slow, fresh] = calls(
        &with_powershell(),
        "none",
        [
            json!({"command": "$old = 1; 'leaving'; exit 3"}),
            json!({"command": "$old = 1; Start-Sleep 600", "timeout": 3}),
            json!({"command": "\"old: [$old]\""}),
        ],
    );
    assert_fails(&exited, "exited with code 3");
    assert_fails(&slow, "timed out");
    assert_says(&fresh, "old: []");
}

#[test]
#[ignore = "needs PowerShell"]
fn plain_commands_run_and_what_cannot_be_followed_needs_a_person() {
    let world = with_powershell();
    world.write("kept.txt", "words\n");
    let [read] = calls(&world, "risky", [json!({"command": "Get-Content .\\kept.txt | Select-Object -First 1"})]);
    assert_says(&read, "words");
    let unclear = Reply::tool("powershell", json!({"command": "Get-ChildItem | ForEach-Object { Remove-Item $_ }"}));
    world.play([unclear], &["--tools", "powershell"]).exits(3);
    assert!(world.exists("kept.txt"));
}

#[test]
#[ignore = "needs PowerShell"]
fn the_scripts_for_windows_install_a_release_only_with_its_checksum_and_remove_it() {
    const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging");
    const NAME: &str = "qed-7.0.0-x86_64-windows";
    let mut world = with_powershell();
    let releases = format!("{}/releases", world.server.origin());
    world.set_env("QED_RELEASES_URL", releases);
    world
        .write(format!("{NAME}/bin/qed.exe"), "#!/bin/sh\necho 7.0.0\n")
        .write(format!("{NAME}/bin/qed-cluster.exe"), "");
    world.sh(&format!("chmod +x {NAME}/bin/*; mkdir dist; tar -czf dist/{NAME}.tar.gz {NAME}"));
    world.sh(&format!(
        "pwsh -NoProfile -Command Compress-Archive {NAME} dist/{NAME}.zip && {PACKAGING}/complete.sh dist"
    ));
    let scoop: Value = serde_json::from_str(&world.read("dist/qed.json")).unwrap();
    let sum = scoop["architecture"]["64bit"]["hash"].as_str().unwrap();
    assert!(world.read("dist/SHA256SUMS").contains(&format!("{sum}  {NAME}.zip")));
    assert!(world.read("dist/qed.qed.installer.yaml").contains(sum));

    let archive = format!("/releases/download/v7.0.0/{NAME}.zip");
    let run = |script| world.program(installed("powershell/bin/pwsh"), &["-NoProfile", "-File", script]).run();
    world.server.route("/releases/latest/download/SHA256SUMS", Reply::raw(world.read_bytes("dist/SHA256SUMS")));
    world.server.route(&archive, Reply::raw(b"other bytes".to_vec()));
    run("dist/install.ps1").exits(1).stderr_has("checksum");
    assert!(!world.exists("~/.local/bin/qed.exe"));
    world.server.route(&archive, Reply::raw(world.read_bytes(format!("dist/{NAME}.zip"))));
    for _ in 0..2 {
        run("dist/install.ps1").ok().stdout_has("Installed qed 7.0.0");
        assert_eq!(world.files("~/.local").len(), 2);
    }
    run("dist/uninstall.ps1").ok();
    assert!(world.files("~/.local").is_empty());
}
