//! Random identifiers and digests.

use sha2::{Digest, Sha256};

/// `digits` hexadecimal digits from the system's random source.
pub fn random(digits: usize) -> String {
    let mut bytes = vec![0; digits.div_ceil(2)];
    #[expect(clippy::expect_used, reason = "no secret can be made on a system without a random source")]
    getrandom::fill(&mut bytes).expect("the system's random source failed");
    let mut id = hex::encode(bytes);
    id.truncate(digits);
    id
}

/// SHA-256, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
