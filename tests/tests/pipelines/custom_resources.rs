//! No request for a GPU in a manifest passes in silence.

use crate::repository::Repository;
use cudafit_tests::assert_says;

const GPU: &str = "{limits: {nvidia.com/gpu: 1}}";

#[test]
fn the_containers_of_argo_kserve_and_kubeflow_are_judged() {
    let repository = Repository::new();
    for (object, location) in [
        (
            "kind: Workflow\nspec:\n  templates:\n    - container: {image: IMAGE, resources: GPU}",
            "it.yaml:4",
        ),
        (
            "kind: InferenceService\nspec:\n  predictor:\n    model: {image: IMAGE, resources: GPU}",
            "it.yaml:4",
        ),
        (
            "kind: TrainJob\nspec:\n  trainer: {image: IMAGE, resourcesPerNode: GPU}",
            "it.yaml:3",
        ),
    ] {
        for (image, status) in [("R/rtx", 1), ("R/vision", 0)] {
            repository.write(
                "it.yaml",
                &object
                    .replace("GPU", GPU)
                    .replace("IMAGE", &format!("'{image}'")),
            );
            let checked = repository.run("check -f it.yaml --fleet pools.yaml -o json");
            assert_eq!(
                checked.exits(status).json()["templates"][0]["location"],
                location
            );
        }
    }
}

#[test]
fn what_cannot_be_judged_exits_with_3_until_what_it_lacks_is_given() {
    let repository = Repository::new();
    let service = format!(
        "kind: InferenceService\nspec: {{predictor: {{model: {{runtime: mine, resources: {GPU}}}}}}}"
    );
    let runtime = "kind: ServingRuntime\nmetadata: {name: mine}\nspec: {containers: [{name: kserve-container, image: 'R/rtx'}]}";
    let claiming = "kind: Pod\nspec:\n  resourceClaims: [{name: c, resourceClaimTemplateName: one}]\n  \
        containers: [{name: main, image: 'R/rtx', resources: {claims: [{name: c}]}}]";
    let claim = "kind: ResourceClaimTemplate\nmetadata: {name: one}\n\
        spec: {spec: {devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com}}]}}}";
    for (object, words, lacking) in [
        (service.as_str(), "names no image", runtime),
        (
            claiming,
            "ResourceClaimTemplate one may be for a GPU",
            claim,
        ),
    ] {
        repository.write("object.yaml", object);
        repository.write("lacking.yaml", lacking);
        assert_says(
            repository
                .run("check -f object.yaml --fleet pools.yaml")
                .exits(3)
                .stdout,
            &[words],
        );
        repository
            .run("check -f object.yaml -f lacking.yaml --fleet pools.yaml")
            .exits(1);
    }

    repository.write(
        "lacking.yaml",
        &claim.replace("gpu.nvidia.com", "own-class"),
    );
    let check = |more: &str| {
        repository.run(&format!(
            "check -f object.yaml -f lacking.yaml --fleet pools.yaml{more}"
        ))
    };
    assert_says(
        check("").exits(3).stdout,
        &["DeviceClass own-class may be for a GPU"],
    );
    repository.write(
        "class.yaml",
        "kind: DeviceClass\nmetadata: {name: own-class}",
    );
    assert_says(
        check(" -f class.yaml").exits(0).stderr,
        &["object.yaml:3: none of its claims is known to be for a GPU"],
    );

    let beside = format!("containers: [{{name: good, image: 'R/vision', resources: {GPU}}}, ");
    repository.write("both.yaml", &claiming.replace("containers: [", &beside));
    for command in ["check", "what-if --driver 580"] {
        let output = repository
            .run(&format!("{command} -f both.yaml --fleet pools.yaml"))
            .exits(3);
        assert_says(
            output.stdout + &output.stderr,
            &["ResourceClaimTemplate one may be"],
        );
    }

    repository.write(
        "task.yaml",
        &format!("kind: Task\nspec: {{steps: [{{computeResources: {GPU}}}]}}"),
    );
    for command in ["check", "what-if --driver 580"] {
        let output = repository
            .run(&format!("{command} -f task.yaml --fleet pools.yaml"))
            .exits(3);
        assert_says(
            output.stdout + &output.stderr,
            &["not in a container that cudafit can find"],
        );
    }
}
