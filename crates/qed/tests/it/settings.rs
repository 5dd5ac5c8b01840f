//! Settings files, `--set`, `/set` and project trust.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use qed_testkit::{Reply, Value, World, json};

use crate::world;

const GLOBAL: &str = "~/.pi/agent/settings.json";
const PROJECT: &str = ".pi/settings.json";
const TRUST: &str = "~/.pi/agent/trust.json";

fn listing(world: &World, flags: &[&str]) -> Vec<Value> {
    let listing = world.run(&[flags, &["/config", "--json"]].concat()).ok().json();
    listing.as_array().expect("a list of settings").clone()
}

/// `[value, source]`, as `/config` reports them.
fn setting(world: &World, flags: &[&str], key: &str) -> Value {
    let row = listing(world, flags).into_iter().find(|row| row["key"] == key).expect("a row for the key");
    json!([row["value"], row["source"]])
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let world = world();
    let text = "\u{feff}// Mine\r\n{\r\n\t\"shellCommandPrefix\": \"é // x\", /* so */\r\n}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.as_bytes(), &utf16] {
        world.write(GLOBAL, content);
        assert_eq!(setting(&world, &[], "shellCommandPrefix"), json!(["é // x", "global"]));
    }
    world.write(GLOBAL, r#"{"maxTurns": 12.0, "steeringMode": "ALL"}"#);
    assert_eq!(setting(&world, &[], "maxTurns"), json!([12, "global"]));
    assert_eq!(setting(&world, &[], "steeringMode"), json!(["all", "global"]));
    for blank in ["", "\n", "// Nothing yet\n"] {
        world.write(GLOBAL, blank);
        assert_eq!(setting(&world, &[], "commandTimeout"), json!([120, "default"]));
    }
}

#[test]
fn bad_syntax_stops_the_run_and_is_never_overwritten() {
    let world = world();
    let broken = "{\n  \"defaultModel\": \"m\",\n  \"color\": ,\n}\n";
    world.write(GLOBAL, broken);
    for args in [&["-p", "go"][..], &["/set", "color", "false"], &["/unset", "color"]] {
        world.run(args).exits(1).stderr_has("settings.json: line 3, column 12");
    }
    assert_eq!(world.read(GLOBAL), broken);
}

#[test]
fn a_file_that_saving_would_damage_is_left_alone() {
    let world = world();
    for content in [&b"{\"theme\": \"caf\xe9\"}"[..], b"[1]"] {
        world.write(GLOBAL, content);
        world.run(&["/set", "color", "false"]).exits(1).stderr_has("settings.json");
        assert_eq!(world.read_bytes(GLOBAL), content);
    }
}

#[test]
fn absurd_nesting_is_refused_without_a_crash() {
    let world = world();
    world.write(GLOBAL, "{\"a\":".repeat(100_000));
    world.run(&["-p", "go"]).exits(1).stderr_has("settings.json: line 1");
    world.run(&["/set", "color", "false"]).exits(1).stderr_has("settings.json: line 1");
}

#[test]
fn a_value_of_the_wrong_type_is_named_and_can_be_mended() {
    let world = world();
    world.settings(json!({"compaction": {"reserveTokens": "8000"}, "images": 5, "defaultThinkingLevel": "hihg"}));
    world.run(&["-p", "go"]).exits(1).stderr_has("settings.json: `compaction.reserveTokens`").prints("");
    world.run(&["/set", "compaction.reserveTokens", "8000"]).ok();
    world.run(&["/set", "images.autoResize", "false"]).ok();
    world.run(&["-p", "go"]).exits(1).stderr_has("`defaultThinkingLevel`").stderr_has("xhigh");
    world.run(&["/unset", "defaultThinkingLevel"]).ok();
    world.play([Reply::text("Mended.")], &[]).ok().quiet();
}

#[test]
fn a_misspelt_key_is_named_in_print_mode_and_pis_keys_are_not() {
    let world = world();
    world.settings(json!({"$schema": "x", "theme": "dark", "terminal": {"showImages": true}}));
    world.settings(json!({"retry": {"provider": {"maxRetries": 0}}, "collapseChangelog": true}));
    world.play([Reply::text("Fine.")], &[]).ok().quiet();

    world.settings(json!({"retry": {"maxRetrys": 1}, "headChars": 5, "context.git": false}));
    world
        .play([Reply::text("Fine.")], &[])
        .ok()
        .prints("Fine.\n")
        .stderr_has("settings.json: unknown setting `retry.maxRetrys`; did you mean `retry.maxRetries`?")
        .stderr_has("did you mean `toolOutput.headChars`?")
        .stderr_has("`context.git` must be written as nested objects");
    world.run(&["/unset", "retry.maxRetrys"]).ok();
    assert!(!world.read(GLOBAL).contains("maxRetrys"));
}

#[test]
fn the_spellings_of_earlier_versions_of_pi_still_count() {
    let world = world();
    world.settings(json!({"queueMode": "all", "skills": {"enableSkillCommands": false, "customDirectories": ["."]}}));
    assert_eq!(setting(&world, &[], "steeringMode"), json!(["all", "global"]));
    assert_eq!(setting(&world, &[], "enableSkillCommands"), json!([false, "global"]));
    assert_eq!(setting(&world, &[], "skills"), json!([["."], "global"]));
}

