//! Whoever reads the `Fleet` comes to the operator's answers, and learns no node's name.

use super::*;
use crate::{
    dra::ClaimSpec,
    fleet::Place,
    placement::JudgedPod,
    pod::{GpuRequest, Selector},
    testing::*,
};
use cudafit_compat::Verdict;
use serde_json::{Value, from_value, json};

fn spec_of(cluster: &Cluster) -> FleetSpec {
    let spec = FleetSpec::of(&cluster.fleet(), &cluster.growth, &[], &cluster.policy);
    from_value(json!(spec)).unwrap()
}

fn request_of(pod: Value) -> GpuRequest {
    GpuRequest::of_pod(&from_value(pod).unwrap(), &Policy::default()).unwrap()
}

fn old() -> TestNode {
    node("node-1", "P100").labelled("tier", "old")
}

fn new() -> TestNode {
    node("node-2", "H100").labelled("tier", "new")
}

#[test]
fn a_pod_fits_the_published_fleet_just_as_it_fits_the_nodes() {
    let down = json!({ "status": { "conditions": [{ "type": "Ready", "status": "False" }] } });
    let small =
        json!({ "status": { "capacity": { "cpu": "3500m", "nvidia.com/mig-1g.10gb": "7" } } });
    let seconds = [
        new(),
        new().with_taint("team"),
        new().with(json!({ "spec": { "unschedulable": true } })),
        new().with(down),
        new().with(small),
        new().sliced_as("H100", "9.0.0"),
        unprobed("node-2"),
    ];
    let asking = |resources: Value| json!({ "spec": { "containers": [{ "name": "main", "image": TORCH, "resources": resources }] } });
    let claiming = merged(
        asking(json!({ "claims": [{ "name": "c" }] })),
        json!({ "spec": { "resourceClaims": [{ "name": "c", "resourceClaimName": "c" }] } }),
    );
    let pods = [
        pod(TORCH, &[]),
        doubtful_pod(&[]),
        pod(
            TORCH,
            &[json!({ "spec": { "nodeSelector": { "tier": "old" } } })],
        ),
        pod(
            TORCH,
            &[json!({ "spec": { "tolerations": [{ "operator": "Exists" }] } })],
        ),
        pod(
            TORCH,
            &[asking(
                json!({ "limits": { "nvidia.com/gpu": "1", "cpu": "4" } }),
            )],
        ),
        pod(
            TORCH,
            &[asking(
                json!({ "limits": { "nvidia.com/mig-1g.10gb": "1" } }),
            )],
        ),
        pod(TORCH, &[claiming]),
    ];
    let mut fits = std::collections::HashSet::new();
    for second in seconds {
        let mut cluster = Cluster::of([old().sliced_as("P100", "6.0.0"), second]);
        let published = spec_of(&cluster).fleet(None).unwrap();
        for pod in &pods {
            let has_claim = pod["spec"]["resourceClaims"].is_array();
            cluster.claim = has_claim.then(|| ClaimSpec::of_class("gpu.nvidia.com").into());
            let request = request_of(pod.clone());
            let own = cluster.judged(&request);
            let told = JudgedPod::new(own.containers.clone(), &request.selector, &published);
            assert_eq!(told.fit, own.fit, "{pod} in {cluster:?}");
            fits.insert(std::mem::discriminant(&own.fit));
        }
    }
    assert!(
        fits.len() >= 5,
        "only {} kinds of fit were compared",
        fits.len()
    );
}

