//! Instruction files, system prompt files, skills and prompt templates.

use qed_testkit::{Reply, Run, World, json};

use crate::world;

/// The run of one prompt, and the system prompt that it sent.
fn system_prompt(world: &World, flags: &[&str]) -> (Run, String) {
    let run = world.play([Reply::text("Fine.")], flags).ok();
    (run, world.server.last_request().system())
}

/// The words in the system prompt that start with `mark-`, without that, in order.
fn marks(prompt: &str) -> Vec<&str> {
    prompt.split_whitespace().filter_map(|word| word.strip_prefix("mark-")).collect()
}

#[track_caller]
fn sends(world: &World, flags: &[&str], expected: &[&str]) -> Run {
    let (run, prompt) = system_prompt(world, flags);
    assert_eq!(marks(&prompt), expected, "{flags:?}\n{run}");
    run
}

/// What the model is asked when the user types `input`.
fn expansion(world: &World, flags: &[&str], input: &str) -> String {
    world.server.script([Reply::text("Fine.")]);
    world.run(&[flags, &["--set", "context.date=false", "--set", "context.git=false", "-p", input]].concat()).ok();
    world.server.last_request().user_text()
}

/// Writes a skill with `mark-MARK` as its description.
fn skill(world: &World, dir: &str, mark: &str) {
    world.write(format!("{dir}/SKILL.md"), format!("---\ndescription: mark-{mark}\n---\nThe steps of {mark}.\n"));
}

#[test]
fn each_directory_gives_its_first_instruction_file_from_the_most_general_down() {
    let world = world();
    world.write("~/.pi/agent/GEMINI.md", "mark-global").write("../CLAUDE.MD", "mark-parent");
    world.write("sub/AGENTS.md", "mark-below");
    for name in ["GEMINI.md", "CLAUDE.Md", "AGENTS.md", "JARV.md", "JENSEN.md", "AGENTS.override.md"] {
        world.write(name, format!("mark-{name}"));
        sends(&world, &[], &["global", "parent", name]).quiet();
    }
}

#[test]
fn an_instruction_file_is_found_in_a_crowded_directory() {
    let world = world();
    for n in 0..300 {
        world.write(format!("../a-file-with-a-fairly-long-name-{n}"), "");
    }
    world.write("../AGENTS.MD", "mark-found");
    sends(&world, &[], &["found"]).quiet();
}

#[test]
fn instruction_files_can_be_listed_narrowed_or_turned_off() {
    let world = world();
    world.write("~/.pi/agent/AGENTS.md", "mark-global").write("../CLAUDE.md", "mark-parent");
    sends(&world, &["--set", "contextFiles=global"], &["global"]);
    sends(&world, &["--set", "contextFiles=off"], &[]);
    sends(&world, &["-nc"], &[]);
    sends(&world, &["--set", "contextFiles=list"], &[]);
    assert!(world.server.last_request().system().contains(world.root.join("CLAUDE.md").to_str().unwrap()));
}

#[test]
fn an_instruction_file_that_cannot_be_read_gives_way_to_the_next() {
    let world = world();
    world.sh("mkdir AGENTS.md && mkfifo JARV.md && ln -s nowhere JENSEN.md");
    world.write("CLAUDE.md", "mark-kept");
    sends(&world, &[], &["kept"])
        .stderr_has("AGENTS.md: it is a directory")
        .stderr_has("JARV.md: it is not a regular file")
        .stderr_has("JENSEN.md: it links to a file that does not exist");
}

#[test]
fn an_instruction_file_linked_twice_is_sent_once() {
    let world = world();
    world.write("AGENTS.md", "mark-once");
    world.sh("ln AGENTS.md ../AGENTS.md && ln -s \"$PWD/AGENTS.md\" ~/.pi/agent/CLAUDE.md");
    sends(&world, &[], &["once"]).quiet();
}

