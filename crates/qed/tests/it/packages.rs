//! Packages from paths, from local git repositories, and from a stand-in for npm.

use std::path::PathBuf;

use qed_testkit::{Reply, Signal, Value, World, json};

const SETTINGS: &str = "~/.pi/agent/settings.json";
const CLONE: &str = "~/.pi/agent/git/example.test/team/kit";
const KIT: &str = "git:example.test/team/kit";

/// Serves `~/registry/NAME/VERSION`. With `~/breaks` or `~/hangs`, it does so after it has done its damage.
const NPM: &str = r#"
echo "$*" >> ~/npm.log
name=${2%@[0-9l^]*} version=${2#"$name"}; version=${version#@}
case $version in ''|latest|^*) version=$(ls ~/registry/"$name" | grep "^$(echo "$version" | sed -n 's/^^\(.\).*/\1/p')" | tail -1);; esac
case $1 in
  view) echo "\"$version\""; exit;;
  uninstall) rm -r "$4/node_modules/$name";;
  install) if [ "$2" = --omit=dev ]; then mkdir -p node_modules/left-pad; else
    [ -d ~/registry/"$name/${version:-none}" ] || { echo "npm error 404 $2" >&2; exit 1; }
    rm -rf "$4/node_modules/$name"; mkdir -p "$4/node_modules/$name"
    cp -R ~/registry/"$name/$version/." "$4/node_modules/$name"; echo "$2" >> "$4/package-lock.json"; fi;;
esac
[ -e ~/hangs ] && { echo $$ > ~/hung; mv ~/hung ~/hanging; sleep 600; }
[ -e ~/breaks ] && { echo "npm error a script failed" >&2; exit 1; }
exit 0
"#;

fn world() -> World {
    let mut world = crate::world();
    world.set_env("PI_OFFLINE", "0");
    world.fake_program("npm", NPM).fake_program("node", "touch ~/node-ran");
    world.sh("git config --global url.$HOME/forge/.insteadOf https://example.test/");
    world
}

/// Writes a skill with `mark-MARK` as its description.
fn skill(world: &World, dir: &str, mark: &str) {
    world.write(format!("{dir}/SKILL.md"), format!("---\ndescription: mark-{mark}\n---\nThe steps.\n"));
}

fn publish(world: &World, name: &str, version: &str) {
    let dir = format!("~/registry/{name}/{version}");
    world.write(format!("{dir}/package.json"), json!({"name": name, "version": version}).to_string());
    let short = name.rsplit('/').next().unwrap();
    skill(world, &format!("{dir}/skills/{short}"), &format!("{short}{version}"));
}

/// Commits a version of the repository behind [`KIT`], and tags it.
fn push(world: &World, tag: &str) {
    skill(world, "~/forge/team/kit/skills/kit", tag);
    world.sh(&format!(
        "cd ~/forge/team/kit && git init -qb main && git add -A && git commit -qm {tag} && git tag -am {tag} {tag}"
    ));
}

/// The marks of the skills that the model is told of, sorted.
#[track_caller]
fn skills(world: &World, flags: &[&str]) -> Vec<String> {
    world.play([Reply::text("Fine.")], flags).ok();
    let prompt = world.server.last_request().system();
    let mut marks: Vec<_> = prompt.split_whitespace().filter_map(|it| Some(it.strip_prefix("mark-")?.into())).collect();
    marks.sort();
    marks
}

fn listed(world: &World) -> Value {
    world.read_json(SETTINGS)["packages"].clone()
}

/// Every path in pi's folders, with its content.
fn state(world: &World) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let paths = world.sh("find ~/.pi \"$PWD\" -name .git -prune -o -print | sort");
    paths.lines().map(|path| (path.into(), std::fs::read(path).ok())).collect()
}

