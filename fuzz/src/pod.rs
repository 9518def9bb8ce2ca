//! From a whole pod object to every plan that can be made for it.

use cudafit_cluster::{
    Interner,
    decode::Decoded,
    dra::GpuClasses,
    fleet::{Fleet, Growth, NodeMemory, NodeReader, NodeStates, Sources},
    outcome::{Clue, Diagnosis},
    placement::{Amendments, ImageJudge, JudgedContainer, JudgedPod, Steering, restoring_patch},
    plan::{
        Action, Plan, ReadFailure, Situation, Unread,
        admission::{Question, Validation},
        bound::{self, BoundPlan},
        gated,
        waiting::{self, WaitingPlan},
    },
    pod::{self, GpuRequest, HeldFor, PodSummary, Stage, Template},
    policy::Policy,
};
use cudafit_compat::Report;
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use serde_json::{Value, json};
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

/// Twice a pod's budget, which counts a variable's value without its overhead.
const MOST_WEIGHT: usize = 512 << 10;

/// Where an edit may write.
const FIELDS: [&str; 34] = [
    "/metadata/annotations/cudafit.dev~1deadline",
    "/metadata/annotations/cudafit.dev~1ignore",
    "/metadata/annotations/cudafit.dev~1skip",
    "/metadata/annotations/cudafit.dev~1uses",
    "/metadata/creationTimestamp",
    "/metadata/ownerReferences",
    "/metadata/ownerReferences/0/kind",
    "/spec/affinity",
    "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/-",
    "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/0/key",
    "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/0/operator",
    "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/0/values/-",
    "/spec/containers/-",
    "/spec/containers/0/args/-",
    "/spec/containers/0/command",
    "/spec/containers/0/command/0",
    "/spec/containers/0/env/0/name",
    "/spec/containers/0/env/0/value",
    "/spec/containers/0/env/1/value",
    "/spec/containers/0/envFrom",
    "/spec/containers/0/image",
    "/spec/containers/0/imagePullPolicy",
    "/spec/containers/0/name",
    "/spec/containers/0/resources/limits/memory",
    "/spec/containers/0/resources/limits/nvidia.com~1gpu",
    "/spec/containers/0/volumeMounts/0/mountPath",
    "/spec/containers/0/workingDir",
    "/spec/nodeName",
    "/spec/nodeSelector/kubernetes.io~1hostname",
    "/spec/schedulingGates",
    "/spec/tolerations/0/key",
    "/status/conditions/0/reason",
    "/status/conditions/1/reason",
    "/status/containerStatuses/0/imageID",
];

struct World {
    policy: Policy,
    nodes: NodeStates,
    fleet: Fleet,
    report: Report,
}

static WORLD: LazyLock<World> = LazyLock::new(World::new);

/// Either a pod as JSON, or edits to a usual one: on each line, a byte that picks a field and then its value.
///
/// Returns whether it came to a plan.
pub fn pod(bytes: &[u8]) -> bool {
    let json = match serde_json::from_slice::<Value>(bytes) {
        Ok(whole) if whole.is_object() => whole,
        _ => edited(bytes),
    };
    let _ = Template::all_in("Pod", &json, &WORLD.policy);
    let stored: Decoded<Pod> = serde_json::from_str(&json.to_string()).unwrap();
    if let Some(pod) = stored.ok() {
        WORLD.admit(pod);
    }
    let summary = PodSummary::of_stored(&stored, &WORLD.policy, &mut Interner::default());
    summary.is_some_and(|summary| WORLD.reconcile(&summary))
}

