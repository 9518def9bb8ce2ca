//! The kubelet's credential provider plugins, with which clouds give nodes access to ECR, GCR and ACR.

use super::{
    Credential,
    keyring::{self, Auth, Keyring},
    plugin,
};
use crate::Error;
use serde::Deserialize;
use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::{Duration, Instant},
};
use tokio::sync::Mutex;

/// The kubelet's `CredentialProviderConfig`.
#[derive(Debug, Deserialize)]
pub struct ProviderConfig {
    providers: Vec<Provider>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    name: String,
    api_version: String,
    match_images: Vec<String>,
    default_cache_duration: GoDuration,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Variable>,
    /// Answers by image, by registry or under "", each until it expires.
    #[serde(skip)]
    answers: Mutex<HashMap<String, (Keyring, Instant)>>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

/// The value may be a secret.
impl std::fmt::Debug for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// The kubelet's `CredentialProviderResponse`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    cache_key_type: String,
    cache_duration: Option<GoDuration>,
    auth: Option<BTreeMap<String, Auth>>,
}

/// Such as `12h` or `5h59m58.5s`.
#[derive(Debug, Clone, Copy, Deserialize)]
struct GoDuration(#[serde(with = "humantime_serde")] Duration);

#[derive(Debug)]
pub struct Providers {
    config: ProviderConfig,
    bin_dir: PathBuf,
}

impl Providers {
    pub fn new(config: ProviderConfig, bin_dir: PathBuf) -> Result<Self, Error> {
        for Provider { name, .. } in &config.providers {
            if name.contains('/') || !bin_dir.join(name).is_file() {
                let reason = format!("there is no such program in {}", bin_dir.display());
                return Err(Error::credentials(name, reason));
            }
        }
        Ok(Self { config, bin_dir })
    }

    /// One answer from each provider that is configured for the image.
    pub(super) async fn lookup(&self, name: &str) -> Vec<Result<Vec<Credential>, Error>> {
        let mut answers = Vec::new();
        for provider in &self.config.providers {
            if provider
                .match_images
                .iter()
                .any(|key| keyring::matches(&keyring::pattern_of(key), name))
            {
                answers.push(self.ask(provider, name).await);
            }
        }
        answers
    }

    async fn ask(&self, provider: &Provider, name: &str) -> Result<Vec<Credential>, Error> {
        // Held throughout, so that a burst of pods starts the plugin once.
        let mut answers = provider.answers.lock().await;
        answers.retain(|_, (_, until)| Instant::now() < *until);
        let registry = name.split('/').next().unwrap_or(name);
        if let Some((keyring, _)) = [name, registry, ""]
            .iter()
            .find_map(|key| answers.get(*key))
        {
            return Ok(keyring.lookup(name));
        }

        let response = self.run(provider, name).await?;
        let key = match response.cache_key_type.as_str() {
            "Global" => "",
            "Registry" => registry,
            _ => name,
        };
        let keyring = Keyring::of(response.auth.unwrap_or_default());
        let credentials = keyring.lookup(name);
        let GoDuration(lifetime) = response
            .cache_duration
            .unwrap_or(provider.default_cache_duration);
        if let Some(until) = Instant::now().checked_add(lifetime) {
            answers.insert(key.to_owned(), (keyring, until));
        }
        Ok(credentials)
    }

    async fn run(&self, provider: &Provider, image: &str) -> Result<Response, Error> {
        let request = serde_json::json!({
            "apiVersion": provider.api_version,
            "kind": "CredentialProviderRequest",
            "image": image,
        });
        let mut command = tokio::process::Command::new(self.bin_dir.join(&provider.name));
        command.args(&provider.args);
        for variable in &provider.env {
            command.env(&variable.name, &variable.value);
        }
        let output = plugin::run(&provider.name, &mut command, &format!("{request}\n")).await?;
        if !output.status.success() {
            return Err(Error::credentials(&provider.name, output.status));
        }
        keyring::parse_secret(&output.stdout, &provider.name)
    }
}
