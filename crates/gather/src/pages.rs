//! Lists objects page by page, and decodes each only when its turn comes.

use cudafit_cluster::decode::{Decoded, Undecoded};
use kube::{
    Api, Resource,
    api::ListParams,
    core::{ObjectList, Request},
};
use serde::de::DeserializeOwned;

pub struct Pages<K> {
    api: Api<Decoded<K>>,
    /// `None` after the last page.
    next: Option<ListParams>,
}

impl<K: Resource + DeserializeOwned + Clone> Pages<K> {
    pub fn new(api: &Api<Decoded<K>>, first: ListParams) -> Self {
        Self {
            api: api.clone(),
            next: Some(first),
        }
    }

    pub async fn next(
        &mut self,
    ) -> kube::Result<Option<impl Iterator<Item = Decoded<K>> + use<K>>> {
        let Some(page) = self.next.take() else {
            return Ok(None);
        };
        let request = Request::new(self.api.resource_url()).list(&page);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let list: ObjectList<Undecoded<K>> =
            self.api.clone().into_client().request(request).await?;
        if let Some(token) = list.metadata.continue_.filter(|token| !token.is_empty()) {
            self.next = Some(page.continue_token(&token));
        }
        Ok(Some(list.items.into_iter().map(Undecoded::decode)))
    }
}