#[test]
fn a_worktree_inside_its_checkout_sends_its_own_instructions_only() {
    let mut world = world();
    world.sh("git worktree add -q trees/one");
    world.write("AGENTS.md", "mark-checkout").write("trees/one/AGENTS.md", "mark-worktree");
    world.project.push("trees/one");
    sends(&world, &[], &["worktree"]);
}

#[test]
fn a_long_instruction_file_is_cut_and_both_sides_are_told() {
    let world = world();
    world.write("AGENTS.md", "mark-ééé mark-lost");
    sends(&world, &["--set", "context.maxFileChars=7"], &["éé"]).stderr_has("context.maxFileChars");
    assert!(world.server.last_request().system().contains("Cut after 7 characters"));
}

#[test]
fn system_files_come_from_a_trusted_project_or_else_the_agent_directory() {
    let world = world();
    world.write("~/.pi/agent/SYSTEM.md", "mark-global").write("~/.pi/agent/APPEND_SYSTEM.md", "mark-more");
    world.write(".pi/SYSTEM.md", "mark-project");
    sends(&world, &[], &["global", "more"]);
    sends(&world, &["-a"], &["project", "more"]);
    sends(&world, &["-a", "--set", "context.systemFiles=false"], &[]);
}

#[test]
fn files_saved_on_windows_send_what_clean_ones_do() {
    let world = world();
    let files = [
        ("../AGENTS.md", "mark-é\nsecond line\n"),
        ("~/.pi/agent/skills/s/SKILL.md", "---\nname: one\ndescription: |\n  mark-ü\n  and more\n---\nSteps\n"),
    ];
    let savers: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let prompts = savers.map(|save| {
        for (path, text) in files {
            world.write(path, save(text));
        }
        system_prompt(&world, &[]).1
    });
    assert_eq!(marks(&prompts[0]), ["é", "ü"]);
    assert!(prompts.iter().all(|prompt| *prompt == prompts[0]), "{prompts:#?}");
}

#[test]
fn skills_come_from_every_place_and_a_projects_need_trust() {
    let world = world();
    skill(&world, "~/.pi/agent/skills/group/a", "agent");
    skill(&world, "~/.pi/agent/skills/group/a/examples/x", "inside-another");
    skill(&world, "~/.agents/skills/b", "shared");
    skill(&world, ".pi/skills/c", "project");
    skill(&world, ".agents/skills/d", "project-shared");
    skill(&world, "../.agents/skills/e", "above-the-repository");
    skill(&world, "named", "named");
    world.write("~/.pi/agent/skills/loose.md", "---\ndescription: mark-loose\n---\n");
    world.write("~/.pi/agent/skills/README.md", "No skill.");
    sends(&world, &[], &["agent", "loose", "shared"]);
    sends(&world, &["-a", "--skill", "named"], &["named", "project", "project-shared", "agent", "loose", "shared"])
        .quiet();
    sends(&world, &["-a", "-ns", "--skill", "named/SKILL.md"], &["named"]);
    sends(&world, &["-a", "--set", "context.skills=false"], &[]);
}

#[test]
fn listed_paths_add_up_and_start_from_their_own_settings_file() {
    let world = world();
    skill(&world, "~/.pi/agent/extra/a", "global");
    skill(&world, "~/elsewhere/b", "home");
    skill(&world, ".pi/extra/c", "project");
    skill(&world, "extra/d", "typed");
    world.settings(json!({"skills": ["extra", "~/elsewhere", "gone"]}));
    world.merge_json(".pi/settings.json", json!({"skills": ["./extra"]}));
    sends(&world, &["-a", "--set", "skills=extra"], &["typed", "project", "global", "home"]).stderr_has("agent/gone");
}

#[test]
fn skills_can_be_excluded() {
    let world = world();
    for name in ["draft-a", "draft-b", "ignored", "kept", "old", "node_modules/x", ".hidden"] {
        skill(&world, &format!("~/.pi/agent/skills/{name}"), name);
    }
    world.write("~/.pi/agent/skills/.gitignore", "ignored/\n");
    world.settings(json!({"skills": ["!draft-*", "+skills/draft-b", "-skills/old/SKILL.md"]}));
    sends(&world, &[], &["draft-b", "kept"]).quiet();
    sends(&world, &["--set", "skills=!kept"], &["draft-b"]);
}

