//! Links release builds for Linux so that little of the binary is ever in memory.

use std::env;

/// These linkers cannot insert a script into their own layout.
const WITHOUT_INSERT: [&str; 4] = ["gold", "mold", "wild", "zig"];

fn main() {
    println!("cargo::rerun-if-changed=layout");
    let variable = |name| env::var(name).unwrap_or_default();
    let linker = variable("RUSTC_LINKER") + &variable("CARGO_ENCODED_RUSTFLAGS");
    let can_insert = !WITHOUT_INSERT.iter().any(|name| linker.contains(name));
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("PROFILE") != "release" || !can_insert {
        return;
    }
    let layout = variable("CARGO_MANIFEST_DIR") + "/layout";
    println!("cargo::rustc-link-arg-bins=-L{layout}");
    println!("cargo::rustc-link-arg-bins=-T{layout}/hot.ld");

    // Moving the binary would make every start rewrite a megabyte of pointers, most of them for features not in use.
    if variable("CARGO_CFG_TARGET_ENV") == "gnu" && !linker.contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
