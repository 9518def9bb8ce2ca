//! Content digests as OCI writes them.

use data_encoding::HEXLOWER;
use ring::digest::{Algorithm, Context, SHA256, SHA512};
use std::{fmt, str::FromStr};

/// `sha256:` or `sha512:` and lower-case hex of the right length, so it is safe in paths and URLs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a sha256 or sha512 digest")]
pub struct DigestError(String);

impl Digest {
    pub fn sha256(bytes: &[u8]) -> Self {
        Self::from_hash(ring::digest::digest(&SHA256, bytes))
    }

    pub fn matches(&self, bytes: &[u8]) -> bool {
        *self == Self::from_hash(ring::digest::digest(self.algorithm(), bytes))
    }

    pub fn algorithm_name(&self) -> &str {
        &self.0[..6]
    }

    pub fn hex(&self) -> &str {
        &self.0[7..]
    }

    fn algorithm(&self) -> &'static Algorithm {
        if self.algorithm_name() == "sha512" {
            &SHA512
        } else {
            &SHA256
        }
    }

    pub(crate) fn hasher(&self) -> Context {
        Context::new(self.algorithm())
    }

    pub fn from_hash(hash: ring::digest::Digest) -> Self {
        let hex = HEXLOWER.encode(hash.as_ref());
        Self(format!("sha{}:{hex}", hex.len() * 4))
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}

impl FromStr for Digest {
    type Err = DigestError;

    fn from_str(text: &str) -> Result<Self, DigestError> {
        match text.split_once(':') {
            Some(("sha256", hex)) if is_hex(hex, 64) => Ok(Self(text.to_owned())),
            Some(("sha512", hex)) if is_hex(hex, 128) => Ok(Self(text.to_owned())),
            _ => Err(DigestError(text.chars().take(80).collect())),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

cudafit_facts::serde_as_text!(Digest);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_cannot_carry_a_path() {
        let empty = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        assert_eq!(Digest::sha256(b""), empty.parse().unwrap());
        for text in [
            "sha256:../../etc/passwd",
            "md5:d41d8cd98f00b204e9800998ecf8427e",
            &empty.to_uppercase(),
            "",
        ] {
            assert!(text.parse::<Digest>().is_err(), "{text}");
        }
    }
}
