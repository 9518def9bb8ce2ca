//! The pods of Argo Workflows. Source: its `workflow/controller/workflowpod.go`.

use super::{
    KeyPath,
    draft::{Draft, POD_FIELDS, container, items, may_be_shared, overlay, path_of, picked},
    reading::as_text,
};
use crate::yaml;
use serde_json::{Value, json};
use std::collections::HashMap;

const MAIN: &str = "main";

/// Where a script's source is put, on a volume.
const STAGING: &str = "/argo/staging";

/// The fields of a template that hold its containers.
const CONTAINER_FIELDS: [&str; 5] = [
    "container",
    "script",
    "containerSet",
    "sidecars",
    "initContainers",
];

const SHARED_FIELDS: [&str; 3] = ["templateDefaults", "podMetadata", "podSpecPatch"];

/// A longer value is no image's name and no amount, and each use would copy it.
const MAX_PARAMETER_BYTES: usize = 512;

/// `path` leads to the workflow's spec.
pub(super) fn drafts(object: &Value, path: &[&str]) -> Vec<Draft> {
    let spec = path.iter().fold(object, |value, key| &value[key]);
    let mut shared = picked(spec, &POD_FIELDS);
    overlay(&mut shared, &picked(spec, &SHARED_FIELDS));
    if !may_be_shared(&shared) {
        return Vec::new();
    }
    let mut workflow = Workflow {
        path: path_of(path, &[]),
        shared,
        parameters: parameters_of(spec),
        drafts: Vec::new(),
    };
    for (at, template) in items(&spec["templates"]).iter().enumerate() {
        workflow.add(path_of(path, &["templates", &at.to_string()]), template);
    }
    workflow.drafts
}

/// By the expression that stands for each. A template's own inputs are not among them, since its callers set those.
fn parameters_of(spec: &Value) -> HashMap<String, Parameter> {
    let mut parameters = HashMap::new();
    for (position, parameter) in items(&spec["arguments"]["parameters"]).iter().enumerate() {
        let value = as_text(&parameter["value"]);
        if !parameter["value"].is_null() && value.len() <= MAX_PARAMETER_BYTES {
            parameters.insert(
                format!("workflow.parameters.{}", as_text(&parameter["name"])),
                Parameter { position, value },
            );
        }
    }
    parameters
}

struct Parameter {
    position: usize,
    value: String,
}

struct Workflow {
    path: KeyPath,
    /// The fields of its spec that each pod gets.
    shared: Value,
    parameters: HashMap<String, Parameter>,
    drafts: Vec<Draft>,
}

impl Workflow {
    fn add(&mut self, path: KeyPath, template: &Value) {
        for (group, steps) in items(&template["steps"]).iter().enumerate() {
            self.add_inline(&path_of(&path, &["steps", &group.to_string()]), steps);
        }
        self.add_inline(
            &path_of(&path, &["dag", "tasks"]),
            &template["dag"]["tasks"],
        );
        if ["container", "script", "containerSet"]
            .iter()
            .any(|it| template[it].is_object())
        {
            let draft = self.draft(path, template);
            self.drafts.push(draft);
        }
    }

    fn add_inline(&mut self, path: &[String], steps: &Value) {
        for (at, step) in items(steps).iter().enumerate() {
            if step["inline"].is_object() {
                self.add(path_of(path, &[&at.to_string(), "inline"]), &step["inline"]);
            }
        }
    }

