//! Compresses the built-in packs into one blob: `PACK/FILE`, NUL, its text, NUL, and so on.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use flate2::Compression;
use flate2::write::DeflateEncoder;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=packs");
    let blob = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("packs.deflate");
    let mut blob = DeflateEncoder::new(fs::File::create(blob)?, Compression::best());
    for pack in sorted(Path::new("packs"))? {
        for file in sorted(&pack)? {
            write!(blob, "{}\0{}\0", file.display(), fs::read_to_string(&file)?)?;
        }
    }
    blob.finish().map(drop)
}

fn sorted(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
