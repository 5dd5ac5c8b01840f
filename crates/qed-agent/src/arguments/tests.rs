use serde_json::json;

use super::*;
use crate::{CallContext, ToolOutput, async_trait};

struct Shell;

#[async_trait]
impl Tool for Shell {
    fn name(&self) -> &str {
        "bash"
    }

    fn description(&self) -> String {
        String::new()
    }

    fn parameters(&self) -> Value {
        let text = json!({"type": "string"});
        let edit = json!({"type": "object", "required": ["oldText"], "properties": {"oldText": text}});
        let file = json!({"type": "object", "required": ["path", "edits"], "properties": {
            "path": text,
            "edits": {"type": "array", "items": edit},
        }});
        json!({"properties": {
            "command": text,
            "maxCount": {"type": "integer"},
            "on": {"type": "boolean"},
            "mode": {"type": "string", "enum": ["in_place", "copy"]},
            "args": {"type": "array", "items": text},
            "env": {"type": "object", "properties": {"path": text}, "additionalProperties": text},
            "change": file,
        }})
    }

    async fn run(&self, _: JsonObject, _: &CallContext<'_>) -> ToolOutput {
        ToolOutput::default()
    }
}

/// The arguments that would run, and the names of their repairs.
fn mended(name: &str, arguments: &Value, is_thorough: bool) -> Result<(Value, String), String> {
    let mut call = ToolCall { name: name.into(), arguments: arguments.as_object().unwrap().clone(), ..<_>::default() };
    let repairs = conform(&mut call, &[Arc::new(Shell)], is_thorough)?.1;
    let names: Vec<_> = repairs.iter().map(|repaired| repaired.name.to_string()).collect();
    Ok((call.arguments.into(), names.join(" ")))
}

fn change(edits: Value) -> Value {
    json!({"change": {"path": "a", "edits": edits}})
}

