//! Links the static library that `cargo xtask` unpacks from Unicorn's Python wheel.

use std::path::Path;

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/unicorn/lib");
    let library = folder.join("libunicorn.a");
    println!("cargo::rerun-if-changed={}", library.display());
    if !library.exists() {
        println!("cargo::error=Unicorn is missing: `cargo xtask unicorn-runner` fetches it");
    }
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=static:-bundle=unicorn");
}
