//! `--image`: an image that is not pushed yet is judged in the manifests' place.

use crate::repository::Repository;
use cudafit_tests::{
    assert_says,
    cluster::{BLACKWELL_ONLY, VOLTA_TO_HOPPER},
    objects::{pod, workload},
    rootfs::Rootfs,
};

#[test]
fn a_local_build_stands_in_for_a_name_that_no_registry_has() {
    let repository = Repository::new();
    for (layout, kernels) in [("good", VOLTA_TO_HOPPER), ("bad", BLACKWELL_ONLY)] {
        let image = Rootfs::trainer(kernels).image();
        image.write_layout(&repository.plugin.home.path().join(layout));
    }
    repository.write(
        "job.json",
        &workload("Job", &pod("next", "R/next:v2")).to_string(),
    );
    let check =
        |flags: &str| repository.run(&format!("check -f job.json --fleet pools.yaml{flags}"));

    check("").exits(2);
    check(" --image R/next:v2=oci:good --require all").exits(0);
    check(" --image R/next=oci:bad").exits(1);
    check(" --image R/next=R/legacy").exits(0);
    check(" --image R/next=oci:good --image R/next=oci:bad").exits(2);
    assert_says(
        check(" --image R/next=oci:absent").exits(2).stderr,
        &["absent"],
    );
    assert_says(
        check(" --image R/nxt=oci:good").exits(2).stderr,
        &["no GPU container", "nxt"],
    );
    repository
        .run("what-if --remove tier=old -f job.json --fleet pools.yaml --image R/next=R/legacy")
        .exits(1);
}
