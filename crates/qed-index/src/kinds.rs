//! What a file is, as far as its path or a glance at it can tell.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::secrecy;

const SKIPPED_DIRECTORIES: &str = ".git .hg .svn .jj node_modules .venv __pycache__ .mypy_cache .tox";
const LOCK_FILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum packages.lock.json";
const BINARY_EXTENSIONS: &str = "png jpg jpeg gif webp ico pdf zip gz xz zst jar woff woff2 ttf mp3 mp4 so a o exe dll \
                                 class pyc wasm svg map";

/// By extension. The first nine have symbols.
const LANGUAGES: &[(&str, &str)] = &[
    ("rust", "rs"),
    ("python", "py pyi"),
    ("javascript", "js jsx mjs cjs"),
    ("typescript", "ts tsx mts cts"),
    ("go", "go"),
    ("java", "java"),
    ("c", "c h"),
    ("cpp", "cc cpp cxx hh hpp hxx"),
    ("csharp", "cs"),
    ("kotlin", "kt kts"),
    ("swift", "swift"),
    ("ruby", "rb"),
    ("php", "php"),
    ("shell", "sh bash zsh"),
    ("sql", "sql"),
    ("html", "html htm"),
    ("css", "css scss"),
    ("markdown", "md mdx markdown"),
    ("json", "json jsonc"),
    ("yaml", "yaml yml"),
    ("toml", "toml"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Source,
    Documentation,
    Test,
    Schema,
    Migration,
    Build,
    Configuration,
    Generated,
    Vendored,
}

impl Class {
    pub(crate) fn of(path: &str) -> Self {
        let (directories, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_under = |names| directories.split('/').any(|directory| is_among(directory, names));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_named = |words| stem.split(['.', '_', '-']).any(|word| is_among(word, words));
        match () {
            () if is_under("vendor vendored third_party") => Self::Vendored,
            () if is_under("generated dist") || is_named("generated pb pb2") => Self::Generated,
            () if is_under("test tests __tests__ testdata fixtures") || is_named("test tests conftest") => Self::Test,
            () if stem.ends_with("Test") || stem.ends_with("Tests") || stem.ends_with(".spec") => Self::Test,
            () if is_under("migrations") => Self::Migration,
            () if is_among(stem, "makefile dockerfile cmakelists justfile") => Self::Build,
            () if is_among(extension, "mk cmake gradle bazel bzl csproj") => Self::Build,
            () if is_among(extension, "md mdx markdown rst txt adoc") => Self::Documentation,
            () if is_among(extension, "proto graphql xsd sql prisma") => Self::Schema,
            () if stem.is_empty() || is_data(extension) => Self::Configuration,
            () => Self::Source,
        }
    }
}

/// Any other extension stands for itself.
pub(crate) fn language(path: &str) -> &str {
    let extension = Path::new(path).extension().and_then(|it| it.to_str()).unwrap_or("text");
    LANGUAGES.iter().find(|(_, extensions)| is_among(extension, extensions)).map_or(extension, |(name, _)| name)
}

/// Takes a language's name or any of its extensions.
pub(crate) fn is_in_language(path: &str, wanted: &str) -> bool {
    let wanted = wanted.replace("++", "pp").replace('#', "sharp");
    language(path).eq_ignore_ascii_case(language(&format!("_.{wanted}")))
}

pub(crate) fn skips_directory(name: &str) -> bool {
    is_among(name, SKIPPED_DIRECTORIES) || is_among(name, secrecy::DIRECTORIES)
}

pub(crate) fn skips_file(directory: &str, name: &str) -> bool {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    // Most files are spared the longer lists.
    if is_among(extension, "rs py go c h cpp java cs ts js") {
        return stem.ends_with(".min");
    }
    let is_noise = extension == "lock" || is_among(name, LOCK_FILES) || is_among(extension, BINARY_EXTENSIONS);
    is_noise || name == ".git" || secrecy::is_secret_file(directory, name)
}

/// Neither binary nor minified.
pub(crate) fn is_readable(text: &str) -> bool {
    !text.contains('\0') && text.lines().nth(text.len().saturating_sub(16_000) / 1_000).is_some()
}

pub(crate) fn is_data(extension: &str) -> bool {
    is_among(extension, "json jsonc yaml yml toml ini cfg conf xml properties")
}

pub(crate) fn is_among(word: &str, words: &str) -> bool {
    words.as_bytes().split(|byte| *byte == b' ').any(|known| known.eq_ignore_ascii_case(word.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_classed_by_their_paths() {
        use Class::*;
        let paths = ["src/latest.rs", "a_test.go", "FooTest.java", "a/vendor/b.md", "CMakeLists.txt", ".gitignore"];
        assert_eq!(paths.map(Class::of), [Source, Test, Test, Vendored, Build, Configuration]);
        assert!(is_in_language("a.cc", "C++") && is_in_language("a.tsx", "ts") && !is_in_language("a.c", "c#"));
    }
}