#[test]
fn each_source_changes_only_the_keys_that_it_names() {
    let world = world();
    world.settings(json!({"retry": {"maxRetries": 9, "baseDelayMs": 7, "maxAgentDelayMs": 8}, "maxTurns": 3}));
    world.merge_json(PROJECT, json!({"retry": {"maxRetries": 1, "baseDelayMs": 2}}));
    let flags = ["-a", "--set", "retry.maxRetries=4", "--set", "retry.maxRetries=5", "--set", "maxTurns=null"];
    assert_eq!(setting(&world, &flags, "retry.enabled"), json!([true, "default"]));
    assert_eq!(setting(&world, &flags, "retry.maxAgentDelayMs"), json!([8, "global"]));
    assert_eq!(setting(&world, &flags, "retry.baseDelayMs"), json!([2, "project"]));
    assert_eq!(setting(&world, &flags, "retry.maxRetries"), json!([5, "--set"]));
    assert_eq!(setting(&world, &flags, "maxTurns"), json!([null, "--set"]));
}

#[test]
fn a_projects_tool_list_adjusts_or_replaces_the_global_one() {
    let world = world();
    for (global, project, tools) in [
        (json!(["read", "bash", "todo"]), json!(["+grep", "-bash"]), vec!["grep", "read"]),
        (json!(["+grep"]), json!(["ls"]), vec!["ls"]),
        (json!([]), json!(["+read"]), vec!["read"]),
    ] {
        world.settings(json!({"defaultTools": global})).merge_json(PROJECT, json!({"defaultTools": project}));
        world.play([Reply::text("Fine.")], &["-a"]).ok();
        let request = world.server.last_request();
        let mut offered = request.tool_names();
        offered.sort_unstable();
        assert_eq!(offered, tools);
    }
}

