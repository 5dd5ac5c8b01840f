//! Damaged files are read or refused, and a refusal says which file it was.

#![cfg(test)]

use std::fs;
use std::path::Path;

use qed_config::{Document, PackageSource};
use serde_json::{Value, json};

#[test]
fn fuzz_front_matter() {
    let sample =
        "---\nname: &a release\ndescription: >-\n  Cut \"it\".\nhint: [*a, {b: 1}] # c\nlist:\n  - 'd'\n---\nBody\n";
    qed_fuzz::text(600, &[sample], |text| match Document::<Value>::parse(text, "a.md") {
        Ok(document) => assert!(text.trim_end().ends_with(&document.body)),
        Err(error) => assert!(error.to_string().contains("a.md")),
    });
}

#[test]
fn fuzz_settings_that_are_then_edited() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("settings.json");
    let sample = "\u{feff}// mine\r\n{\"a\": {\"b\": [1, \"é\\n\",], /* c */ \"d\": null,},\n \"kept\": \"e\"} // f";
    let read = || qed_files::read_json::<Value>(&path).map(|parsed| parsed.map(|it| it.value).unwrap_or_default());
    qed_fuzz::bytes(200, &[sample], |bytes| {
        fs::write(&path, bytes).unwrap();
        match (read(), qed_files::edit_json(&path, &["a", "d"], Some(json!(7)))) {
            (Ok(before), Ok(_)) => {
                let after = read().unwrap();
                assert!(after["a"]["d"] == 7 && after["kept"] == before["kept"], "the edit does not read back");
            }
            // That is a fault of one value, which an edit may mend.
            (Err(fault), Ok(_)) => assert!(fault.to_string().contains("out of range"), "a broken file was written"),
            (_, Err(_)) => assert!(fs::read(&path).unwrap() == bytes, "a refused edit changed the file"),
        }
    });
}

#[test]
fn fuzz_the_sources_of_packages() {
    let samples = ["npm:@a/b@^1.2.3-c || 2.x", "git:git@a.b:c/d.git@v1", "https://a.b:8/c/d#e", "~/a/../b"];
    qed_fuzz::text(1000, &samples, |text| {
        assert!(
            PackageSource::parse(text, Path::new("/base")).map_or_else(|why| !why.is_empty(), |it| it.is_same(&it))
        );
    });
}