#[test]
fn a_folders_skills_prompts_and_themes_load_without_node() {
    let world = world();
    skill(&world, "kit/skills/a", "a");
    world.write("kit/prompts/deep/greet.md", "Greet $1.").write("kit/themes/dusk.json", "{}");
    world.write(SETTINGS, world.read(SETTINGS).replacen('{', "{ // mine\n", 1));
    for _ in 0..2 {
        world.run(&["install", "./kit"]).ok().prints("Installed ./kit: 1 skill, 1 prompt, 1 theme\n");
    }
    assert!(world.read(SETTINGS).contains("// mine"));
    let list = world.run(&["list", "--json"]).ok().json();
    assert_eq!(list.as_array().unwrap().len(), 1);
    assert_eq!((&list[0]["source"], &list[0]["path"]), (&json!("../../../project/kit"), &json!(world.path("kit"))));

    assert_eq!(skills(&world, &[]), ["a"]);
    assert!(skills(&world, &["--no-skills"]).is_empty() && skills(&world, &["--set", "skills=!a"]).is_empty());
    world.server.script([Reply::text("Hello.")]);
    world.run(&["-p", "/greet Ada"]).ok().quiet();
    assert!(world.server.last_request().mentions("Greet Ada."));
    world.run(&["config"]).ok().stdout_has("themes/dusk.json");

    world.run(&["uninstall", "kit/"]).ok();
    assert!(skills(&world, &[]).is_empty() && world.exists("kit/skills/a/SKILL.md"));
    world.run(&["list"]).ok().prints("No packages are installed.\n");
    assert!(!world.exists("~/node-ran") && !world.exists("~/npm.log"));
}

#[test]
fn a_manifest_says_what_there_is_and_filters_narrow_it() {
    let world = world();
    for dir in ["lib/a", "lib/b", "lib/old", "lib/.hidden", ".own/c", "skills/unlisted"] {
        skill(&world, &format!("~/kit/{dir}"), dir.rsplit('/').next().unwrap());
    }
    let manifest = json!({"pi": {"skills": ["./lib/*", ".own", "!old", "missing"]}});
    world.write("~/kit/package.json", format!("\u{feff}{manifest}"));
    for (patterns, expected) in [
        (json!(null), &["a", "b", "c"][..]),
        (json!([]), &[]),
        (json!(["lib/*"]), &["a", "b"]),
        (json!(["!lib/*", "+lib/b"]), &["b", "c"]),
        (json!(["+lib/a", "-lib/a/SKILL.md", "+lib/old", "+skills/unlisted"]), &["b", "c"]),
    ] {
        world.settings(json!({"packages": [{"source": "~/kit", "skills": patterns}]}));
        assert_eq!(skills(&world, &[]), expected, "{patterns}");
    }
    world.settings(json!({"packages": [{"skills": []}]}));
    world.run(&["list"]).exits(1).stderr_has("packages[0]").stderr_has("`source`");
}

#[test]
fn npm_packages_are_pinned_updated_and_removed() {
    let world = world();
    for name in ["@team/loose", "pinned", "ranged"] {
        publish(&world, name, "1.0.0");
    }
    for source in ["npm:@team/loose", "npm:pinned@1.0.0", "npm:ranged@^1.0.0"] {
        world.run(&["install", source]).ok();
    }
    let prefix = world.path("~/.pi/agent/npm");
    let call = format!("install @team/loose --prefix {} --legacy-peer-deps --no-audit --no-fund\n", prefix.display());
    assert!(world.read("~/npm.log").starts_with(&call));
    for name in ["@team/loose", "pinned", "ranged"] {
        ["1.1.0", "2.0.0"].iter().for_each(|version| publish(&world, name, version));
    }
    assert_eq!(skills(&world, &[]), ["loose1.0.0", "pinned1.0.0", "ranged1.0.0"]);
    assert_eq!(world.read("~/npm.log").lines().count(), 3, "a run with nothing missing starts no npm");

    world.run(&["update", "npm:ranged"]).ok().prints("npm:ranged@^1.0.0 1.0.0 -> 1.1.0\n").quiet();
    world.run(&["update"]).exits(1).stderr_has("qed was not updated").stdout_lacks("loose");
    world.run(&["update", "--all"]).exits(1).stdout_has("loose 1.0.0 -> 2.0.0").stderr_has("qed was not updated");
    assert_eq!(skills(&world, &[]), ["loose2.0.0", "pinned1.0.0", "ranged1.1.0"]);

    world.settings(json!({"packages": [{"source": "npm:pinned@1.0.0", "prompts": [], "note": 1}, "npm:ranged"]}));
    world.run(&["install", "npm:pinned@1.1.0"]).ok();
    world.run(&["remove", "ranged"]).exits(1).stderr_has("did you mean npm:ranged?");
    world.run(&["remove", "npm:ranged@9.9.9"]).ok();
    assert_eq!(listed(&world), json!([{"source": "npm:pinned@1.1.0", "prompts": [], "note": 1}]));
    assert!(!prefix.join("node_modules/ranged").exists());
    world.run(&["list"]).ok().stdout_has("npm:pinned@1.1.0 (filtered)");
}

