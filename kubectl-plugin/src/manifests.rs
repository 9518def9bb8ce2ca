//! Reads manifests as kubectl does, and finds the pod templates in any kind of object.

use anyhow::{Context, anyhow};
use cudafit_cluster::{Demand, yaml};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{
    io::Read,
    path::{Path, PathBuf},
};

const MAX_BYTES: u64 = 1 << 30;

/// The keys and indexes that lead to a value.
type KeyPath = Vec<String>;

pub(crate) struct Problem(KeyPath, String);

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.0.join("."),
            if self.0.is_empty() { "" } else { ": " },
            self.1
        )
    }
}

pub(crate) struct Object {
    document: usize,
    /// Where in its document it lies, if it is an item of a List.
    path: KeyPath,
    pub(crate) value: Value,
}

pub(crate) struct Manifest {
    pub(crate) name: String,
    bytes: Vec<u8>,
    pub(crate) objects: Vec<Object>,
}

/// The file itself, or a directory's manifests in order.
pub(crate) fn files_in(path: &Path, is_recursive: bool) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut files = Vec::new();
    for entry in entries.with_context(|| format!("cannot read {}", path.display()))? {
        let (path, is_dir) = (entry.path(), entry.file_type()?.is_dir());
        if is_dir && is_recursive {
            files.extend(files_in(&path, true)?);
        } else if path.is_file()
            && path
                .extension()
                .is_some_and(|it| ["json", "yaml", "yml"].iter().any(|known| it == *known))
        {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

impl Manifest {
    /// `-` is standard input.
    pub(crate) fn read(file: &Path) -> anyhow::Result<Self> {
        let (is_piped, mut bytes) = (file == Path::new("-"), Vec::new());
        let name = if is_piped {
            "standard input".to_owned()
        } else {
            file.display().to_string()
        };
        let source: std::io::Result<Box<dyn Read>> = if is_piped {
            Ok(Box::new(std::io::stdin()))
        } else {
            std::fs::File::open(file).map(|it| Box::new(it) as _)
        };
        source
            .and_then(|source| source.take(MAX_BYTES).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        let documents = yaml::objects(&bytes).with_context(|| name.clone())?;
        let mut manifest = Self {
            name,
            bytes,
            objects: Vec::new(),
        };
        for (document, value) in documents {
            manifest.add(
                Object {
                    document,
                    path: Vec::new(),
                    value,
                },
                false,
            )?;
        }
        Ok(manifest)
    }

    fn add(&mut self, mut object: Object, is_item: bool) -> anyhow::Result<()> {
        let kind = object.value["kind"].as_str();
        // The items of a typed list need no kind of their own.
        if !object.value.is_object() || (kind.is_none() && !is_item) {
            return Err(self.error(
                &object,
                Problem(
                    Vec::new(),
                    "this is no Kubernetes object: it has no kind".to_owned(),
                ),
            ));
        }
        if !kind.is_some_and(|kind| kind.ends_with("List")) || object.value.get("items").is_none() {
            self.objects.push(object);
        } else if let Value::Array(items) = object.value["items"].take() {
            for (at, value) in items.into_iter().enumerate() {
                let path = [&object.path[..], &["items".to_owned(), at.to_string()]].concat();
                self.add(
                    Object {
                        document: object.document,
                        path,
                        value,
                    },
                    true,
                )?;
            }
        }
        Ok(())
    }

    /// "FILE:LINE"
    pub(crate) fn place_of(&self, object: &Object, path: &[String]) -> String {
        let line = yaml::line_of(&self.bytes, object.document, &[&object.path, path].concat());
        format!("{}:{}", self.name, line.unwrap_or(1))
    }

    pub(crate) fn error(&self, object: &Object, problem: Problem) -> anyhow::Error {
        anyhow!("{}: {problem}", self.place_of(object, &problem.0))
    }

    /// The output of `kubectl get nodes`.
    pub(crate) fn nodes(&self) -> anyhow::Result<Vec<k8s_openapi::api::core::v1::Node>> {
        anyhow::ensure!(!self.objects.is_empty(), "{} holds no nodes", self.name);
        self.objects
            .iter()
            .map(|object| typed(&object.value, &[]).map_err(|problem| self.error(object, problem)))
            .collect()
    }
}

fn typed<T: DeserializeOwned>(value: &Value, at: &[String]) -> Result<T, Problem> {
    use serde_path_to_error::Segment;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let steps = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        Problem(
            at.iter().cloned().chain(steps).collect(),
            error.inner().to_string(),
        )
    })
}

pub(crate) struct Template {
    /// To its pod spec.
    pub(crate) path: KeyPath,

    pub(crate) demand: Demand,
}

/// Whatever has a list of containers is taken for a pod spec. Only those that may get a GPU are returned.
pub(crate) fn templates(object: &Value) -> Result<Vec<Template>, Problem> {
    fn walk(
        value: &Value,
        metadata: &Value,
        path: &mut KeyPath,
        found: &mut Vec<Template>,
    ) -> Result<(), Problem> {
        let is_spec = path.last().is_some_and(|key| key == "spec");
        if value
            .get("containers")
            .is_some_and(|list| list.is_array() || (is_spec && !list.is_null()))
        {
            found.extend(template(value, metadata, path)?);
            return Ok(());
        }
        let fields = value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !matches!(key.as_str(), "status" | "metadata"));
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(at, item)| (at.to_string(), item));
        for (key, child) in fields.map(|(key, child)| (key.clone(), child)).chain(items) {
            path.push(key);
            walk(child, &value["metadata"], path, found)?;
            path.pop();
        }
        Ok(())
    }
    let mut found = Vec::new();
    if object["kind"] != "CustomResourceDefinition" {
        walk(object, &Value::Null, &mut Vec::new(), &mut found)?;
    }
    Ok(found)
}

