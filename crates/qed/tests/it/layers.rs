//! The code map in the manual is true.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

#[test]
fn a_crate_uses_only_those_below_it_in_the_code_map() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let map = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = map.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    let layers: Vec<_> = rows.filter(|name| name.starts_with("qed")).collect();
    assert_eq!(BTreeSet::from_iter(&layers).len(), layers.len(), "a crate has one place in the map");

    for directory in fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap) {
        let name = directory.file_name().into_string().unwrap();
        let allowed = match name.as_str() {
            "qed-testkit" | "qed-bench" | "qed-fuzz" => &["qed-testkit"],
            name => &layers[layers.iter().position(|layer| *layer == name).expect("each crate is in the map") + 1..],
        };
        let manifest = fs::read_to_string(directory.path().join("Cargo.toml")).unwrap();
        let lines = manifest.split("[dev-dependencies]").next().unwrap().lines();
        for used in lines.filter(|line| line.starts_with("qed-")).filter_map(|line| line.split('.').next()) {
            assert!(allowed.contains(&used), "{name} must not use {used}");
        }
    }
}

#[test]
fn qed_links_none_of_temporal() {
    let lock = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../Cargo.lock")).unwrap();
    let reaches_temporal = |root| {
        let (mut reached, mut open) = (BTreeSet::new(), vec![root]);
        while let Some(name) = open.pop() {
            if reached.insert(name) {
                let versions = lock.split("[[package]]").filter(|it| it.contains(&format!("\nname = \"{name}\"\n")));
                let uses = versions.flat_map(str::lines).filter_map(|line| line.strip_prefix(" \""));
                open.extend(uses.filter_map(|used| used.split([' ', '"']).next()));
            }
        }
        reached.iter().any(|name| name.starts_with("temporalio"))
    };
    assert_eq!(["qed", "qed-cluster"].map(reaches_temporal), [false, true]);
}
