//! The pod templates in the manifests of `-f`, with the claims, classes and runtimes that lie beside them.

use crate::{
    claims::Claims,
    manifests::{self, Location, Manifest, Object},
    output,
    stand_ins::{StandIn, StandIns},
    workloads::Name,
};
use anyhow::ensure;
use cudafit_cluster::{
    dra::{ClaimSpec, GpuClasses},
    pod::{Claim, GpuRequest, Runtimes, Template},
    policy::Policy,
};
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct ManifestFlags {
    /// Judge the pod templates in these manifests; - is standard input
    #[arg(short, long, value_name = "FILE|DIR")]
    pub(crate) filename: Vec<PathBuf>,
    /// Also read the directories below those of -f
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
    /// Judge SOURCE wherever the manifests have the image NAME. A name with no tag stands for every tag
    #[arg(long, value_name = "NAME=SOURCE", requires = "filename")]
    image: Vec<StandIn>,
}

pub(crate) struct Found {
    pub(crate) location: Location,
    pub(crate) name: Name,
    pub(crate) template: Template,
}

#[derive(Default)]
pub(crate) struct Templates {
    pub(crate) found: Vec<Found>,
    pub(crate) claims: Claims,
    pub(crate) classes: GpuClasses,
    pub(crate) stand_ins: StandIns,
    runtimes: Runtimes,
}

impl ManifestFlags {
    pub(crate) fn are_given(&self) -> bool {
        !self.filename.is_empty()
    }

    pub(crate) fn read(
        &self,
        default_namespace: &str,
        policy: &Policy,
    ) -> anyhow::Result<Templates> {
        let manifests = self.manifests()?;
        let mut templates = Templates {
            stand_ins: StandIns::new(self.image.clone())?,
            ..Templates::default()
        };
        // An object may come before one that it builds on.
        for object in manifests.iter().flat_map(|it| &it.objects) {
            templates.note(&name_of(&object.value, default_namespace), &object.value);
        }
        for manifest in &manifests {
            for object in &manifest.objects {
                let name = name_of(&object.value, default_namespace);
                templates.add(manifest, object, &name, policy)?;
            }
        }
        let containers = templates.requests().flat_map(|(_, it)| &it.containers);
        let images = Vec::from_iter(containers.map(|it| it.image.as_str()));
        templates.stand_ins.check_all_used(&images)?;
        Ok(templates)
    }

    fn manifests(&self) -> anyhow::Result<Vec<Manifest>> {
        let mut all = Vec::new();
        for path in &self.filename {
            let files = manifests::files_in(path, self.recursive)?;
            ensure!(
                !files.is_empty(),
                "{} holds no .yaml, .yml or .json file",
                path.display()
            );
            let mut objects = 0;
            for file in files {
                let manifest = Manifest::read(&file)?;
                objects += manifest.objects.len();
                all.push(manifest);
            }
            // As when the command before the pipe has failed.
            ensure!(objects > 0, "{} holds no objects", manifests::name_of(path));
        }
        Ok(all)
    }
}

impl Templates {
    /// With their namespaces.
    pub(crate) fn requests(&self) -> impl Iterator<Item = (&str, &GpuRequest)> {
        let found = self.found.iter();
        found.map(|it| (it.name.namespace.as_str(), &it.template.request))
    }

    /// Keeps an object that a template may refer to.
    fn note(&mut self, name: &Name, object: &Value) {
        if let Some(claim) = Claim::of_object(&name.kind, &name.name) {
            let spec = ClaimSpec::of(&name.name, object);
            self.claims.add(&name.namespace, claim, spec);
        }
        if name.kind == "DeviceClass" {
            self.claims.listed_classes.insert(name.name.clone());
            self.classes.add(&name.name, &object["spec"]);
        }
        self.runtimes.add(&name.kind, &name.name, object);
    }

    fn add(
        &mut self,
        manifest: &Manifest,
        object: &Object,
        name: &Name,
        policy: &Policy,
    ) -> anyhow::Result<()> {
        let templates = Template::all_with(&self.runtimes, &name.kind, &object.value, policy);
        for template in templates.map_err(|malformed| manifest.error(object, malformed))? {
            let location = manifest.location_of(object, &template.path);
            for mistake in &template.request.mistakes {
                output::warn(&format!("{location}: {mistake}"));
            }
            self.found.push(Found {
                location,
                name: name.clone(),
                template,
            });
        }
        Ok(())
    }
}

fn name_of(object: &Value, default_namespace: &str) -> Name {
    let metadata = &object["metadata"];
    let name = metadata["name"]
        .as_str()
        .or(metadata["generateName"].as_str());
    Name {
        namespace: metadata["namespace"]
            .as_str()
            .unwrap_or(default_namespace)
            .to_owned(),
        kind: object["kind"].as_str().unwrap_or_default().to_owned(),
        name: name.unwrap_or_default().to_owned(),
    }
}