#[test]
fn other_package_managers_get_their_own_arguments() {
    let world = world();
    publish(&world, "a", "1.0.0");
    world.fake_program("mise", "shift 3; exec npm \"$@\"");
    for (manager, words) in [("bun", " --cwd "), ("pnpm", "--config.auto-install-peers=false")] {
        world.settings(json!({"npmCommand": ["mise", "exec", "--", manager]}));
        world.run(&["install", "npm:a"]).ok();
        assert!(world.read("~/npm.log").lines().last().unwrap().contains(words));
    }
    world.settings(json!({"npmCommand": ["no-such-npm"]}));
    world.run(&["install", "npm:a"]).exits(1).stderr_has("no-such-npm is not on PATH");
}

#[test]
fn a_git_package_follows_its_branch_or_stays_at_its_ref() {
    let world = world();
    world.write("~/forge/team/kit/package.json", r#"{"name": "kit", "devDependencies": {"jest": "*"}}"#);
    push(&world, "v1");
    let first = world.sh("git -C ~/forge/team/kit rev-parse --short=8 HEAD");
    world.run(&["install", KIT]).ok();
    push(&world, "v2");
    assert_eq!(skills(&world, &[]), ["v1"]);
    world.run(&["update", "--extension", "https://example.test/team/kit.git"]).ok().stdout_has(" -> ");
    assert_eq!(skills(&world, &[]), ["v2"]);

    world.sh("git -C ~/forge/team/kit update-ref refs/pull/1/head v2^{}");
    for (reference, mark) in [(first.trim(), "v1"), ("refs/pull/1/head", "v2"), ("v1", "v1")] {
        let source = format!("https://example.test/team/kit@{reference}");
        world.run(&["install", &source]).ok();
        world.write(format!("{CLONE}/untouched"), "");
        world.run(&["update", "--extensions"]).ok().stdout_has("is up to date").quiet();
        assert!(world.exists(format!("{CLONE}/untouched")));
        assert_eq!((skills(&world, &[]), listed(&world)), (vec![mark.into()], json!([source])));
    }
    assert!(!world.exists("~/npm.log"), "a checkout with no dependencies takes no npm");

    world.write("~/forge/team/kit/package.json", r#"{"dependencies": {"left-pad": "*"}}"#);
    push(&world, "v3");
    world.run(&["install", &format!("{KIT}@main")]).ok();
    assert!(world.exists(format!("{CLONE}/node_modules/left-pad")));
    world.run(&["remove", KIT]).ok();
    assert_eq!(world.sh("ls -A ~/.pi/agent/git").trim(), ".gitignore");
}

#[test]
fn what_fails_changes_nothing() {
    let world = world();
    ["1.0.0", "2.0.0"].iter().for_each(|version| publish(&world, "a", version));
    push(&world, "v1");
    world.write("~/forge/team/kit/package.json", r#"{"dependencies": {"left-pad": "*"}}"#);
    push(&world, "v2");
    world.write("tests/one.js", "").write("notes.txt", "");
    let fails = |arguments: &[&str], reason| {
        let before = state(&world);
        world.run(arguments).exits(1).stderr_has(reason);
        assert!(before == state(&world), "{arguments:?}");
    };
    let installs_fail = |scope: &[&str]| {
        world.write("~/breaks", "");
        for (source, reason) in [
            ("npm:nothing", "404"),
            ("npm:a@2.0.0", "a script failed"),
            ("npm:../a", "not a package source"),
            ("git:example.test/team/nothing", "`git "),
            ("git:example.test/team/kit@v9", "v9"),
            ("git:example.test/team/kit@v2", "a script failed"),
            ("git:example.test/../kit", "not a package source"),
            ("dependencies", "qed ask install dependencies"),
            ("tests", "qed ask install tests"),
            ("notes.txt", "neither a folder"),
        ] {
            fails(&[&["install", source], scope].concat(), reason);
        }
        world.sh("rm ~/breaks");
    };
    installs_fail(&["-l"]);
    world.run(&["install", "npm:a@1.0.0"]).ok();
    world.run(&["install", &format!("{KIT}@v1")]).ok();
    installs_fail(&[]);

    world.settings(json!({"packages": ["npm:a", KIT]})).write("~/breaks", "");
    fails(&["update", "--extensions"], "a script failed");
    fails(&["remove", "npm:a"], "a script failed");
    fails(&["remove", "npm:a", "-l"], "leave out -l");
    fails(&["remove", "imports"], "qed ask remove imports");
    world.sh("rm ~/breaks && chmod a-w ~/.pi/agent/settings.json");
    fails(&["install", "npm:a@2.0.0"], "settings.json");
    fails(&["remove", KIT], "settings.json");
}

#[test]
fn an_interrupted_install_is_undone() {
    let world = world();
    ["1.0.0", "2.0.0"].iter().for_each(|version| publish(&world, "a", version));
    world.run(&["install", "npm:a@1.0.0"]).ok();
    let before = state(&world);
    world.write("~/hangs", "");
    let install = world.start(&["install", "npm:a@2.0.0"]);
    install.wait_until("npm is at work", || world.exists("~/hanging")).signal(Signal::INT);
    install.wait().exits(130);
    assert!(before == state(&world));

    world.settings(json!({"packages": ["npm:a@2.0.0"]})).sh("rm ~/hanging");
    let screen = world.terminal(&["qed", "--no-session"]);
    qed_testkit::eventually("npm is at work", || world.exists("~/hanging"));
    screen.expect("installing npm:a@2.0.0").type_keys("\x04");
    screen.wait();
    assert_eq!(world.read_json("~/.pi/agent/npm/node_modules/a/package.json")["version"], "1.0.0");
}

#[test]
fn a_killed_install_stops_npm_and_is_undone_by_the_next_qed() {
    let world = world();
    ["1.0.0", "2.0.0"].iter().for_each(|version| publish(&world, "a", version));
    world.run(&["install", "npm:a@1.0.0"]).ok();
    let before = state(&world);
    for next in [&["list"][..], &["update", "--extensions"], &["--offline", "/about"]] {
        let install = world.write("~/hangs", "").start(&["install", "npm:a@2.0.0"]);
        install.wait_until("npm is at work", || world.exists("~/hanging")).signal(Signal::KILL);
        install.wait();
        let is_running = "ps -o stat= -p $(cat ~/hanging) | grep -v Z || true";
        qed_testkit::eventually("npm has ended", || world.sh(is_running).is_empty());
        world.sh("rm ~/hangs ~/hanging");
        assert!(before != state(&world));
        world.run(next).ok();
        assert!(before == state(&world), "{next:?}");
    }
}

#[test]
fn a_folder_that_looks_like_an_unfinished_install_is_left_alone() {
    let world = world();
    skill(&world, "kit/skills/a", "a");
    world.write(".qed-scratch/before/planted", "");
    assert_eq!(skills(&world, &["-e", "./kit"]), ["a"]);
    assert!(world.exists("kit") && !world.exists("planted"));
}

#[test]
fn a_mission_installs_what_is_missing_and_has_the_projects_packages_in_its_worktree() {
    let world = world();
    ["a", "b"].iter().for_each(|name| publish(&world, name, "1.0.0"));
    world.settings(json!({"packages": ["npm:a"], "defaultProjectTrust": "always"}));
    world.write(".pi/settings.json", r#"{"packages": ["npm:b"]}"#).sh("git add -A && git commit -qm packages");
    world.server.script_with(crate::missions::obey);
    let id = crate::missions::create(&world, json!({"goal": "«touch made»", "checks": ["test -f made"]}));
    world.run(&["mission", "run", &id]);
    let prompt = world.server.requests()[0].system();
    assert!(prompt.contains("mark-a1.0.0") && prompt.contains("mark-b1.0.0"), "{prompt}");
}

#[test]
fn installs_side_by_side_all_count() {
    let world = world();
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| publish(&world, name, "1.0.0"));
    for install in names.map(|name| world.start(&["install", &format!("npm:{name}")])) {
        install.wait().ok();
    }
    assert_eq!(skills(&world, &["--offline"]), ["a1.0.0", "b1.0.0", "c1.0.0"]);
}

#[test]
fn a_run_installs_what_is_missing_and_goes_on_without_what_it_cannot() {
    let world = world();
    ["1.0.0", "2.0.0"].iter().for_each(|version| publish(&world, "a", version));
    world.settings(json!({"packages": ["npm:gone", "npm:", "./nowhere", "npm:a@1.0.0"]}));
    world.play([Reply::text("Fine.")], &["--offline"]).ok().stderr_has("skipped npm:a@1.0.0");
    world.run(&["update", "--extensions", "--offline"]).exits(1).stderr_has("PI_OFFLINE");
    assert!(!world.exists("~/npm.log"));
    let run = world.play([Reply::text("Fine.")], &[]).ok().prints("Fine.\n");
    run.stderr_has("skipped npm:gone").stderr_has("`npm:` is not").stderr_has("nowhere: it does not exist");
    assert_eq!(skills(&world, &["--offline"]), ["a1.0.0"]);

    world.settings(json!({"packages": ["npm:a@2.0.0"]}));
    assert!(skills(&world, &["--offline"]).is_empty(), "another version than the pinned one is not loaded");
    let screen = world.terminal(&["qed"]);
    screen.expect("installing npm:a@2.0.0");
    world.server.script([Reply::text("On screen.")]);
    screen.enter("go").expect("On screen.");
    assert!(world.server.last_request().mentions("mark-a2.0.0"));
}

#[test]
fn a_package_for_one_run_is_cached_and_kept_fresh() {
    let world = world();
    publish(&world, "a", "1.0.0");
    push(&world, "v1");
    skill(&world, "kit/skills/near", "near");
    let flags = ["--no-skills", "-e", "npm:a", "-e", KIT, "-e", "kit"];
    assert_eq!(skills(&world, &flags), ["a1.0.0", "near", "v1"]);
    publish(&world, "a", "2.0.0");
    push(&world, "v2");
    assert_eq!(skills(&world, &[&flags[..], &["--offline"]].concat()), ["a1.0.0", "near", "v1"]);
    assert_eq!(skills(&world, &flags), ["a2.0.0", "near", "v2"]);
    assert_eq!(skills(&world, &["-e", &format!("{KIT}@v1")]), ["v1"]);

    world.fake_program("npm", "exit 1").sh("rm -rf ~/forge");
    assert_eq!(skills(&world, &flags), ["a2.0.0", "near", "v2"]);
    assert!(skills(&world, &[]).is_empty() && listed(&world).is_null() && !world.exists("~/node-ran"));
    world.play([], &["-e", "npm:"]).exits(2).stderr_has("not a package source");
}

#[test]
fn offline_an_install_stays_off_the_network() {
    let world = world();
    push(&world, "v1");
    world.run(&["install", "--offline", KIT]).ok();
    let served = format!("{}/team/other", world.server.origin());
    world.run(&["install", "--offline", &served]).exits(1).stderr_has("not allowed").stderr_has("PI_OFFLINE");
    world.fake_program("npm", "echo offline=$npm_config_offline >&2; exit 1");
    world.run(&["install", "--offline", "npm:a"]).exits(1).stderr_has("offline=true");
}

#[test]
fn a_projects_packages_do_nothing_until_it_is_trusted() {
    let world = world();
    ["1.0.0", "2.0.0"].iter().for_each(|version| publish(&world, "a", version));
    world.run(&["install", "npm:a@1.0.0"]).ok();
    world.run(&["install", "-l", "npm:a@2.0.0"]).ok().stderr_has("qed /trust");
    assert_eq!(world.read_json(".pi/settings.json"), json!({"packages": ["npm:a@2.0.0"]}));
    assert_eq!(world.sh("git status -s -uall"), "?? .pi/npm/.gitignore\n?? .pi/settings.json\n");
    assert_eq!((skills(&world, &[]), skills(&world, &["-a"])), (vec!["a1.0.0".into()], vec!["a2.0.0".into()]));

    world.sh("rm -r .pi/npm ~/npm.log");
    world.fake_program("their-npm", "touch ~/ran; exec npm \"$@\"");
    world.merge_json(".pi/settings.json", json!({"npmCommand": ["their-npm"]}));
    assert_eq!(skills(&world, &[]), ["a1.0.0"]);
    world.run(&["update", "--extensions"]).ok().stdout_lacks("2.0.0");
    world.run(&["list"]).ok().stdout_lacks("2.0.0");
    for arguments in [&["install", "-l", "npm:a"][..], &["-na", "remove", "-l", "npm:a"], &["config", "--local"]] {
        world.run(arguments).exits(1).stderr_has("not trusted");
    }
    assert!(!world.exists("~/npm.log") && !world.exists(".pi/npm"));
    world.run(&["install", "npm:a@1.0.0"]).ok();
    assert!(!world.exists("~/ran"));

    assert_eq!(skills(&world, &["-a"]), ["a2.0.0"]);
    world.run(&["remove", "-l", "npm:a", "-a"]).ok();
    assert_eq!(skills(&world, &["-a"]), ["a1.0.0"]);
}

#[test]
fn config_turns_resources_on_and_off_for_the_user_or_a_project() {
    let world = world();
    ["~/kit/skills/a", "~/kit/skills/b", "~/.pi/agent/skills/own"].iter().for_each(|dir| {
        skill(&world, dir, dir.rsplit('/').next().unwrap());
    });
    world.write("~/kit/prompts/b.md", "Go.").settings(json!({"packages": [{"source": "~/kit", "skills": []}]}));
    world.run(&["config", "--enable", "a", "--disable", "builtin:mcp"]).ok();
    assert_eq!(skills(&world, &[]), ["a", "own"]);
    assert_eq!(world.read_json(SETTINGS)["extensions"], json!(["-builtin:mcp"]));
    world.run(&["config", "--disable", "a", "--enable", "b"]).exits(2).stderr_has("prompts/b.md");
    world.run(&["config", "--enable", "c"]).exits(2).stderr_has("nothing is named `c`");

    world.run(&["config", "-l", "--enable", "skills/b", "--disable", "own"]).ok();
    let adjusting = json!([{"source": "../../home/kit", "autoload": false, "skills": ["+skills/b/SKILL.md"]}]);
    assert_eq!(world.read_json(".pi/settings.json")["packages"], adjusting);
    assert_eq!(skills(&world, &["-a"]), ["a", "b"]);
    assert_eq!(skills(&world, &["-na"]), ["a", "own"]);
    world.run(&["config", "--disable", "~/kit"]).ok();
    assert_eq!(skills(&world, &["-a"]), ["b"]);

    let terminal = world.terminal(&["qed", "config"]);
    terminal.expect("Enter to finish").enter("1, 2 99").expect("`99` is not a number").enter("");
    terminal.wait().ok();
    assert_eq!(skills(&world, &["-na"]), ["a"]);
}

#[test]
fn a_sentence_that_starts_like_a_package_command_changes_nothing() {
    let world = world();
    let before = state(&world);
    for command in ["install", "remove", "uninstall", "update", "list", "config"] {
        world.run(&[command, "the", "docs"]).exits(2).stderr_has(&format!("qed ask {command} the docs"));
        world.run(&[command, "--help"]).ok().stdout_has(&format!("qed {command}"));
    }
    world.run(&["update", "dependencies"]).exits(1).stderr_has("qed ask update dependencies");
    world.run(&["update", "--models", "npm:a"]).exits(2);
    world.run(&["install"]).exits(2).stderr_has("<SOURCE>");
    assert!(before == state(&world) && world.server.requests().is_empty());
}

#[test]
fn an_update_spares_a_checkout_that_has_been_edited() {
    let (world, file) = (world(), format!("{CLONE}/skills/kit/SKILL.md"));
    push(&world, "v1");
    world.run(&["install", KIT]).ok();
    push(&world, "v2");
    world.write(&file, "mine").run(&["update", KIT]).exits(1).stderr_has("SKILL.md has been edited");
    assert_eq!(world.read(&file), "mine");
    world.sh(&format!("git -C {CLONE} checkout -q ."));
    world.run(&["update", KIT]).ok();
    assert!(world.read(&file).contains("mark-v2"));
}
