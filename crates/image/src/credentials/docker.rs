//! Docker's `config.json` and its credential helpers.

use super::{
    Credential,
    keyring::{self, Auth, Keyring},
    plugin,
};
use crate::{Error, reference::DOCKER_HUB};
use serde::Deserialize;
use std::{collections::BTreeMap, env, io, path::PathBuf};

/// The file is read only when a registry is asked for something.
#[derive(Debug, Clone)]
pub struct DockerConfig {
    file: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    auths: Option<BTreeMap<String, Auth>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

impl DockerConfig {
    /// In `$DOCKER_CONFIG`, or else in `~/.docker`.
    pub fn of_user() -> Option<Self> {
        let dir = env::var_os("DOCKER_CONFIG")
            .filter(|dir| !dir.is_empty())
            .map(PathBuf::from);
        Some(Self {
            file: dir
                .or_else(|| Some(env::home_dir()?.join(".docker")))?
                .join("config.json"),
        })
    }

    pub(super) async fn lookup(&self, name: &str) -> Result<Vec<Credential>, Error> {
        let stored: Stored = match tokio::fs::read(&self.file).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => keyring::parse_secret(
                &read.map_err(Error::file(&self.file))?,
                &self.file.to_string_lossy(),
            )?,
        };
        let listed = Keyring::of(stored.auths.unwrap_or_default()).lookup(name);
        let specific = stored
            .cred_helpers
            .iter()
            .flatten()
            .find(|(key, _)| keyring::matches(&keyring::pattern_of(key), name));
        let Some(helper) = specific
            .map(|(_, helper)| helper)
            .or(stored.creds_store.as_ref())
            .filter(|helper| !helper.is_empty())
        else {
            return Ok(listed);
        };
        match ask_helper(helper, name.split('/').next().unwrap_or(name)).await {
            Err(error) if listed.is_empty() => Err(error),
            answer => Ok(answer.ok().flatten().into_iter().chain(listed).collect()),
        }
    }
}

async fn ask_helper(helper: &str, host: &str) -> Result<Option<Credential>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{helper}");
    let server = if host == DOCKER_HUB {
        "https://index.docker.io/v1/"
    } else {
        host
    };
    let output = plugin::run(
        &program,
        tokio::process::Command::new(&program).arg("get"),
        server,
    )
    .await?;
    if !output.status.success() {
        let has_none = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        return if has_none {
            Ok(None)
        } else {
            Err(plugin::failure(&program, output.status))
        };
    }
    let Answer { username, secret } = keyring::parse_secret(&output.stdout, &program)?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        "<token>" => Some(Credential::Refresh(secret)),
        _ => Some(Credential::Password {
            username,
            password: secret,
        }),
    })
}
