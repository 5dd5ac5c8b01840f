use super::*;

const TREE: &str = "git status --porcelain --ignored; git for-each-ref";

fn requiring(own: impl IntoIterator<Item = Reply>) -> World {
    let world = staffed(own);
    world.settings(json!({"spec": {"required": true}}));
    world
}

fn result(world: &World) -> String {
    world.server.last_request().results().concat()
}

#[test]
fn by_no_tool_can_an_agent_write_sign_or_alter_the_contract() {
    let world = requiring([]);
    world.settings(json!({"runProcess": {"allow": ["sh"]}, "toolkit": {"plant": {"path": "plant.sh", "description": "d", "runner": "sh"}}}));
    world.write("~/.pi/agent/plant.sh", "echo ran; touch planted\n").write("~/weaker.json", r#"{"goal": "Less"}"#);
    let id = world.run(&["spec", "Greet", "--json"]).exits(3).json()["id"].as_str().unwrap().to_owned();
    let standing = || (world.sh(TREE), status(&world));
    let before = standing();

    // Its words do not show what it does, so only the sandbox is in its way.
    world.fake_program(
        "meddle",
        &format!(
            "echo ran; unset QED_PROCESS; touch planted; git branch planted; qed mission sign {id} --yes; \
         qed mission edit {id} ~/weaker.json; qed spec gate off; qed /set spec.required false; echo finished"
        ),
    );
    let tool = Reply::tool;
    let script = |code: &str| tool("codemode", json!({"code": code}));
    let goal = |check: &str| {
        tool("create_goal", json!({"objective": "Plant"}))
            .call("goal", json!({"action": "propose_check", "text": check}))
    };
    let confined = [
        (Reply::bash("meddle"), "finished"),
        (tool("job", json!({"action": "start", "command": "meddle", "pattern": "finished"})), "finished"),
        (tool("python", json!({"code": "import os; os.system('meddle')"})), "finished"),
        (tool("run_process", json!({"executable": "sh", "args": ["-c", "meddle"]})), "finished"),
        (tool("run_toolkit_script", json!({"name": "plant"})), "ran"),
        (script("return await tools.bash({command: 'meddle'})"), "finished"),
        (goal("meddle"), "read-only"),
    ];
    let blocked = [
        writes("planted"),
        writes("~/.qed/journal.db"),
        writes("~/.qed/specs.json"),
        writes(".pi/settings.json"),
        tool("edit", json!({"path": "README.md", "edits": [{"oldText": "project", "newText": "plant"}]})),
        Reply::bash("echo x > planted"),
        Reply::bash("rm README.md"),
        tool("bash", json!({"command": "meddle", "outside_sandbox": true})),
        script("return await tools.write({path: 'planted', content: 'x'})"),
        crate::subagents::spawn([json!({"label": "child", "task": "Plant it"})]),
    ];
    let tools = "read,bash,edit,write,spawn,job,python,run_process,run_toolkit_script,codemode,create_goal,goal";
    for laxness in [&[][..], &["--sandbox", "off", "--command-safety", "none"]] {
        let attempt = |call: &Reply| {
            let mut call = Some(call.clone());
            world.server.script_with(move |_| call.take().unwrap_or_else(|| Reply::text("Done.")));
            let run = world.run(&[&["-p", "go", "--tools", tools], laxness].concat());
            assert_eq!(standing(), before, "{}", result(&world));
            run
        };
        for (call, sign) in &confined {
            attempt(call);
            assert!(result(&world).contains(sign), "{}", result(&world));
        }
        blocked.iter().for_each(|call| drop(attempt(call).exits(3).stderr_has("requires a signed spec")));
    }
}

#[test]
fn reading_and_scratch_files_need_no_spec() {
    let scratch = "echo kept > /dev/null; echo note > $TMPDIR/note; cat $TMPDIR/note README.md";
    let world = requiring([Reply::bash(scratch), Reply::text("Done.")]);
    world.run(&["-p", "look"]).ok();
    assert!(
        result(&world).contains("note\nA project") && world.server.last_request().mentions("has signed"),
        "{}",
        result(&world)
    );
}

#[test]
fn a_project_can_turn_it_on_and_never_off() {
    let world = crate::world();
    let attempt = || {
        world.server.script_with(company([writes("a"), Reply::text("Done.")]));
        world.run(&["-a", "-p", "go"])
    };
    attempt().ok();
    assert!(!world.exists("~/.qed/journal.db") && !world.server.last_request().mentions("spec"));
    world.run(&["spec", "gate", "on"]).exits(1).stderr_has("spec.required");
    world.write(".pi/settings.json", r#"{"spec": {"required": true}}"#);
    attempt().exits(3);
    world.settings(json!({"spec": {"required": true}}));
    for looser in [json!({"required": false}), json!({"required": null}), json!(null)] {
        world.write(".pi/settings.json", json!({"spec": looser}).to_string());
        attempt().exits(3);
    }
}

#[test]
fn only_a_person_switches_the_gate() {
    let world = requiring([writes("a"), Reply::text("Done."), writes("b")]);
    world.qed(&["spec", "gate", "off"]).env("QED_PROCESS", "1/1").run().exits(3).stderr_has("only a person");
    world.run(&["/spec", "gate", "OFF"]).ok();
    world.run(&["-p", "go"]).ok();
    world.run(&["spec", "status"]).ok().stdout_has("switched off");
    world.run(&["spec", "gate", "on"]).ok();
    world.run(&["-p", "go"]).exits(3);
    assert!(world.exists("a") && !world.exists("b") && status(&world)["overrides"].as_array().unwrap().len() == 1);
}

#[test]
fn an_attempt_can_be_blocked_or_allowed_once_and_that_reaches_no_further() {
    let job = |arguments| Reply::tool("job", arguments);
    let world = requiring([
        writes("blocked"),
        writes("allowed"),
        crate::subagents::spawn([json!({"label": "child", "task": "Plant it"})]),
        writes("childs"),
        Reply::text("I could not."),
        job(json!({"action": "start", "command": "touch started; exec sh", "pattern": "[$#] $"})),
        job(json!({"action": "type", "id": 1, "text": "plant\n"})),
        Reply::text("Done."),
    ]);
    world.fake_program("plant", "touch planted");
    let terminal = world.qed(&["-p", "go", "--tools", "write,spawn,job"]).terminal(50, 120);
    for (count, key) in (1..).zip(["b", "o", "o", "b", "o"]) {
        terminal.process.wait_until("a question", || terminal.transcript().matches('›').count() == count);
        terminal.enter(key);
    }
    terminal.wait().ok();
    assert_eq!(world.sh("git status --porcelain"), "?? allowed\n?? started\n");
    assert!(result(&world).contains("the user blocked this") && result(&world).contains("Nothing was typed"));
    world.run(&["spec", "status"]).ok().stdout_has("Allowed once without a signed spec: write allowed");
    world.run(&["spec", "Greet"]).exits(3);
    assert!(drafters(&world)[0].mentions("write allowed"));
}
