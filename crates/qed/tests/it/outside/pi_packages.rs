//! qed and pi share their packages. npm is the real one, and takes its packages from tarballs.

use qed_testkit::{Reply, Value, World, json};

use super::{Agent, PI, QED, node, put_on_path};

fn world() -> World {
    let mut world = crate::world();
    put_on_path(&mut world, &node());
    world.set_env("npm_config_offline", "true").set_env("npm_config_update_notifier", "false");
    world.set_env("npm_config_registry", world.server.origin());
    for (dir, mark) in [("~/package", "npm"), ("~/forge/team/kit", "git"), ("local", "path")] {
        for name in [format!("{mark}-a"), format!("{mark}-b")] {
            world.write(format!("{dir}/skills/{name}/SKILL.md"), format!("---\ndescription: mark-{name}\n---\n"));
        }
        let manifest = json!({"name": "@team/kit", "version": "1.0.0", "peerDependencies": {"typebox": "*"}});
        world.write(format!("{dir}/package.json"), manifest.to_string());
    }
    world.sh("cd && tar czf kit.tgz package && git config --global url.$HOME/forge/.insteadOf https://example.test/
        cd forge/team/kit && git init -qb main && git add -A && git commit -qm Kit && git tag v1");
    world
}

fn sources(world: &World) -> [String; 3] {
    let npm = format!("npm:@team/kit@file:{}", world.path("~/kit.tgz").display());
    [npm, "git:example.test/team/kit@v1".into(), "./local".into()]
}

/// The marks of the skills that the model is told of, in order.
fn skills(world: &World, agent: Agent, flags: &[&str]) -> Vec<String> {
    world.server.script([Reply::text("Fine.")]);
    agent(world, &[flags, &["-a", "-p", "go"]].concat()).run().ok();
    let prompt = world.server.last_request().system();
    prompt.split("mark-").skip(1).map(|rest| rest.split(['<', '\n', ' ']).next().unwrap().into()).collect()
}

/// The settings' packages, the files under `base`, and npm's manifest.
fn traces(world: &World, base: &str) -> (Value, String, Value) {
    // pi runs npm in every checkout, which leaves a lock file.
    let files = format!("cd {base} && find npm git -name .git -prune -o -print | grep -v kit/package-lock | sort");
    let settings = world.read(format!("{base}/settings.json")).replace(world.root.to_str().unwrap(), "");
    let settings: Value = serde_json::from_str(&settings).unwrap();
    (settings["packages"].clone(), world.sh(&files), world.read_json(format!("{base}/npm/package.json")))
}

#[test]
#[ignore = "needs pi and npm"]
fn each_leaves_the_same_files_and_uses_and_removes_the_others_packages() {
    for (base, flags) in [("~/.pi/agent", &[][..]), (".pi", &["-l", "-a"])] {
        let [by_pi, by_qed] = [(PI, QED), (QED, PI)].map(|(one, other)| {
            let world = world();
            let each = |agent: Agent, command: &str| {
                for source in sources(&world) {
                    agent(&world, &[&[command, &source], flags].concat()).run().ok();
                }
                traces(&world, base)
            };
            let installed = each(one, "install");
            assert_eq!(skills(&world, other, &[]), ["npm-a", "npm-b", "git-a", "git-b", "path-a", "path-b"]);
            other(&world, &["list", "-a"]).run().ok().stdout_has("git/example.test/team/kit");
            (installed, each(other, "remove"))
        });
        assert_eq!(by_pi, by_qed);
    }
}

#[test]
#[ignore = "needs pi and npm"]
fn manifests_filters_and_choices_select_the_same_skills() {
    let world = world();
    world.write("~/.pi/agent/skills/own/SKILL.md", "---\ndescription: mark-own\n---\n");
    let agree = |case: &dyn std::fmt::Debug| {
        let found = skills(&world, QED, &[]);
        assert_eq!(found, skills(&world, PI, &[]), "{case:?}");
        found
    };
    let source = world.path("local");
    for case @ (manifest, user, project) in &[
        (json!({"skills": ["skills/*-b"]}), json!(source), json!([])),
        (
            json!({"skills": ["**/SKILL.md", "!path-b"]}),
            json!({"source": source, "skills": ["+skills/path-b"]}),
            json!([]),
        ),
        (json!({"prompts": []}), json!(source), json!([])),
        (json!({"prompts": []}), json!({"source": source}), json!([])),
        (json!({"image": "x"}), json!({"source": source, "skills": ["*-a"]}), json!([])),
        (json!({}), json!({"source": source, "skills": []}), json!(["../local"])),
        (json!({}), json!(source), json!([{"source": source, "autoload": false, "skills": ["!path-*", "path-b"]}])),
        (json!({}), json!({"source": source, "autoload": false, "skills": ["+skills/path-a"]}), json!([])),
        (json!({}), json!({"source": source, "skills": []}), json!([])),
    ] {
        world.write("local/package.json", json!({"pi": manifest}).to_string());
        world.settings(json!({"packages": [user]})).merge_json(".pi/settings.json", json!({"packages": project}));
        agree(case);
    }
    world.run(&["config", "--enable", "path-a"]).ok();
    assert_eq!(agree(&"the user's choice"), ["own", "path-a"]);
    world.run(&["config", "-l", "-a", "--enable", "path-b", "--disable", "path-a", "--disable", "own"]).ok();
    assert_eq!(agree(&"the project's choice"), ["path-b"]);
}

#[test]
#[ignore = "needs pi and npm"]
fn a_failing_install_script_leaves_the_old_version() {
    let world = world();
    world.run(&["install", &sources(&world)[0]]).ok();
    let before = (traces(&world, "~/.pi/agent"), world.read("~/.pi/agent/npm/package-lock.json"));
    world.merge_json("~/package/package.json", json!({"version": "2.0.0", "scripts": {"postinstall": "exit 3"}}));
    world.sh("cd && tar czf newer.tgz package");
    world.run(&["install", &sources(&world)[0].replace("kit.tgz", "newer.tgz")]).exits(1).stderr_has("exit 3");
    assert_eq!(before, (traces(&world, "~/.pi/agent"), world.read("~/.pi/agent/npm/package-lock.json")));
    world.run(&["list"]).ok().stdout_has("1.0.0");
}

#[test]
#[ignore = "needs pi and npm"]
fn a_packages_extension_runs_from_the_cache_that_either_filled() {
    for (one, other) in [(PI, QED), (QED, PI)] {
        let mut world = world();
        world.set_env("QED_NODE_MODULES", super::installed("pi/node_modules"));
        let extension = "export default (pi) => pi.on('input', () => ({action: 'transform', text: 'SEEN'}))";
        for dir in ["~/package", "~/forge/team/kit"] {
            world.write(format!("{dir}/extensions/mark.ts"), extension);
        }
        world.sh(
            "cd && tar czf kit.tgz package && cd forge/team/kit && git add -A && git commit -qm More && git tag -f v1",
        );
        for source in &sources(&world)[..2] {
            for (agent, is_offline) in [(one, "0"), (other, "1")] {
                world.server.script([Reply::text("Fine.")]);
                agent(&world, &["-e", source, "-p", "go"]).env("PI_OFFLINE", is_offline).run().ok();
                assert!(world.server.last_request().mentions("SEEN"), "{source}");
            }
        }
    }
}
