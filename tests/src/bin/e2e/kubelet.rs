//! A real containerd and kubelet, inside the namespaces of `hack/e2e.sh`.

use cudafit_tests::{control_plane::ControlPlane, objects::condition, process::Process, tool};
use serde_json::json;
use std::{fs, process::Command};

pub(crate) const NODE: &str = "/api/v1/nodes/worker";

/// `pause` is an image that sleeps.
pub(crate) fn start(plane: &ControlPlane, registry: &str, pause: &str) -> [Process; 2] {
    let (dir, programs) = (&plane.dir, tool("kubelet"));
    let ipam = json!({ "type": "host-local", "subnet": "10.244.0.0/24", "routes": [{ "dst": "0.0.0.0/0" }] });
    let bridge = json!({ "type": "bridge", "bridge": "pods", "isGateway": true, "ipam": ipam });
    fs::create_dir(dir.join("cni")).unwrap();
    fs::write(
        dir.join("cni/pods.conflist"),
        json!({ "cniVersion": "1.0.0", "name": "pods", "plugins": [bridge] }).to_string(),
    )
    .unwrap();
    let containerd = format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{pause}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        containerd.snapshotter = "native"
        cni.bin_dir = {:?}
        cni.conf_dir = {:?}
        registry.mirrors."{registry}".endpoint = ["http://{registry}"]"#,
        programs.join("usr/lib/cni"),
        dir.join("cni"),
    );
    fs::write(dir.join("containerd.toml"), containerd).unwrap();
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "address": "10.96.0.1",
        "authentication": { "anonymous": { "enabled": true }, "webhook": { "enabled": false } },
        "authorization": { "mode": "AlwaysAllow" },
        "protectKernelDefaults": true, "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "failCgroupV1": false,
        "makeIPTablesUtilChains": false, "resolvConf": "", "failSwapOn": false, "evictionHard": { "memory.available": "1Mi" },
    });
    fs::write(dir.join("kubelet.json"), kubelet.to_string()).unwrap();

    let start = |program, flags: &str, log| {
        let mut command = Command::new(program);
        let path = format!(
            "{0}/usr/bin:{0}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin",
            programs.display()
        );
        command
            .env_clear()
            .env("PATH", path)
            .current_dir(dir)
            .args(flags.split(' '));
        Process::start(command, &dir.join(log))
    };
    let mut containerd = start(
        programs.join("usr/bin/containerd"),
        "--config=containerd.toml",
        "containerd.log",
    );
    containerd.wait_for("containerd", || {
        fs::exists("/run/containerd/containerd.sock").unwrap()
    });
    let flags = "--config=kubelet.json --kubeconfig=admin.kubeconfig --node-ip=10.96.0.1";
    let mut kubelet = start(tool("cluster/bin/kubelet"), flags, "kubelet.log");
    kubelet.wait_for("the node to be ready", || {
        condition(&plane.api.get(NODE).body, "Ready").starts_with("True")
    });
    [kubelet, containerd]
}
