//! The help for arguments that several commands have.

pub(crate) const SOURCE_HELP: &str = "An image reference, oci:DIR[:TAG], oci-archive:FILE[:TAG], docker-archive:FILE[:TAG], \
    dir:ROOT, report:FILE, or the path of a wheel, ELF file, fatbin or PTX file";

pub(crate) const FLEET_HELP: &str = "Take the nodes from a file: a saved Fleet, a list of pools, or the output of \
    `kubectl get nodes -o yaml`; - is standard input";
