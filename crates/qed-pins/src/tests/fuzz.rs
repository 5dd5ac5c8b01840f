//! Putting back what is pinned, in files that the work has damaged.

use std::path::Path;

use crate::content::Content;
use crate::parts::put_back;
use crate::reach::Reach;
use crate::table::Role;

const FILES: [(&str, &str); 8] = [
    (
        "a.rs",
        "/// ```\n/// a();\n/// ```\nfn a<'b>() -> char { r#\"}\"#; '{' }\n#[cfg(test)]\nmod t {\n#[test] fn c() {}\n}\n",
    ),
    ("package.json", r#"{"scripts": {"test": "jest"}, "workspaces": ["a"], "dependencies": {"b": "1"}}"#),
    ("Cargo.toml", "[workspace]\nmembers = [\"a\"]\n[features]\nb = []\n[lib]\ntest = true\n[[test]]\nname = \"c\"\n"),
    ("setup.cfg", "[metadata]\nname = a\n[tool:pytest]\naddopts = -q\n  -x\n"),
    ("go.mod", "module a\nrequire b v1.0.0\nreplace (\n\tgithub.com/stretchr/testify => ./c\n)\n"),
    ("pom.xml", "<project><!-- a --><properties><skipTests>b</skipTests></properties><build><c/></build></project>"),
    ("build.gradle", "dependencies {\n  a 'b:{'\n}\n/* c */ version = \"1\"\ntest { useJUnit() }\n"),
    ("CMakeLists.txt", "project(a) # b\nif(c)\n  add_test(NAME d COMMAND \"e)\" [[f]])\nendif()\n"),
];

#[test]
fn fuzz_files_of_which_a_part_is_pinned() {
    for (name, original) in FILES {
        let role = if name.ends_with(".rs") { Role::Rust } else { Role::Manifest };
        let back = |old: &Content, new: &Content| put_back(Path::new(name), role, old, new, &Reach::default());
        let sound = Content::of_text(original.to_owned());
        qed_fuzz::text(200, &[original], |text| {
            let damaged = Content::of_text(text.to_owned());
            for (old, new) in [(&sound, &damaged), (&damaged, &sound)] {
                assert!(back(old, new).is_none_or(|put| put.text().is_some()), "it cannot be put back");
            }
        });
    }
}
