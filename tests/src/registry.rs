//! Real registries, and images to push to them.

use crate::{
    http_client,
    process::{Process, free_port},
    tokens::Tokens,
    tool,
};
use cudafit_scan::Digest;
use reqwest::{Method, blocking::RequestBuilder};
use serde_json::{Value, json};
use std::{fs, io::Read, path::Path, process::Command};
use tempfile::TempDir;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// `alice`, with the password `alice-secret`.
const HTPASSWD: &str = "alice:$2b$04$iIqYaFPHPBlGGniCjp8YEOt4V0ALGVI4rQZxVJ2vtMeXST7cguX0G\n";

#[derive(Clone)]
pub struct Image {
    pub architecture: String,
    /// Such as `Entrypoint` and `Env`.
    pub config: Value,
    pub layers: Vec<Vec<u8>>,
}

pub fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({ "mediaType": media_type, "digest": Digest::sha256(content), "size": content.len() })
}

impl Image {
    pub fn of(layers: Vec<Vec<u8>>) -> Self {
        Self {
            architecture: "amd64".to_owned(),
            config: json!({}),
            layers,
        }
    }

    pub fn config_blob(&self) -> Vec<u8> {
        let unpacked = |layer: &Vec<u8>| {
            let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
            // Some tests' layers are bombs, and no honest one is this large.
            let (mut reader, mut buffer) = (
                cudafit_scan::decompress(&layer[..])
                    .unwrap_or(Box::new(std::io::empty()))
                    .take(1 << 30),
                vec![0; 1 << 16],
            );
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                hash.update(&buffer[..count]);
            }
            format!(
                "sha256:{}",
                hash.finish()
                    .as_ref()
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect::<String>()
            )
        };
        let rootfs = json!({ "type": "layers", "diff_ids": Vec::from_iter(self.layers.iter().map(unpacked)) });
        json!({ "architecture": self.architecture, "os": "linux", "config": self.config, "rootfs": rootfs })
            .to_string()
            .into()
    }

    pub fn manifest(&self, config: &[u8]) -> Value {
        let layer = |layer: &Vec<u8>| {
            let suffix = match layer[..] {
                [0x1f, 0x8b, ..] => "+gzip",
                [0x28, 0xb5, ..] => "+zstd",
                _ => "",
            };
            descriptor(
                &format!("application/vnd.oci.image.layer.v1.tar{suffix}"),
                layer,
            )
        };
        json!({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": descriptor("application/vnd.oci.image.config.v1+json", config),
            "layers": Vec::from_iter(self.layers.iter().map(layer)),
        })
    }

    /// Writes an OCI layout, and returns it as a source.
    pub fn write_layout(&self, dir: &Path) -> String {
        let config = self.config_blob();
        let manifest = self.manifest(&config).to_string().into_bytes();
        fs::create_dir_all(dir.join("blobs/sha256")).unwrap();
        for blob in self.layers.iter().chain([&config, &manifest]) {
            fs::write(
                dir.join("blobs/sha256").join(Digest::sha256(blob).hex()),
                blob,
            )
            .unwrap();
        }
        let index = json!({ "schemaVersion": 2, "manifests": [descriptor(MANIFEST, &manifest)] });
        fs::write(dir.join("index.json"), index.to_string()).unwrap();
        fs::write(dir.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#).unwrap();
        format!("oci:{}", dir.display())
    }
}

/// An open registry is crane's. The others are Debian's docker-registry.
pub enum Auth {
    Open,
    /// Open too. For a blob of gigabytes, crane takes seconds to start each answer.
    OpenAndPrompt,
    Basic,
    Token(Tokens),
}

pub struct Registry {
    pub host: String,
    pub process: Process,
    pub auth: Auth,
    client: reqwest::blocking::Client,
    _dir: TempDir,
}

impl Registry {
    pub fn start(auth: Auth) -> Self {
        Self::start_at("127.0.0.1", auth)
    }

