//! Finds out whether a DRA claim is for a GPU.

use crate::get_named;
use cudafit_cluster::pod::Claim;
use kube::{Api, Client, api::DynamicObject};

/// `None` if the claim does not exist.
pub async fn is_for_gpu(
    client: &Client,
    namespace: &str,
    claim: &Claim,
) -> kube::Result<Option<bool>> {
    let api: Api<DynamicObject> =
        Api::namespaced_with(client.clone(), namespace, &claim.resource());
    let object = get_named(&api, claim.name()).await?;
    Ok(object.map(|object| Claim::is_for_gpu(&object.data)))
}