#[test]
fn no_label_or_taint_gives_a_nodes_name_or_address_away() {
    let taint = json!({ "key": "reserved", "value": "gpu-7.example.com", "effect": "NoSchedule" });
    let telling = node("gpu-7.example.com", "H100")
        .labelled("short", "gpu-7")
        .labelled("rack", "r1.gpu-7")
        .labelled("gpu-7.example.com/ready", "true")
        .labelled("k3s.io/internal-ip", "10.1.2.3")
        .labelled("alpha.eksctl.io/instance-id", "i-0abc")
        .labelled("bmc", "at-10.9.8.7")
        .labelled("serial-number", "SN123")
        .labelled("asset", "GPU-7")
        .labelled("node-role.kubernetes.io/gpu-7", "")
        .labelled("host-type", "large")
        .labelled("pool", "gpu-70")
        .labelled("karpenter.sh/nodepool", "gpus")
        .with(json!({ "spec": { "taints": [taint] } }));
    let peer = new()
        .labelled("peer", "next-to-gpu-7")
        .labelled("karpenter.sh/nodepool", "others")
        .with_taint("waits-for-gpu-7");
    let mut cluster = Cluster::of([telling, peer]);
    let remember = std::time::Duration::from_secs(60);
    let now = k8s_openapi::jiff::Timestamp::now();
    cluster.growth.learned =
        LearnedPool::after(&[], &cluster.states(), &cluster.policy, remember, now);
    assert_eq!(cluster.growth.learned.len(), 2);
    let text = json!(spec_of(&cluster)).to_string();
    assert!(text.contains(r#""pool":"gpu-70""#), "{text}");
    assert_eq!(text.matches(r#""host-type":"large""#).count(), 2, "{text}");
    for word in [
        "gpu-7\"", "gpu-7.", "node-2", "GPU-7", "10.1.2.3", "10.9.8.7", "SN123", "i-0abc",
    ] {
        assert!(!text.contains(word), "{word} in {text}");
    }
}

#[test]
fn a_selector_is_unsure_only_of_what_is_withheld() {
    let mut spec = spec_of(&Cluster::of([old(), new().labelled("near-node-1", "new")]));
    let unsure = |spec: &FleetSpec, key: &str| {
        let selector: Selector =
            selector(json!([{ "key": key, "operator": "In", "values": ["new"] }]));
        let places: Vec<Arc<Place>> = spec
            .fleet(None)
            .unwrap()
            .places()
            .map(|(it, _)| it)
            .collect();
        places.iter().filter(|it| selector.is_unsure_of(it)).count()
    };
    assert_eq!(unsure(&spec, "tier"), 0);
    assert_eq!(unsure(&spec, "absent"), 0);
    assert_eq!(unsure(&spec, "near-node-1"), 2);
    assert_eq!(unsure(&spec, "kubernetes.io/hostname"), 2);
    assert_eq!(unsure(&spec, "feature.node.kubernetes.io/rdma.capable"), 2);
    spec.nodes = None;
    assert_eq!(unsure(&spec, "tier"), 2);
}

#[test]
fn labels_with_many_values_are_withheld_until_the_nodes_fit_one_object() {
    let nodes = (0..3000).map(|at| {
        node(&format!("node-{at}"), "H100")
            .labelled("switch", &(at % 300).to_string())
            .labelled("rack", &(at % 59).to_string())
            .labelled("slot", &(at % 53).to_string())
            .labelled("zone", &(at % 3).to_string())
    });
    let nodes = spec_of(&Cluster::of(nodes)).nodes.unwrap();
    assert_eq!(
        Vec::from_iter(nodes.kinds.iter().map(|it| it.count)),
        [1000; 3]
    );
    let withheld = ["switch", "rack", "slot", "zone"].map(|it| nodes.withheld_labels.covers(it));
    assert_eq!(withheld, [true, true, true, false]);

    let unlike =
        (0..3000).map(|at| node(&format!("node-{at}"), "H100").with_taint(&format!("t{at}")));
    let spec = spec_of(&Cluster::of(unlike));
    assert_eq!(spec.nodes, None);
    assert_eq!(spec.fleet(None).unwrap().groups[0].places.len(), 3000);
}

#[test]
fn an_edited_fleet_is_refused_if_it_makes_no_sense() {
    let mut spec = spec_of(&Cluster::of([new()]));
    spec.nodes.as_mut().unwrap().kinds[0].count = usize::MAX;
    assert_eq!(spec.fleet(None).err(), Some(Inconsistent::TooManyNodes));
    let profile = spec.profiles.remove(0).profile;
    assert_eq!(
        spec.fleet(None).err(),
        Some(Inconsistent::UnknownProfile(profile))
    );
}

#[test]
fn nodes_are_of_one_kind_unless_they_differ_in_what_decides_where_a_pod_goes() {
    let with_memory = |amount: &str| json!({ "status": { "capacity": { "memory": amount } } });
    let tainted = |key: &str, value: &str, effect: &str| json!({ "spec": { "taints": [{ "key": key, "value": value, "effect": effect }] } });
    let leaving = |at: &str| tainted("ToBeDeletedByClusterAutoscaler", at, "NoSchedule");
    for (one, other, kinds) in [
        (with_memory("64000Mi"), with_memory("64002Mi"), 1),
        (with_memory("64Gi"), with_memory("128Gi"), 2),
        (leaving("1700000000"), leaving("1700000009"), 1),
        (json!({}), tainted("team", "x", "PreferNoSchedule"), 1),
        (json!({}), tainted("team", "x", "NoSchedule"), 2),
    ] {
        let nodes = [
            node("n1", "T4").with(one),
            node("n2", "T4").with(other.clone()),
        ];
        let spec = spec_of(&Cluster::of(nodes));
        assert_eq!(spec.nodes.unwrap().kinds.len(), kinds, "{other}");
    }
}

#[test]
fn exceptions_are_all_counted_and_told_as_far_as_there_is_room() {
    let large = PublishedException {
        uses: vec!["x".repeat(100 << 10)],
        ..PublishedException::default()
    };
    let cluster = Cluster::of([new()]);
    let spec = FleetSpec::of(
        &cluster.fleet(),
        &cluster.growth,
        &vec![large; 20],
        &cluster.policy,
    );
    assert_eq!((spec.exceptions, spec.exception_rules.len()), (20, 2));
}

#[test]
fn a_taint_that_names_a_node_still_bars_the_pods_that_cannot_tolerate_it() {
    let taint = json!({ "key": "for-node-2", "value": "node-2", "effect": "NoSchedule" });
    let cluster = Cluster::of([old(), new().with(json!({ "spec": { "taints": [taint] } }))]);
    let published = spec_of(&cluster).fleet(None).unwrap();
    for (tolerations, verdict) in [
        (
            json!([{ "key": "nvidia.com/gpu", "operator": "Exists" }]),
            Verdict::Incompatible,
        ),
        (json!([taint]), Verdict::Compatible),
    ] {
        let request = request_of(pod(
            TORCH,
            &[json!({ "spec": { "tolerations": tolerations } })],
        ));
        let containers = cluster.judged(&request).containers;
        let told = JudgedPod::new(containers, &request.selector, &published);
        assert_eq!(told.fit.verdict(), verdict);
    }
}
