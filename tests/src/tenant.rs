//! A user who has the stock role `edit` in one namespace, and no other right.

use crate::{
    control_plane::ControlPlane,
    process::{Output, run, run_with},
    until,
};
use std::{path::PathBuf, process::Command};

pub struct Tenant {
    kubeconfig: PathBuf,
    namespace: String,
}

impl Tenant {
    pub fn of(plane: &ControlPlane, namespace: &str) -> Self {
        for command in [
            "create serviceaccount tenant".to_owned(),
            format!(
                "create rolebinding tenant --clusterrole=edit --serviceaccount={namespace}:tenant"
            ),
        ] {
            plane
                .kubectl(&format!("{command} -n {namespace}"))
                .success();
        }
        let token = plane.token(namespace, "tenant", None);
        let tenant = Self {
            kubeconfig: plane.write_kubeconfig(&format!("tenant-{namespace}"), &token),
            namespace: namespace.to_owned(),
        };
        until("the tenant's rights", || {
            tenant.kubectl(plane, "get workloadreports").status == Some(0)
        });
        tenant.kubectl(plane, "get nodes").exits(1);
        tenant
    }

    pub fn kubectl(&self, plane: &ControlPlane, arguments: &str) -> Output {
        run(&mut self.command(plane, arguments))
    }

    pub fn kubectl_with(
        &self,
        plane: &ControlPlane,
        arguments: &str,
        input: impl ToString,
    ) -> Output {
        run_with(
            &mut self.command(plane, arguments),
            input.to_string().as_bytes(),
        )
    }

    fn command(&self, plane: &ControlPlane, arguments: &str) -> Command {
        let mut command = plane.kubectl_command(arguments);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .args(["-n", &self.namespace]);
        command
    }
}