#[test]
fn a_bad_skill_costs_a_warning_and_the_rest_load() {
    let world = world();
    world.write("~/.pi/agent/skills/a/SKILL.md", "---\nname: a\ndescription: [never]\n---\n");
    world.write("~/.pi/agent/skills/b/SKILL.md", "No frontmatter.");
    skill(&world, "~/.pi/agent/skills/good", "good");
    skill(&world, "~/.agents/skills/good", "namesake");
    world.sh("cd ~/.pi/agent/skills && ln -s . loop && ln -s .. up && ln -s good twice && ln -s knot knot");
    let run = sends(&world, &[], &["good"])
        .stderr_has("a/SKILL.md: bad frontmatter")
        .stderr_has("line 3")
        .stderr_has("b/SKILL.md: a skill needs a `description`")
        .stderr_has("has the name `good` already");
    assert_eq!(run.stderr.lines().count(), 3, "{run}");
}

#[test]
fn a_skill_that_the_model_is_not_told_of_can_still_be_called() {
    let world = world();
    let manual = "---\nname:\u{a0}deploy\ndescription: mark-manual\ndisable-model-invocation: true\n---\nShip $1.\n";
    world.write("~/.pi/agent/skills/a/SKILL.md", manual);
    skill(&world, "~/.pi/agent/skills/b", "b");
    skill(&world, "~/.pi/agent/skills/c", "c");
    world.settings(json!({"context": {"maxSkills": 1}}));
    sends(&world, &[], &["b"]).stderr_has("1 of 2 skills");
    assert!(expansion(&world, &[], "/skill:c").contains("The steps of c."));

    let prompt = expansion(&world, &[], "/skill:deploy to \"staging\"");
    let path = world.path("~/.pi/agent/skills/a/SKILL.md");
    assert!(prompt.starts_with(&format!("<skill name=\"deploy\" location=\"{}\">\n", path.display())), "{prompt}");
    assert!(prompt.ends_with("\n\nShip $1.\n</skill>\n\nto \"staging\""), "{prompt}");
}

#[test]
fn a_template_becomes_the_prompt_and_a_trusted_projects_wins() {
    let world = world();
    world.write("~/.pi/agent/prompts/review.md", "---\nargument-hint: [file]\n---\nReview $1 for {{focus}}.\n");
    world.write(".pi/prompts/review.MD", "The project's $@").write("mine/review.md", "Mine");
    assert_eq!(expansion(&world, &[], "/review 'a b.rs' focus=speed"), "Review a b.rs for speed.");
    assert_eq!(expansion(&world, &["-a"], "/review way"), "The project's way");
    assert_eq!(expansion(&world, &["-a", "-np", "--prompt-template", "mine"], "/review"), "Mine");
}

#[test]
fn only_a_listed_directory_gives_nested_templates() {
    let world = world();
    world.write("~/.pi/agent/prompts/deep/plan.md", "Not found").write("~/more/deep/plan.md", "Found");
    world.merge_json(".pi/settings.json", json!({"prompts": ["~/more"]}));
    assert_eq!(expansion(&world, &["-a"], "/plan"), "Found");
    world.server.script_with(|_| Reply::text("Fine."));
    world.run(&["-p", "/plan"]);
    assert!(world.server.requests().iter().all(|request| !request.mentions("Not found")));
}

#[test]
fn a_broken_template_troubles_only_whoever_uses_it() {
    let world = world();
    world
        .write("~/.pi/agent/prompts/bad.md", "---\ndescription: [\n---\nBad")
        .write("~/.pi/agent/prompts/good.md", "Good");
    assert_eq!(expansion(&world, &[], "/good"), "Good");
    world.run(&["-p", "/bad"]).exits(1).stderr_has("bad.md: bad frontmatter");
}