    fn draft(&self, path: KeyPath, written: &Value) -> Draft {
        let template = self.with_defaults(written);
        let mut sources = Vec::from_iter(CONTAINER_FIELDS.map(|field| path_of(&path, &[field])));
        sources.push(path_of(&self.path, &["templateDefaults"]));

        let mut spec = json!({
            "containers": containers_of(&template),
            "initContainers": items(&template["initContainers"]),
        });
        // A template's field takes the place of the workflow's, whole.
        for field in POD_FIELDS {
            let given = [&template[field], &self.shared[field]];
            if let Some(value) = given.into_iter().find(|it| !it.is_null()) {
                spec[field] = value.clone();
            }
        }
        for (holder, holders_path) in [(&self.shared, &self.path), (&template, &path)] {
            if let Some(patch) = self.patch_in(holder) {
                overlay(&mut spec, &patch);
                sources.push(path_of(holders_path, &["podSpecPatch"]));
                sources.extend(self.parameters_in(&as_text(&holder["podSpecPatch"])));
            }
        }
        self.fill_in_images(&mut spec);
        self.fill_in_selector(&mut spec);

        let mut metadata = self.shared["podMetadata"].clone();
        overlay(&mut metadata, &template["metadata"]);
        Draft {
            path,
            sources,
            pod: json!({ "metadata": metadata, "spec": spec }),
        }
    }

    /// The defaults for one type of template do not apply to another.
    fn with_defaults(&self, written: &Value) -> Value {
        let mut template = self.shared["templateDefaults"].clone();
        if let Some(defaults) = template.as_object_mut() {
            for field in ["container", "script", "containerSet"] {
                if written[field].is_null() {
                    defaults.remove(field);
                }
            }
        }
        overlay(&mut template, written);
        template
    }

    /// `None` also for one that is no YAML until its inputs are filled in.
    fn patch_in(&self, holder: &Value) -> Option<Value> {
        let text = self.filled_in(holder["podSpecPatch"].as_str()?);
        let (_, patch) = yaml::objects(text.as_bytes()).ok()?.pop()?;
        patch.is_object().then_some(patch)
    }

    /// The paths of those that are filled into this text.
    fn parameters_in(&self, text: &str) -> Vec<KeyPath> {
        let expressions = text.split("{{").filter_map(|part| part.split_once("}}"));
        let used = expressions.filter_map(|(expression, _)| self.parameters.get(expression.trim()));
        used.map(|it| {
            path_of(
                &self.path,
                &["arguments", "parameters", &it.position.to_string()],
            )
        })
        .collect()
    }

    fn fill_in_images(&self, spec: &mut Value) {
        for list in ["containers", "initContainers"] {
            for container in spec[list].as_array_mut().into_iter().flatten() {
                if let Some(image) = container["image"].as_str() {
                    container["image"] = self.filled_in(image).into();
                }
            }
        }
    }

    fn fill_in_selector(&self, spec: &mut Value) {
        let Some(Value::Object(labels)) = spec.get_mut("nodeSelector") else {
            return;
        };
        for value in labels.values_mut() {
            if let Some(text) = value.as_str() {
                *value = self.filled_in(text).into();
            }
        }
    }

    fn filled_in(&self, text: &str) -> String {
        let mut parts = text.split("{{");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (expression, rest) = part.split_once("}}").unwrap_or_default();
            match self.parameters.get(expression.trim()) {
                Some(parameter) => filled.extend([parameter.value.as_str(), rest]),
                None => filled.extend(["{{", part]),
            }
        }
        filled
    }
}

fn containers_of(template: &Value) -> Vec<Value> {
    let mut containers = Vec::new();
    if template["container"].is_object() {
        containers.push(container(MAIN, &template["container"]));
    }
    if template["script"].is_object() {
        containers.push(of_script(&template["script"]));
    }
    let set = &template["containerSet"];
    let mounts = picked(set, &["volumeMounts"]);
    let are_mounts_shared = may_be_shared(&mounts);
    for member in items(&set["containers"]) {
        let mut member = member.clone();
        if are_mounts_shared {
            overlay(&mut member, &mounts);
        }
        containers.push(member);
    }
    containers.extend_from_slice(items(&template["sidecars"]));
    containers
}

fn of_script(script: &Value) -> Value {
    let mut main = container(MAIN, script);
    if script["source"]
        .as_str()
        .is_some_and(|source| !source.is_empty())
    {
        let mut args = items(&script["args"]).to_vec();
        args.push(format!("{STAGING}/script").into());
        let mount = json!({ "name": "argo-staging", "mountPath": STAGING });
        overlay(&mut main, &json!({ "args": args, "volumeMounts": [mount] }));
    }
    main
}
