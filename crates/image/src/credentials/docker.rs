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
        let dir = match env::var_os("DOCKER_CONFIG") {
            Some(dir) if !dir.is_empty() => PathBuf::from(dir),
            _ => env::home_dir()?.join(".docker"),
        };
        Some(Self {
            file: dir.join("config.json"),
        })
    }

    pub(super) async fn lookup(&self, name: &str) -> Result<Vec<Credential>, Error> {
        let bytes = match tokio::fs::read(&self.file).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(Error::file(&self.file))?,
        };
        let mut stored: Stored = keyring::parse_secret(&bytes, &self.file.to_string_lossy())?;
        let mut credentials = Keyring::of(stored.auths.take().unwrap_or_default()).lookup(name);
        let Some(helper) = stored.helper_for(name) else {
            return Ok(credentials);
        };
        let host = name.split('/').next().unwrap_or(name);
        match ask_helper(helper, host).await {
            Ok(Some(credential)) => credentials.insert(0, credential),
            Err(error) if credentials.is_empty() => return Err(error),
            Ok(None) | Err(_) => {}
        }
        Ok(credentials)
    }
}

impl Stored {
    /// The registry's own helper, or else the one for all. An empty name turns helpers off.
    fn helper_for(&self, name: &str) -> Option<&str> {
        let mut helpers = self.cred_helpers.iter().flatten();
        let own = helpers.find(|(key, _)| keyring::matches(&keyring::pattern_of(key), name));
        let helper = match own {
            Some((_, helper)) => helper,
            None => self.creds_store.as_ref()?,
        };
        (!helper.is_empty()).then_some(helper)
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
            Err(Error::credentials(&program, output.status))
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