fn usual_pod() -> Value {
    let term =
        json!({ "matchExpressions": [{ "key": "zone", "operator": "NotIn", "values": ["a"] }] });
    let required = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
    let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a", "uid": "2", "controller": true });
    json!({
        "metadata": {
            "name": "a", "uid": "1", "creationTimestamp": "2020-01-01T00:00:00Z",
            "annotations": {}, "ownerReferences": [owner],
        },
        "spec": {
            "affinity": { "nodeAffinity": required }, "nodeSelector": {}, "tolerations": [{ "operator": "Exists" }],
            "schedulingGates": [{ "name": "cudafit.dev/inspection" }],
            "containers": [{
                "name": "main", "image": "trainer", "command": ["python3"], "args": ["train.py"],
                "env": [{ "name": "A", "value": "a" }, { "name": "PYTHONPATH", "value": "$(A)" }],
                "volumeMounts": [{ "name": "data", "mountPath": "/data" }],
                "resources": { "limits": { "nvidia.com/gpu": "1" } },
            }],
        },
        "status": {
            "conditions": [
                { "type": "PodScheduled", "status": "False", "reason": "Unschedulable" },
                { "type": "cudafit.dev/Compatible", "status": "False", "reason": "Incompatible" },
            ],
            "containerStatuses": [{ "name": "main", "imageID": "trainer@sha256:1" }],
        },
    })
}

fn edited(bytes: &[u8]) -> Value {
    let mut pod = usual_pod();
    for line in bytes.split(|byte| *byte == b'\n') {
        let Some((field, text)) = line.split_first() else {
            continue;
        };
        // A list or a mapping is taken as that, and nothing at all as null.
        let value = match serde_json::from_slice::<Value>(text) {
            Ok(value) if value.is_array() || value.is_object() => value,
            _ if text.is_empty() => Value::Null,
            _ => String::from_utf8_lossy(text).into(),
        };
        let path = FIELDS[usize::from(*field) % FIELDS.len()];
        let edit = json!([{ "op": "add", "path": path, "value": value }]);
        // An earlier edit may have removed what holds the field.
        let _ = json_patch::patch(
            &mut pod,
            &serde_json::from_value::<json_patch::Patch>(edit).unwrap(),
        );
    }
    pod
}

#[track_caller]
fn patched(pod: &Pod, patch: &json_patch::Patch) -> Pod {
    let mut json = serde_json::to_value(pod).unwrap();
    json_patch::patch(&mut json, patch).unwrap();
    serde_json::from_value(json).unwrap()
}

impl World {
    fn new() -> Self {
        let policy = Policy::default();
        let mut reader = NodeReader::default();
        let records = ["K80", "P100", "A100", "H100"].map(|model| {
            let labels = json!({
                "kubernetes.io/hostname": model,
                "nvidia.com/gpu.product": model,
                "nvidia.com/cuda.driver-version.full": if model == "K80" { "470.82.01" } else { "570.86.15" },
            });
            let room = json!({ "nvidia.com/gpu": "8" });
            let node = json!({
                "metadata": { "name": model, "labels": labels },
                "status": { "capacity": room, "allocatable": room },
            });
            let record = reader.read(&serde_json::from_value(node).unwrap());
            (model.into(), Arc::new(record))
        });
        let sources = Sources {
            nodes: &records.into(),
            probes: None,
            slices: Vec::new(),
            pools: &[],
        };
        let growth = Growth {
            is_complete: true,
            ..Growth::default()
        };
        let nodes = sources.states(&policy, &mut NodeMemory::default(), Timestamp::UNIX_EPOCH);
        Self {
            fleet: Fleet::of(&nodes, &growth, GpuClasses::default(), &policy),
            report: super::image_with(&[], b""),
            policy,
            nodes,
        }
    }

