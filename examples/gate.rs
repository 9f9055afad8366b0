//! Gates `cargo test` on no bypass: `cargo test --example gate`.
//!
//! In your own project this is a file in `tests/`, without `main`.

use std::path::Path;

use glitchwright::{Campaign, Error, Options, Results, Vector};

/// Tries every skip of one to four instructions on a build of the secure-boot verifier.
fn attack(build: &str) -> Result<Results, Error> {
    let images = Path::new(env!("CARGO_MANIFEST_DIR")).join("firmware/secure-boot/images");
    let valid = include_bytes!("../firmware/secure-boot/vectors/valid.bin");
    let forged = include_bytes!("../firmware/secure-boot/vectors/forged.bin");
    let campaign = Campaign::builder(images.join(format!("{build}-O2-cortex-m3.elf")))
        .region(0x0000_0000, 16 * 1024, "rx", 0xff)
        .region(0x2000_0000, 4 * 1024, "rw", 0)
        .stop("accept", "boot_image")
        .stop("reject", "refuse_image")
        .stop("fault", "fault_handler")
        .vector(Vector::new("valid", "accept").write("image", valid))
        .vector(
            Vector::new("forged", "reject")
                .write("image", forged)
                .forbid("accept"),
        )
        .build()?;
    campaign.run(&Options::new().vector("forged"))
}

#[test]
fn no_single_fault_boots_a_forged_image() -> Result<(), Error> {
    attack("mended")?.assert_nothing_exploitable();
    Ok(())
}

#[test]
#[should_panic(expected = "forged: SEC_BYPASS at")]
fn the_gate_stops_the_unprotected_build() {
    attack("base").unwrap().assert_nothing_exploitable();
}

fn main() -> Result<(), Error> {
    for finding in attack("base")?.findings() {
        println!("{finding}");
    }
    Ok(())
}