#[test]
fn a_typed_value_is_read_as_its_key_needs() {
    let world = world();
    for (key, text, value) in [
        ("shellCommandPrefix", "true", json!("true")),
        ("shellCommandPrefix", "[ -f a,b ] && A=1", json!("[ -f a,b ] && A=1")),
        ("enabledModels", "a/*, b", json!(["a/*", "b"])),
        ("enabledModels", r#"["a,b"]"#, json!(["a,b"])),
        ("runTimeout", "90.5", json!(90.5)),
        ("httpIdleTimeoutMs", "disabled", json!(0)),
        ("modelThinkingLevels.openai/gpt-5.1", "High", json!("high")),
        ("compaction.modelOverrides.openai/gpt-5.1.reserveTokens", "9", json!(9)),
        ("shellPath", "~/bin/sh", json!(world.path("~/bin/sh"))),
    ] {
        assert_eq!(setting(&world, &["--set", &format!("{key}={text}")], key), json!([value, "--set"]));
    }
}

#[test]
fn a_bad_key_or_value_on_the_command_line_is_bad_usage_and_saves_nothing() {
    let world = world();
    let before = world.read(GLOBAL);
    for (key, value, complaint) in [
        ("colour", "false", "did you mean `color`?"),
        ("colour", "null", "did you mean `color`?"),
        ("retyr.enabled", "false", "did you mean `retry`?"),
        ("maxTurns", "many", "`maxTurns`"),
        ("commandTimeout", "0", "above 0"),
        ("contextFiles", "all", "`inject`"),
        ("skills", "[\"open", "`skills`"),
        ("retry", "[]", "`retry`"),
    ] {
        world.run(&["--set", &format!("{key}={value}"), "-p", "go"]).exits(2).stderr_has(complaint);
        world.run(&["/set", key, value]).exits(2).stderr_has(complaint);
    }
    world.run(&["--set", "color", "-p", "go"]).exits(2).stderr_has("KEY=VALUE");
    world.run(&["/unset", "colour"]).exits(2).stderr_has("did you mean `color`?");
    assert_eq!(world.read(GLOBAL), before);
}

#[test]
fn saving_keeps_the_link_the_mode_the_comments_and_other_keys() {
    let world = world();
    let before =
        "{\r\n\t// Why not\r\n\t\"someExtension\": {\"id\": 12345678901234567890123},\r\n\t\"color\": true\r\n}\r\n";
    world.write("~/dotfiles/pi.json", before);
    world.sh("chmod 640 ~/dotfiles/pi.json && ln -sf ../../dotfiles/pi.json ~/.pi/agent/settings.json");
    world.run(&["/set", "color", "false"]).ok();
    assert!(world.path(GLOBAL).is_symlink());
    assert_eq!(world.read("~/dotfiles/pi.json"), before.replace("true", "false"));
    assert_eq!(fs::metadata(world.path(GLOBAL)).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_full_disk_leaves_the_file_whole() {
    let world = world();
    let before = world.read(GLOBAL);
    for setup in ["true", "ln ~/.pi/agent/settings.json ~/hard-link"] {
        world.sh(setup);
        let save = world.qed(&["/set", "shellCommandPrefix", &"x".repeat(20_000)]);
        save.after("trap '' XFSZ; ulimit -f 8").run().exits(1).stderr_has("cannot write").stderr_has("settings.json");
        assert_eq!(world.read(GLOBAL), before);
        assert_eq!(world.sh("ls -A ~/.pi/agent"), "models.json\nsettings.json\n");
    }
}

#[test]
fn saves_at_the_same_time_all_land_even_after_a_crash_left_the_lock() {
    let world = world();
    let lock = world.path("~/.pi/agent/settings.json.lock");
    fs::create_dir(&lock).unwrap();
    fs::File::open(&lock).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    let saves: Vec<_> = (0..6).map(|n| world.start(&["/set", &format!("modelThinkingLevels.p/{n}"), "low"])).collect();
    for save in saves {
        save.wait().ok();
    }
    assert_eq!(world.read_json(GLOBAL)["modelThinkingLevels"].as_object().unwrap().len(), 6);
    assert!(!lock.exists());
}

#[test]
fn local_saves_to_the_project_and_removing_nothing_creates_nothing() {
    let world = world();
    world.run(&["/unset", "--local", "color"]).ok();
    assert!(!world.exists(".pi"));
    world.run(&["/set", "--local", "context.git", "false"]).ok();
    assert_eq!(world.read_json(PROJECT), json!({"context": {"git": false}}));
}

#[test]
fn the_agent_directory_comes_from_the_flag_then_the_variable_and_reading_creates_nothing() {
    let mut world = world();
    world.write("~/one/settings.json", r#"{"maxTurns": 1}"#).write("two/settings.json", r#"{"maxTurns": 2}"#);
    world.set_env("PI_CODING_AGENT_DIR", "~/one");
    assert_eq!(setting(&world, &[], "maxTurns")[0], 1);
    assert_eq!(setting(&world, &["--agent-dir", "two"], "maxTurns")[0], 2);
    assert_eq!(setting(&world, &["--agent-dir", "three"], "maxTurns")[0], Value::Null);
    assert!(!world.exists("three") && !world.exists("~/.qed"));
}

#[test]
fn trust_goes_by_the_flag_then_the_nearest_saved_path_then_the_default() {
    let world = world();
    world.merge_json(PROJECT, json!({"color": false}));
    let (root, project) = (world.root.to_str().unwrap(), world.project.to_str().unwrap());
    for (flags, saved, default, trusted) in [
        (&[][..], json!({}), "ask", false),
        (&[], json!({}), "always", true),
        (&[], json!({root: true, project: null}), "never", true),
        (&[], json!({root: true, project: false}), "always", false),
        (&[], json!({&project[..project.len() - 1]: true}), "ask", false),
        (&["-a"], json!({project: false}), "never", true),
        (&["-na"], json!({project: true}), "always", false),
    ] {
        world.write(TRUST, saved.to_string()).settings(json!({"defaultProjectTrust": default}));
        assert_eq!(setting(&world, flags, "color")[0], !trusted, "{flags:?} {saved} {default}");
    }
}

#[test]
fn a_project_cannot_trust_itself_or_choose_the_proxy() {
    let world = world();
    world.merge_json(PROJECT, json!({"defaultProjectTrust": "always", "httpProxy": world.server.origin()}));
    world.merge_json(PROJECT, json!({"color": false}));
    assert_eq!(setting(&world, &[], "color"), json!([true, "default"]));
    assert_eq!(setting(&world, &["-a"], "httpProxy"), json!([null, "default"]));
    world.play([Reply::text("Fine.")], &["-a"]).ok().stderr_has("`httpProxy` is ignored");
    world.run(&["/set", "--local", "defaultProjectTrust", "always"]).exits(2);
}

#[test]
fn an_untrusted_project_neither_moves_its_sessions_nor_stops_a_run() {
    let world = world();
    world.merge_json(PROJECT, json!({"sessionDir": "talks", "defaultModel": 5}));
    world.play([Reply::text("Fine.")], &[]).ok().stderr_has("trust");
    assert!(!world.exists("talks"));
    world.write(PROJECT, json!({"sessionDir": "talks"}).to_string());
    world.play([Reply::text("Fine.")], &["-a"]).ok();
    assert_eq!(world.files("talks").len(), 1);
    world.write(PROJECT, "{ broken");
    world.play([Reply::text("Fine.")], &["-na"]).ok().quiet();
}

#[test]
fn a_damaged_trust_file_is_never_a_yes() {
    let world = world();
    world.settings(json!({"defaultProjectTrust": "always"})).merge_json(PROJECT, json!({}));
    world.write(TRUST, json!({world.project.to_str().unwrap(): "no"}).to_string());
    world.run(&["-p", "go"]).exits(1).stderr_has("trust.json");
}

#[test]
fn the_manual_covers_every_setting() {
    let manual = include_str!("../../../../docs/settings.md");
    for row in listing(&world(), &[]) {
        let key = row["key"].as_str().unwrap();
        assert!(manual.contains(&format!("`{key}`")), "docs/settings.md lacks {key}");
    }
}
