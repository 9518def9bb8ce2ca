//! Which containers are found in which objects, and that no request for a GPU is passed over.

use super::*;
use crate::{
    testing::{Cluster, TORCH, node, owned_by, pod},
    yaml,
};
use serde_json::json;

#[test]
fn a_templates_pods_have_a_controller_unless_it_is_a_bare_pod() {
    for (kind, owner, has_controller, belongs_to_its_node) in [
        ("Pod", json!({}), false, false),
        ("Pod", owned_by("ReplicaSet"), true, false),
        ("Pod", owned_by("DaemonSet"), true, true),
        ("Job", json!({}), true, false),
        ("DaemonSet", json!({}), true, true),
    ] {
        let templates = Template::all_in(kind, &pod(TORCH, &[owner]), &Policy::default()).unwrap();
        let traits = &templates[0].traits;
        let expected = PodTraits {
            controller: traits.controller.clone(),
            belongs_to_its_node,
            ..PodTraits::default()
        };
        assert_eq!(
            (traits, traits.has_controller()),
            (&expected, has_controller),
            "{kind}"
        );
    }
}

#[test]
fn well_formed_fields_are_all_kept_and_only_malformed_ones_that_matter_are_refused() {
    let container =
        json!({ "name": "c", "image": "i", "imagePullPolicy": "Never", "ports": "none" });
    let spec = json!({ "containers": [container], "tolerations": [{ "key": "k" }], "volumes": 1 });
    let kept = json!({
        "containers": [{ "name": "c", "image": "i", "imagePullPolicy": "Never" }],
        "tolerations": [{ "key": "k" }],
    });
    assert_eq!(tidied(spec), kept);

    let pod = json!({ "spec": { "containers": [{ "name": "c", "args": "a b" }] } });
    let error = Template::all_in("Pod", &pod, &Policy::default()).unwrap_err();
    assert_eq!(error.path, ["spec", "containers", "0", "args"]);
}

/// Those of the last document, which may build on the others. `GPU` stands for the limit of one.
fn templates_in(documents: &str) -> Vec<Template> {
    let text = documents.replace("GPU", "{limits: {nvidia.com/gpu: 1}}");
    let mut objects = yaml::objects(text.as_bytes()).unwrap();
    let (_, last) = objects.pop().unwrap();
    let mut runtimes = Runtimes::default();
    for (_, object) in &objects {
        let name = object["metadata"]["name"].as_str().unwrap();
        runtimes.add(object["kind"].as_str().unwrap(), name, object);
    }
    let kind = last["kind"].as_str().unwrap();
    Template::all_with(&runtimes, kind, &last, &Policy::default()).unwrap()
}

/// "PATH: CONTAINER IMAGE COMMAND on TIERS" for each.
fn found_in(documents: &str) -> Vec<String> {
    let tiers = ["a", "b"].map(|tier| node(tier, "T4").labelled("tier", tier));
    let fleet = Cluster::of(tiers).fleet();
    let mut found = Vec::new();
    for Template { path, request, .. } in templates_in(documents) {
        let path = path.join(".");
        match request.refusal.as_deref() {
            Some(NO_IMAGE) => found.push(format!("{path}: no image")),
            Some(_) => found.push(format!("{path}: not judged")),
            None => {}
        }
        let selected = fleet.groups[0]
            .places
            .iter()
            .filter(|it| request.selector.selects(it));
        let tiers: String = selected.map(|it| it.name.as_str()).collect();
        for it in &request.containers {
            let words = [&it.name, &it.image]
                .into_iter()
                .chain(&it.start.command)
                .chain(&it.start.args);
            found.push(format!(
                "{path}: {} on {tiers}",
                Vec::from_iter(words.cloned()).join(" ")
            ));
        }
    }
    found
}

