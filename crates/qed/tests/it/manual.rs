//! The manual's examples are run, each page's in order and in one world. `manual.txt` lists those that cannot be.

use std::fs;
use std::path::Path;

use qed_testkit::{Reply, Request, Value, World, eventually, json};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const EXCEPTIONS: &str = include_str!("manual.txt");

/// Runs nothing of a line but qed's parser, which stops at `--help`.
const PARSE_ONLY: &str = r#"
parse_only() (
  qed() { local at=1; while ((at <= $#)) && [[ ${!at} != -- ]]; do ((++at)); done; "$QED" "${@:1:at-1}" --help >/dev/null; }
  command_not_found_handle() { :; }
  PATH=/nowhere
  eval "${1%&}"
)
"#;

struct Block {
    language: String,
    text: String,
}

fn blocks(page: &str) -> Vec<Block> {
    let text = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, text)| Block { language: language.into(), text: text.into() }).collect()
}

fn pages() -> Vec<String> {
    let names = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let pages = names.map(|name| format!("docs/{}", name.display())).filter(|page| page.ends_with(".md"));
    pages.chain(["README.md".into()]).collect()
}

/// What to do with it, and how the line or block starts.
fn exceptions() -> impl Iterator<Item = (&'static str, &'static str)> {
    EXCEPTIONS.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

fn exception(text: &str) -> Option<&'static str> {
    exceptions().find(|(_, start)| text.replace('\n', "").starts_with(start)).map(|(treatment, _)| treatment)
}

/// A spec if one is asked for, and otherwise an answer that any role's schema takes.
fn answer(request: &Request) -> Reply {
    if request.mentions("criteria") {
        let criterion = json!({"id": "made", "text": "It is there", "check": "test -f export.csv"});
        return Reply::text(json!({"goal": "Export", "criteria": [criterion]}).to_string());
    }
    let task = json!({"id": "all", "goal": "Do it"});
    Reply::text(json!({"tasks": [task], "summary": "Done.", "verdict": "approve"}).to_string())
}

fn project() -> World {
    let world = crate::world();
    world.server.script_with(answer);
    let priced = |id| json!({"id": id, "contextWindow": 200_000, "reasoning": true, "cost": {"input": 1, "output": 1}});
    world.provider("test", qed_testkit::Wire::Chat, json!(["m", "sonnet", "opus", "haiku"].map(priced)));
    world.fake_program("cargo", "echo 'test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out'");
    world.fake_program("man", "cat");
    world.write("src/retry.rs", "impl Policy {\n    fn parse_retry_after() {}\n}\n// certificate expiry\n");
    world.settings(json!({"index": {"embeddings": false}}));
    world
}

fn as_script(line: &str) -> String {
    let quoted = format!("'{}'", line.replace('\'', r"'\''"));
    let step = match exception(line) {
        None => line.into(),
        Some("skip") => return String::new(),
        Some("parse") => format!("parse_only {quoted}"),
        Some(code) => format!("(eval {quoted}) && exit 1; (($? == {code}))"),
    };
    format!("echo '$' {quoted} >&2\n{step}\n")
}

fn try_page(page: &str) {
    let blocks = blocks(page);
    let is_run = |block: &&Block| ["sh", "json", "jsonc", "yaml"].contains(&&*block.language);
    let mut world = None;
    for Block { language, text } in blocks.iter().filter(is_run) {
        let world = world.get_or_insert_with(project);
        match &**language {
            "sh" => {
                let lines: String = text.replace("\\\n", "").lines().map(as_script).collect();
                let script = format!("set -eo pipefail\nQED=$(command -v qed){PARSE_ONLY}{lines}");
                world.program("bash", &["-c", &script]).run().ok();
                eventually("detached work to end", || world.run(&["worker", "list", "--json"]).json() == json!([]));
            }
            _ if exception(text) == Some("skip") => {}
            "yaml" => {
                world.write("export.yaml", text).run(&["mission", "create", "export.yaml"]).ok();
            }
            _ if text.contains("\"providers\"") => {
                crate::world()
                    .write("~/.pi/agent/models.json", text)
                    .run(&["--list-models"])
                    .stderr_lacks("models.json");
            }
            _ if text.contains("\"mcpServers\"") => {
                crate::world().write("~/.pi/agent/mcp.json", text).run(&["mcp", "remove", "files"]).ok().quiet();
            }
            _ => {
                let settings: Value = serde_json::from_str(text).unwrap();
                let shown =
                    crate::world().settings(settings.clone()).run(&["/config"]).ok().stderr_lacks("settings.json");
                settings.as_object().unwrap().keys().fold(shown, |shown, key| shown.stdout_has(key));
            }
        }
    }
}

#[test]
fn the_examples_work() {
    let fails = |page: &String| std::panic::catch_unwind(|| try_page(page)).is_err();
    assert_eq!(Vec::from_iter(pages().into_iter().filter(fails)), [""; 0]);
}

#[test]
fn every_exception_is_still_needed() {
    let texts: String = pages()
        .iter()
        .flat_map(|page| blocks(page))
        .map(|block| format!("\n{}", block.text.replace("{\n", "{")))
        .collect();
    let unused = exceptions().filter(|(_, start)| !texts.contains(&format!("\n{start}")));
    assert_eq!(Vec::from_iter(unused), []);
}

#[test]
fn every_link_leads_to_a_page_and_a_heading_and_every_page_is_listed() {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let path = Path::new(ROOT).join(&page);
        let prose: String = read(&path).split("\n```").step_by(2).flat_map(|text| text.split('`').step_by(2)).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !(link.contains("://") || target.exists() && (wanted.is_empty() || has_heading())) {
                broken.push(format!("{page}: {link}"));
            }
        }
        if page != "README.md" && !read(&Path::new(ROOT).join("README.md")).contains(&page) {
            broken.push(format!("README.md lacks {page}"));
        }
    }
    assert_eq!(broken, [""; 0]);
}