    pub fn start_at(address: &str, auth: Auth) -> Self {
        let (dir, host) = (
            tempfile::tempdir().unwrap(),
            format!("{address}:{}", free_port()),
        );
        let (blobs, secret) = (dir.path().join("blobs"), dir.path().join("secret"));
        fs::create_dir(&blobs).unwrap();
        let guard = match &auth {
            Auth::Open => None,
            Auth::OpenAndPrompt => Some(("", Value::Null)),
            Auth::Basic => Some((
                HTPASSWD,
                json!({ "htpasswd": { "realm": "tests", "path": secret } }),
            )),
            Auth::Token(tokens) => {
                let token = json!({ "realm": tokens.realm(), "service": "tests", "issuer": "tests", "rootcertbundle": secret });
                Some((tokens.certificate.as_str(), json!({ "token": token })))
            }
        };
        let mut command = Command::new(tool(if guard.is_some() {
            "registry/usr/bin/docker-registry"
        } else {
            "cluster/bin/crane"
        }));
        if let Some((content, guard)) = guard {
            let storage = json!({ "filesystem": { "rootdirectory": blobs } });
            let config = json!({ "version": "0.1", "storage": storage, "http": { "addr": host, "relativeurls": true }, "auth": guard });
            fs::write(secret, content).unwrap();
            fs::write(dir.path().join("config.yml"), config.to_string()).unwrap();
            command
                .env_clear()
                .arg("serve")
                .arg(dir.path().join("config.yml"));
        } else {
            command
                .args(["registry", "serve", "--address", &host, "--disk"])
                .arg(&blobs);
        }
        let mut process = Process::start(command, &dir.path().join("registry.log"));
        process.wait_for("the registry", || {
            std::net::TcpStream::connect(&host).is_ok()
        });
        Self {
            host,
            process,
            auth,
            client: http_client(None),
            _dir: dir,
        }
    }

    fn request(&self, method: Method, repository: &str, path: &str) -> RequestBuilder {
        let request = self
            .client
            .request(method, format!("http://{}{path}", self.host));
        match &self.auth {
            Auth::Open | Auth::OpenAndPrompt => request,
            Auth::Basic => request.basic_auth("alice", Some("alice-secret")),
            Auth::Token(tokens) => request.bearer_auth(tokens.for_pushing(repository)),
        }
    }

    pub fn push_blob(
        &self,
        repository: &str,
        digest: &Digest,
        content: impl Into<reqwest::blocking::Body>,
    ) {
        let started = self
            .request(
                Method::POST,
                repository,
                &format!("/v2/{repository}/blobs/uploads/"),
            )
            .send()
            .unwrap();
        let started = started.error_for_status().unwrap();
        let location = started.headers()["location"].to_str().unwrap();
        let path = format!(
            "{location}{}digest={digest}",
            if location.contains('?') { '&' } else { '?' }
        );
        self.request(Method::PUT, repository, &path)
            .body(content)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    /// Takes `REPOSITORY[:TAG]`, and returns the full name.
    pub fn push_manifest(&self, name: &str, manifest: &Value) -> String {
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let request = self.request(
            Method::PUT,
            repository,
            &format!("/v2/{repository}/manifests/{tag}"),
        );
        let request = request
            .header("content-type", manifest["mediaType"].as_str().unwrap())
            .body(manifest.to_string());
        let response = request.send().unwrap();
        assert!(response.status().is_success(), "{:?}", response.text());
        format!("{}/{name}", self.host)
    }

    /// Pushes all but the manifest, which it returns.
    pub fn push_blobs(&self, name: &str, image: &Image) -> Value {
        let config = image.config_blob();
        for blob in image.layers.iter().chain([&config]) {
            self.push_blob(
                name.split(':').next().unwrap(),
                &Digest::sha256(blob),
                blob.clone(),
            );
        }
        image.manifest(&config)
    }

    pub fn push(&self, name: &str, image: &Image) -> String {
        self.push_manifest(name, &self.push_blobs(name, image))
    }

    /// An index of the images. The architecture `unknown` stands for an attestation, as in BuildKit's.
    pub fn push_index(&self, name: &str, images: &[Image]) -> String {
        let entry = |image: &Image| {
            let manifest = self.push_blobs(name, image);
            self.push_manifest(
                &format!("{}:{}", name.split(':').next().unwrap(), image.architecture),
                &manifest,
            );
            let mut entry = descriptor(MANIFEST, manifest.to_string().as_bytes());
            let os = if image.architecture == "unknown" {
                "unknown"
            } else {
                "linux"
            };
            entry["platform"] = json!({ "os": os, "architecture": image.architecture });
            entry
        };
        let manifests: Vec<Value> = images.iter().map(entry).collect();
        self.push_manifest(
            name,
            &json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": manifests }),
        )
    }

    pub fn digest_of(&self, name: &str) -> String {
        let name = name.trim_start_matches(&format!("{}/", self.host));
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let request = self.request(
            Method::HEAD,
            repository,
            &format!("/v2/{repository}/manifests/{tag}"),
        );
        let response = request
            .header("accept", format!("{MANIFEST}, {INDEX}"))
            .send()
            .unwrap();
        response.headers()["docker-content-digest"]
            .to_str()
            .unwrap()
            .to_owned()
    }
}

/// A Docker configuration for a user of the test registries, whose password is always `USER-secret`.
pub fn docker_config(host: &str, user: &str) -> Value {
    json!({ "auths": { host: { "username": user, "password": format!("{user}-secret") } } })
}