#[test]
fn the_pods_of_a_workflow_are_put_together_as_argo_does() {
    let workflow = r#"
kind: Workflow
spec:
  nodeSelector: {tier: a}
  arguments: {parameters: [{name: tag, value: v2}, {name: count, value: 1}, {name: tier, value: b}, {name: kind, value: nvidia.com/gpu}]}
  templateDefaults: {script: {image: default}}
  templates:
    - container: {name: other, image: "one:{{ workflow.parameters.tag }}", resources: GPU}
    - nodeSelector: {tier: "{{workflow.parameters.tier}}"}
      script: {command: [python], source: import torch, resources: GPU}
      sidecars: [{name: side, image: two, resources: GPU}]
    - steps: [[{inline: {containerSet: {containers: [{name: c, image: three, resources: GPU}]}}}]]
    - dag: {tasks: [{inline: {container: {image: "{{inputs.parameters.i}}", resources: GPU}}}]}
    - container: {image: four}
      podSpecPatch: '{"containers": [{"name": "main", "resources": {"limits": {"{{workflow.parameters.kind}}": {{workflow.parameters.count}}}}}]}'
    - container: {image: five}
      podSpecPatch: 'containers: {{inputs.parameters.x}}: nvidia.com/gpu'
    - container: {image: cpu-only}
    - resource: {manifest: "{kind: Job, spec: {resources: GPU}}"}
    - inputs: {parameters: [{name: patch, value: "{containers: [{resources: GPU}]}"}]}
    - resource: {manifest: "{kind: Job, tolerations: [{key: nvidia.com/gpu, operator: Exists}]}"}
"#;
    assert_eq!(
        found_in(workflow),
        [
            "spec.templates.0: main one:v2 on a",
            "spec.templates.1: main default python /argo/staging/script on b",
            "spec.templates.1: side two on b",
            "spec.templates.2.steps.0.0.inline: c three on a",
            "spec.templates.3.dag.tasks.0.inline: main {{inputs.parameters.i}} on a",
            "spec.templates.4: main four on a",
            "spec.templates.5.podSpecPatch: not judged",
            "spec.templates.7.resource.manifest: not judged",
            "spec.templates.8.inputs.parameters.0.value: not judged",
        ]
    );
    let templates = "templates: [{container: {image: i, resources: GPU}}]";
    for (object, path) in [
        (
            format!("{{kind: CronWorkflow, spec: {{workflowSpec: {{{templates}}}}}}}"),
            "spec.workflowSpec",
        ),
        (
            format!("{{kind: Sensor, held: {{kind: Workflow, spec: {{{templates}}}}}}}"),
            "held.spec",
        ),
    ] {
        assert_eq!(
            found_in(&object),
            [format!("{path}.templates.0: main i on ab")]
        );
    }
}

#[test]
fn a_model_is_laid_over_its_serving_runtime() {
    let runtimes = "
kind: ClusterServingRuntime
metadata: {name: kserve-huggingfaceserver}
spec:
  supportedModelFormats: [{name: huggingface, autoSelect: true}]
  containers: [{name: kserve-container, image: 'hf:v1', args: [--own]}]
---
kind: ServingRuntime
metadata: {name: mine}
spec:
  nodeSelector: {tier: b}
  containers: [{name: kserve-container, image: 'mine:v1', command: [serve], resources: GPU}]
---
";
    for (predictor, expected) in [
        (
            "model: {image: i, resources: GPU}, nodeSelector: {tier: a}",
            "model: kserve-container i on a",
        ),
        (
            "huggingface: {args: [--more], resources: GPU}",
            "huggingface: kserve-container hf:v1-gpu --own --more on ab",
        ),
        (
            "model: {runtime: mine, runtimeVersion: v2}",
            "model: kserve-container mine:v2 serve on b",
        ),
        (
            "model: {modelFormat: {name: onnx}, resources: GPU}",
            "model: no image",
        ),
    ] {
        let service =
            format!("{runtimes}kind: InferenceService\nspec: {{predictor: {{{predictor}}}}}");
        assert_eq!(found_in(&service), [format!("spec.predictor.{expected}")]);
    }
}