#[test]
fn the_type_of_a_value_is_always_mended() {
    for (given, meant, names) in [
        (json!({"maxCount": " 10", "on": "True"}), json!({"maxCount": 10, "on": true}), "number boolean"),
        (json!({"maxCount": 3.0, "mode": null, "extra": 1}), json!({"maxCount": 3, "extra": 1}), "null-optional"),
        (change(json!({"oldText": 7})), change(json!([{"oldText": "7"}])), "wrap-item string"),
        (change(json!(r#"{"oldText": "[1]"}"#)), change(json!([{"oldText": "[1]"}])), "stringified-json wrap-item"),
        (change(json!([r#"{"oldText": "x"}"#])), change(json!([{"oldText": "x"}])), "stringified-json"),
        (json!({"args": "1.10"}), json!({"args": ["1.10"]}), "wrap-item"),
        (json!({"args": "[a-z]"}), json!({"args": ["[a-z]"]}), "wrap-item"),
    ] {
        assert_eq!(mended("bash", &given, true), Ok((meant.clone(), names.into())));
        assert_eq!(mended("bash", &given, false), Ok((meant, String::new())));
    }
}

#[test]
fn names_and_shapes_are_mended_only_when_asked() {
    let (ls, edit) = (json!({"command": "ls"}), change(json!([{"oldText": "x"}])));
    for (tool, given, meant, names) in [
        ("Bash", ls.clone(), ls.clone(), "tool-name"),
        ("functions.bash<|channel|>commentary", ls.clone(), ls.clone(), "tool-name"),
        ("run_command", json!({"cmd": ["ls"]}), ls.clone(), "tool-name key-alias unwrap-item"),
        ("bash", json!({"arguments": ls}), ls.clone(), "envelope"),
        ("bash", json!({"input": ls.to_string()}), ls.clone(), "envelope"),
        ("bash", json!({"max_count": 1, "ON": 0}), json!({"maxCount": 1, "on": false}), "key-case key-case boolean"),
        ("bash", json!({"mode": "In-Place", "maxCount": ""}), json!({"mode": "in_place"}), "null-optional enum-case"),
        ("bash", json!({"change": {"file_path": "a", "old_string": "x"}}), edit, "key-alias flat-item key-alias"),
        ("bash", json!({"command": ["cat", "a b", "$HOME"]}), json!({"command": "cat 'a b' '$HOME'"}), "argv"),
    ] {
        assert_eq!(mended(tool, &given, true), Ok((meant.clone(), names.into())));
        assert_ne!(mended(tool, &given, false), Ok((meant, String::new())));
    }
}

#[test]
fn valid_arguments_are_untouched() {
    for valid in [
        json!({"command": r#"["ls"]"#, "args": ["null", "1", "{}"]}),
        json!({"command": "", "cmd": "other", "append": false, "overwrite": true}),
        json!({"cmd": "one", "command_line": "two"}),
        json!({"env": {"PATH": "/bin", "file": "a"}}),
        json!({"on": true, "input": {"command": "ls"}}),
    ] {
        assert_eq!(mended("bash", &valid, true), Ok((valid, String::new())));
    }
}

#[test]
fn what_is_not_plain_is_refused_by_name() {
    for (tool, given, named) in [
        ("bash", json!({"maxCount": 1.5}), "`maxCount` must be of type integer"),
        ("bash", json!({"maxCount": "ten"}), "`maxCount` must be of type integer"),
        ("bash", json!({"on": 2}), "`on` must be of type boolean"),
        ("bash", json!({"mode": "move"}), r#"["in_place","copy"]"#),
        ("bash", change(json!([{"oldText": "x"}, {"oldText": null}])), "`change.edits[1].oldText` is missing"),
        ("bash", json!({"change": {"file": "a", "dir": "b", "edits": []}}), "`change.path` is missing"),
        ("bash", json!({"args": r#"["whole", "cut o"#}), "`args` must be of type array"),
        ("bash", json!({"command": ["rm", "a", "&&", "ls", "b"]}), "`command` must be of type string"),
        ("bash", json!({"command": ["rm", "a", "2>log"]}), "`command` must be of type string"),
        ("bash", json!({"command": ["cd sub", "make"]}), "`command` must be of type string"),
        ("shell", json!({"command": "make clean", "workdir": "sub"}), "`bash` has no field `workdir`"),
        ("bash", json!({"command": "rm *.o", "workingDirectory": "sub"}), "`bash` has no field `workingDirectory`"),
        ("bash", json!({"command": "tee log", "append": true}), "`bash` has no field `append`"),
        ("bash", json!({"command": "cp a b", "overwrite": false}), "`bash` has no field `overwrite`"),
        ("shell", json!({"command": "cp a b", "overwrite": false}), "`bash` has no field `overwrite`"),
        ("shell", json!({"command": "make", "name": "docs"}), "`bash` has no field `name`"),
        ("bash", json!({"name": "write", "input": {"command": "ls"}}), "`bash` has no field `name`"),
        ("bash", change(json!({"oldText": 1.10})), "`change.edits[0].oldText` must be of type string"),
        ("read_file", json!({}), "no tool named `read_file`. The tools are: bash."),
    ] {
        assert!(mended(tool, &given, true).unwrap_err().contains(named), "{named}");
    }
}

#[test]
fn a_repaired_call_fits_the_schema() {
    fn any(random: &mut fastrand::Rng, depth: u8) -> Value {
        let words =
            ["command", "cmd", "max_count", "ON", "mode", "args", "input", "change", "file", "old", "Copy", "1"];
        let word = |random: &mut fastrand::Rng| words[random.usize(..words.len())];
        match if depth == 0 { 0 } else { random.u8(depth.saturating_sub(1) * 2..7) } {
            0 => (0..random.u8(1..3)).map(|_| (word(random), any(random, depth + 1))).collect(),
            1 | 2 => (0..random.u8(1..3)).map(|_| any(random, depth + 1)).collect(),
            3 => any(random, depth + 1).to_string().into(),
            4 => random.choice([json!(null), json!(1), json!(true)]).unwrap(),
            _ => word(random).into(),
        }
    }
    let mut random = fastrand::Rng::with_seed(5);
    let outcomes = (0..3000).filter_map(|_| mended("bash", &any(&mut random, 0), true).ok());
    let repaired: Vec<_> = outcomes.filter(|(_, names)| !names.is_empty()).collect();
    assert!(repaired.len() > 200);
    for (arguments, _) in repaired {
        let (again, names) = mended("bash", &arguments, false).unwrap();
        assert_eq!((again, names.as_str()), (arguments, ""));
    }
}

#[test]
fn fuzz_calls_that_need_repair() {
    let samples = [
        json!(["functions.Bash", {"arguments": {"cmd": ["cat", "a b"], "max_count": "10", "ON": "yes", "mode": "COPY"}}]),
        json!(["bash", {"args": "[\"a\", 1]", "maxCount": 2.0, "change": {"file_path": ["a"], "old_string": "b"}}]),
    ];
    qed_fuzz::text(2000, &samples.map(|sample| sample.to_string()), |text| {
        let Ok((name, arguments)) = serde_json::from_str::<(String, JsonObject)>(text) else { return };
        if let Ok((repaired, _)) = mended(&name, &arguments.into(), true) {
            assert!(mended("bash", &repaired, false) == Ok((repaired, String::new())), "it needs another repair");
        }
    });
}