    /// Long after any pod was created.
    fn situation(&self, node: Option<&str>) -> Situation<'_> {
        Situation {
            policy: &self.policy,
            mode: self.policy.mode,
            deadline: None,
            fleet: &self.fleet,
            node: node.and_then(|name| self.nodes.get(name)),
            now: Timestamp::MAX,
        }
    }

    fn judge(&self, request: &GpuRequest) -> Result<JudgedPod, Unread> {
        assert!(request.weight() < MOST_WEIGHT);
        if let Some(refusal) = &request.refusal {
            return Err(Unread::Failed(ReadFailure::lasting(refusal)));
        }
        let mut containers = Vec::new();
        for container in &request.containers {
            let image = ImageJudge::new(
                [("amd64", Some(&self.report))],
                &container.start,
                Amendments::default(),
                &self.policy,
            );
            containers.push(JudgedContainer {
                name: container.name.clone(),
                image_name: container.image_as_written().to_owned(),
                digest: Some("sha256:1".to_owned()),
                image: Arc::new(image),
                claims: Vec::new(),
            });
        }
        Ok(JudgedPod::new(containers, &request.selector, &self.fleet))
    }

    /// Every patch must apply, and do what it is for.
    fn admit(&self, pod: &Pod) {
        let Some(question) = Question::of_pod(pod, None, &self.policy, self.policy.mode) else {
            return;
        };
        let judged = self.judge(&question.request);
        match question.answer(judged.as_ref(), &self.situation(pod::node_of(pod))) {
            Validation::Allow => {}
            Validation::Warn(objection) => {
                assert!(!question.warning(&objection).to_string().is_empty())
            }
            Validation::Reject(objection) => {
                assert!(question.may_reject, "{}", objection.rejection())
            }
        }
        assert!(pod::is_gated(&patched(pod, &pod::patch::gate(pod))));
        let Ok(judged) = judged else {
            return;
        };
        let hold = pod::patch::hold(pod, &HeldFor::of(&judged, &question.request));
        let held = patched(pod, &hold);
        assert!(pod::is_gated(&held));
        let steering = Steering::of(&judged, &self.fleet);
        let Ok(patch) = steering.patch(pod, &judged.containers) else {
            return;
        };
        let steered = patched(pod, &patch);
        assert!(
            steering
                .patch(&steered, &judged.containers)
                .unwrap()
                .is_empty()
        );
        let applied = patched(pod, &restoring_patch(&steered, pod, true));
        assert!(restoring_patch(&steered, &applied, true).is_empty());
    }

    fn reconcile(&self, pod: &PodSummary) -> bool {
        let situation = self.situation(pod.traits.node.as_deref());
        let Some(request) = situation.request_to_judge(pod) else {
            check_plan(&Plan::unjudged(pod), pod);
            return false;
        };
        let judged = self.judge(request);
        match pod.stage() {
            Stage::Gated => {
                let plan = gated::plan(pod, request, judged.as_ref(), &situation, Duration::MAX);
                check_plan(&plan, pod);
            }
            Stage::Waiting => match waiting::plan(pod, judged.as_ref(), &situation) {
                WaitingPlan::Stay(plan) => check_plan(&plan, pod),
                WaitingPlan::Recreate { .. } => assert!(pod.traits.has_controller()),
            },
            Stage::Bound => {
                let containers = judged.as_ref().map(|judged| &judged.containers[..]);
                let diagnosis = match pod.runs.failed.as_ref().map(|run| run.clue) {
                    Some(Clue::Told(error)) => Diagnosis::Crashed(error),
                    Some(Clue::InLog) | None => Diagnosis::Clear,
                };
                match bound::plan(pod, containers, diagnosis, &situation) {
                    BoundPlan::Stay(plan) => check_plan(&plan, pod),
                    BoundPlan::Evict { .. } => {
                        assert!(request.containers.iter().any(|it| it.image.contains('@')))
                    }
                }
            }
        }
        true
    }
}

/// A gated pod is released, or is told why not and looked at again.
fn check_plan(plan: &Plan, pod: &PodSummary) {
    let is_gated = pod.stage() == Stage::Gated;
    match &plan.action {
        Action::Nothing => {
            assert!(!is_gated || (pod.is_marked_unfit() && plan.again_after.is_some()))
        }
        Action::Mark(notice) | Action::Hold(notice, _) => {
            assert!(!is_gated || plan.again_after.is_some());
            assert!(!notice.to_string().is_empty());
        }
        Action::Release(notice) | Action::SteerAndRelease(notice) => {
            assert!(is_gated && !notice.to_string().is_empty())
        }
    }
}
