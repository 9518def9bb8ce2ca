//! Pull secrets, matched to images by the kubelet's rules.

use super::Credential;
use crate::{Error, reference::canonical_host};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use cudafit_text as text;
use serde::Deserialize;
use std::collections::BTreeMap;

/// One value of a Docker configuration's `auths`.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Auth {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

impl Auth {
    fn credential(self) -> Option<Credential> {
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        let decoded = given(self.auth).and_then(|auth| {
            STANDARD_NO_PAD
                .decode(auth.replace(['=', '\n', '\r', ' '], ""))
                .ok()
        });
        let joined = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
        let pair = joined
            .as_deref()
            .and_then(|joined| joined.split_once(':'))
            .map(|(user, password)| (user.to_owned(), password.to_owned()));
        let password = pair
            .or(given(self.username).zip(self.password))
            .map(|(username, password)| Credential::Password { username, password });
        given(self.identitytoken)
            .map(Credential::Refresh)
            .or(given(self.registrytoken).map(Credential::Bearer))
            .or(password)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Keyring {
    /// The most specific pattern first.
    entries: Vec<(String, Credential)>,
}

/// Reports only where parsing stopped, because serde's messages quote the values that they reject.
pub(super) fn parse_secret<T: serde::de::DeserializeOwned>(
    bytes: &[u8],
    from: &str,
) -> Result<T, Error> {
    let invalid = |reason| Error::Credentials {
        from: from.to_owned(),
        reason,
    };
    let json = text::decode(bytes).ok_or_else(|| invalid("it is not text".to_owned()))?;
    let json = if json.trim().is_empty() { "{}" } else { &json };
    serde_json::from_str(json).map_err(|error| {
        invalid(format!(
            "the JSON is not as expected at line {}, column {}",
            error.line(),
            error.column()
        ))
    })
}

impl Keyring {
    /// Reads the `.dockerconfigjson` of a Secret, or its older `.dockercfg`.
    pub fn parse(bytes: &[u8], from: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Current { auths: BTreeMap<String, Auth> },
            Old(BTreeMap<String, Auth>),
        }
        let (Stored::Current { auths } | Stored::Old(auths)) = parse_secret(bytes, from)?;
        Ok(Self::of(auths))
    }

    pub(super) fn of(auths: BTreeMap<String, Auth>) -> Self {
        let mut entries: Vec<_> = auths
            .into_iter()
            .filter_map(|(key, auth)| Some((pattern_of(&key), auth.credential()?)))
            .collect();
        entries.sort_by(|(a, _), (b, _)| b.cmp(a));
        Self { entries }
    }

    pub(super) fn lookup(&self, name: &str) -> Vec<Credential> {
        self.entries
            .iter()
            .filter(|(pattern, _)| matches(pattern, name))
            .map(|(_, credential)| credential.clone())
            .collect()
    }
}

/// Drops a key's scheme, and the `/v1/` or `/v2/` that stands for the whole registry.
pub(super) fn pattern_of(key: &str) -> String {
    let key = key
        .trim_start_matches("https://")
        .trim_start_matches("http://");
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = path
        .strip_prefix("v1/")
        .or(path.strip_prefix("v2/"))
        .unwrap_or(path);
    format!("{}/{path}", canonical_host(host))
}

/// Hosts need as many labels, each matching its glob. Ports must be equal, and the path is a prefix.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    fn split(text: &str) -> (Vec<&str>, &str, &str) {
        let (authority, path) = text.split_once('/').unwrap_or((text, ""));
        let (host, port) = authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .unwrap_or((authority, ""));
        (host.split('.').collect(), port, path)
    }
    let ((globs, wanted_port, prefix), (labels, port, path)) = (split(pattern), split(name));
    globs.len() == labels.len()
        && wanted_port == port
        && path.starts_with(prefix)
        && globs
            .iter()
            .zip(labels)
            .all(|(glob, label)| glob_matches(glob, label))
}

fn glob_matches(glob: &str, label: &str) -> bool {
    let Some((start, rest)) = glob.split_once('*') else {
        return glob == label;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = label
        .strip_prefix(start)
        .and_then(|label| label.strip_suffix(end));
    inner
        .and_then(|inner| {
            middle
                .split('*')
                .try_fold(inner, |left, piece| Some(left.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_match_as_the_kubelet_matches_them() {
        let cases = [
            (
                "https://index.docker.io/v1/",
                "docker.io/library/python",
                true,
            ),
            ("*.kubernetes.io", "abc.kubernetes.io/app", true),
            ("*.kubernetes.io", "kubernetes.io/app", false),
            ("*.kubernetes.io", "abc.def.kubernetes.io/app", false),
            (
                "*.dkr.ecr.*.amazonaws.com",
                "1.dkr.ecr.eu-west-1.amazonaws.com/app",
                true,
            ),
            ("prefix*.k8s.io", "prefix-a.k8s.io/app", true),
            ("registry.io:8080/team", "registry.io:8080/team/app", true),
            ("registry.io:8080/team", "registry.io:8080/other/app", false),
            ("registry.io", "registry.io:8080/app", false),
            ("registry.io", "registry.io.example/app", false),
        ];
        for (key, name, expected) in cases {
            assert_eq!(
                matches(&pattern_of(key), name),
                expected,
                "{key} for {name}"
            );
        }
    }

    #[test]
    fn the_most_specific_key_is_tried_first() {
        let secret = br#"{"auths": {"a.io": {"auth": "YWxsOnA6dw=="}, "a.io/team": {"username": "team", "password": "x"}, "b.io": {}}}"#;
        let password = |username: &str, password: &str| Credential::Password {
            username: username.into(),
            password: password.into(),
        };
        assert_eq!(
            Keyring::parse(secret, "test")
                .unwrap()
                .lookup("a.io/team/app"),
            [password("team", "x"), password("all", "p:w")]
        );
    }

    #[test]
    fn a_broken_secret_is_not_quoted() {
        let error = Keyring::parse(br#"{"auths": "hunter2"}"#, "the Secret")
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("the Secret") && !error.contains("hunter2"),
            "{error}"
        );
    }
}