#[test]
fn a_trainer_is_laid_over_its_training_runtime() {
    let runtime = "
kind: ClusterTrainingRuntime
metadata: {name: torch}
spec:
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec: {template: {spec: {containers: [{name: node, image: base, command: [torchrun]}]}}}
---
";
    let own = "trainer: {image: own, resourcesPerNode: GPU}";
    let on_b = "nodeSelector: {tier: b}";
    let job = format!("{{name: node, template: {{spec: {{template: {{spec: {{{on_b}}}}}}}}}}}");
    for (spec, expected) in [
        (own.to_owned(), "node own on ab"),
        (
            format!("{own}\n  runtimeRef: {{name: torch}}"),
            "node own torchrun on ab",
        ),
        (
            "trainer: {resourcesPerNode: GPU}\n  runtimeRef: {name: torch}".to_owned(),
            "node base torchrun on ab",
        ),
        (
            "trainer: {resourcesPerNode: GPU}\n  runtimeRef: {name: absent}".to_owned(),
            "no image",
        ),
        (
            format!("{own}\n  podSpecOverrides: [{{targetJobs: [{{name: node}}], {on_b}}}]"),
            "node own on b",
        ),
        (
            format!("{own}\n  podSpecOverrides: [{{targetJobs: [{{name: other}}], {on_b}}}]"),
            "node own on ab",
        ),
        (
            format!(
                "{own}\n  podTemplateOverrides: [{{targetJobs: [{{name: node}}], spec: {{{on_b}}}}}]"
            ),
            "node own on b",
        ),
        (
            format!(
                "{own}\n  runtimePatches: [{{trainingRuntimeSpec: {{template: {{spec: {{replicatedJobs: [{job}]}}}}}}}}]"
            ),
            "node own on b",
        ),
    ] {
        let documents = format!("{runtime}kind: TrainJob\nspec:\n  {spec}");
        assert_eq!(
            found_in(&documents),
            [format!("spec.trainer: {expected}")],
            "{spec}"
        );
    }
}

#[test]
fn any_other_request_for_a_gpu_is_refused_and_a_mere_mention_is_not() {
    for (object, expected) in [
        (
            "{kind: Task, spec: {steps: [{image: i, computeResources: GPU}]}}",
            Some("spec.steps.0.computeResources: not judged"),
        ),
        (
            "{kind: HelmRelease, spec: {values: {resources: GPU}}}",
            Some("spec.values.resources: not judged"),
        ),
        (
            "{kind: Own, spec: {resources: {claims: [{name: c}]}}}",
            Some("spec.resources: not judged"),
        ),
        (
            "{kind: SparkApplication, spec: {executor: {gpu: {name: nvidia.com/gpu}}}}",
            Some("spec.executor.gpu: not judged"),
        ),
        (
            "{kind: LLMInferenceService, spec: {template: {containers: [{name: main, resources: GPU}]}}}",
            Some("spec.template: no image"),
        ),
        (
            "{kind: Task, metadata: {annotations: {cudafit.dev/skip: 'true'}}, spec: {resources: GPU}}",
            None,
        ),
        (
            "{kind: HelmRelease, spec: {resources: {limits: {nvidia.com/gpu: 0}}}}",
            None,
        ),
        (
            "{kind: Own, spec: {workerResources: GPU}}",
            Some("spec.workerResources: not judged"),
        ),
        (
            "{kind: Own, spec: {resources: {nvidia.com/gpu: 1}}}",
            Some("spec.resources: not judged"),
        ),
        (
            "{kind: Workflow, spec: {arguments: {parameters: [{name: p, value: 'GPU'}]}}}",
            Some("spec.arguments.parameters.0.value: not judged"),
        ),
        ("{kind: NodePool, spec: GPU}", None),
        (
            "{kind: HelmRelease, spec: {values: {resourceQuota: GPU}}}",
            None,
        ),
        (
            "{kind: Provisioner, spec: {limits: {resources: {nvidia.com/gpu: 8}}}}",
            None,
        ),
        (
            "{kind: PodGroup, spec: {minResources: {nvidia.com/gpu: 8}}}",
            None,
        ),
        (
            "{kind: ResourceQuota, spec: {hard: {requests.nvidia.com/gpu: 4}}}",
            None,
        ),
        (
            "{kind: ClusterQueue, spec: {flavors: [{resources: [{name: nvidia.com/gpu}]}]}}",
            None,
        ),
        (
            "{kind: ClusterPolicy, spec: {pattern: {spec: {containers: [{resources: GPU}]}}}}",
            None,
        ),
    ] {
        assert_eq!(found_in(object), Vec::from_iter(expected), "{object}");
    }
}
