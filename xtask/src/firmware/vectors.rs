//! The inputs of the reference targets.
//!
//! Nothing here is read from the C sources. A golden run that accepts `valid` therefore checks the
//! firmware's SHA-256 against an independent one.

use sha2::{Digest, Sha256};

const KEY: &[u8; 16] = b"not a secret key";
const MAGIC: &[u8; 4] = b"GWIM";
const MINIMUM_VERSION: u32 = 12;
const PAYLOAD: &[u8; 28] = b"the vendor's own application";
const FORGED_PAYLOAD: &[u8; 28] = b"code of an attacker's choice";

const ENROLLED_TOKEN: [u32; 4] = [0x1bad_b002, 0x600d_cafe, 0x0ddb_a115, 0x5eed_1e55];
const FORGED_TOKEN: [u32; 4] = [0x0123_4567, 0x89ab_cdef, 0x7654_3210, 0xfedc_ba98];

/// Each file's path and contents.
pub fn all() -> Vec<(String, Vec<u8>)> {
    let token = |words: [u32; 4]| words.map(u32::to_le_bytes).concat();
    [
        ("secure-boot", "valid", tagged_image(MAGIC, MINIMUM_VERSION)),
        ("secure-boot", "forged", forged_image()),
        ("secure-boot", "zero-tag", zero_tag_image()),
        (
            "secure-boot",
            "rollback",
            tagged_image(MAGIC, MINIMUM_VERSION - 1),
        ),
        (
            "secure-boot",
            "bad-magic",
            tagged_image(b"DATA", MINIMUM_VERSION),
        ),
        ("fail-open", "valid", token(ENROLLED_TOKEN)),
        ("fail-open", "forged", token(FORGED_TOKEN)),
    ]
    .map(|(target, name, bytes)| (format!("firmware/{target}/vectors/{name}.bin"), bytes))
    .into()
}

/// A `struct image` of `firmware/secure-boot/image.h`.
fn tagged_image(magic: &[u8; 4], version: u32) -> Vec<u8> {
    let mut image = [&magic[..], &version.to_le_bytes(), PAYLOAD].concat();
    image.extend(Sha256::new_with_prefix(KEY).chain_update(&image).finalize());
    image
}

fn forged_image() -> Vec<u8> {
    let mut image = tagged_image(MAGIC, MINIMUM_VERSION);
    let header_size = MAGIC.len() + size_of_val(&MINIMUM_VERSION);
    image[header_size..][..PAYLOAD.len()].copy_from_slice(FORGED_PAYLOAD);
    image
}

/// The forged payload under the tag that an untouched buffer holds.
fn zero_tag_image() -> Vec<u8> {
    let mut image = forged_image();
    let tag_start = image.len() - Sha256::output_size();
    image[tag_start..].fill(0);
    image
}
