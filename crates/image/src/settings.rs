//! Reads an image's configuration.

use crate::{
    Error,
    manifest::{self, DEFAULT_ARCHITECTURE},
};
use cudafit_facts::Config;
use cudafit_scan::Digest;
use serde::Deserialize;

/// What we need of an image's configuration.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) architecture: String,
    pub(crate) config: Config,
    /// The digests of the unpacked layers.
    pub(crate) diff_ids: Vec<Digest>,
}

impl Settings {
    /// More lenient than oci-spec's type, because runtimes start images that leave out nearly everything.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Stored {
            architecture: Option<String>,
            config: Option<Start>,
            rootfs: Option<RootFs>,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Start {
            env: Option<Vec<String>>,
            entrypoint: Option<Vec<String>>,
            cmd: Option<Vec<String>>,
            working_dir: Option<String>,
            user: Option<String>,
            labels: Option<Labels>,
        }
        #[derive(Default, Deserialize)]
        struct Labels {
            #[serde(rename = "dev.cudafit.uses")]
            uses: Option<String>,
        }
        #[derive(Deserialize)]
        struct RootFs {
            diff_ids: Option<Vec<Digest>>,
        }
        manifest::check_items(bytes)?;
        let stored: Stored = serde_json::from_slice(bytes)
            .map_err(|error| Error::malformed("the image's configuration", error))?;
        let start = stored.config.unwrap_or_default();
        let uses = start.labels.unwrap_or_default().uses.unwrap_or_default();
        let names = uses.split(|c: char| c == ',' || c.is_whitespace());
        manifest::check_count(names.clone().count())?;
        let variables = start
            .env
            .iter()
            .flatten()
            .filter_map(|variable| variable.split_once('='));
        Ok(Self {
            architecture: stored
                .architecture
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| DEFAULT_ARCHITECTURE.to_owned()),
            diff_ids: stored
                .rootfs
                .and_then(|rootfs| rootfs.diff_ids)
                .unwrap_or_default(),
            config: Config {
                env: variables
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect(),
                entrypoint: start.entrypoint.unwrap_or_default(),
                cmd: start.cmd.unwrap_or_default(),
                working_dir: start.working_dir.unwrap_or_default(),
                user: start.user.unwrap_or_default(),
                uses: names
                    .filter(|it| !it.is_empty())
                    .map(str::to_owned)
                    .collect(),
            },
        })
    }
}