/// Only the fields that a verdict depends on are read, so that nothing is refused for one that does not matter.
fn template(spec: &Value, metadata: &Value, path: &[String]) -> Result<Option<Template>, Problem> {
    fn keep(value: &mut Value, keys: &str) {
        value
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, _| keys.split(' ').any(|kept| kept == key)));
    }
    fn each<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        value
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
    }
    let as_text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let mut spec = spec.clone();
    keep(
        &mut spec,
        "containers initContainers nodeSelector affinity imagePullSecrets serviceAccountName runtimeClassName resourceClaims",
    );
    spec.get_mut("affinity")
        .into_iter()
        .for_each(|affinity| keep(affinity, "nodeAffinity"));
    for list in ["containers", "initContainers"] {
        for container in each(&mut spec, list) {
            keep(
                container,
                "name image command args workingDir env envFrom resources volumeMounts",
            );
            each(container, "env")
                .filter_map(|it| it.get_mut("valueFrom"))
                .for_each(|source| keep(source, ""));
            each(container, "envFrom").for_each(|source| keep(source, "prefix"));
            each(container, "volumeMounts").for_each(|mount| keep(mount, "mountPath"));
            for side in ["/resources/limits", "/resources/requests"] {
                let amounts = container
                    .pointer_mut(side)
                    .and_then(Value::as_object_mut)
                    .into_iter()
                    .flatten();
                amounts.for_each(|(_, amount)| {
                    *amount = if amount.is_null() {
                        "0".into()
                    } else {
                        as_text(amount).into()
                    }
                });
            }
        }
    }
    let annotations = metadata["annotations"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.clone(), as_text(value)));
    let template = k8s_openapi::api::core::v1::PodTemplateSpec {
        metadata: Some(kube::api::ObjectMeta {
            annotations: Some(annotations.collect()),
            ..Default::default()
        }),
        spec: Some(typed(&spec, path)?),
    };

    Ok(Demand::of_template(&template, true).map(|demand| Template {
        path: path.to_vec(),
        demand,
    }))
}
