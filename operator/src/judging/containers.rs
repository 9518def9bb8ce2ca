//! Judges a pod's containers, and keeps the judge of each image and start for the pods that share them.

use super::cache;
use crate::images::{Image, ImageId};
use cudafit_cluster::{
    placement::{ImageJudge, JudgedContainer},
    pod::{GpuContainer, GpuRequest},
    policy::Policy,
};
use cudafit_compat::Container;
use moka::sync::Cache;
use std::sync::Arc;

const MAX_IMAGE_JUDGES: u64 = 512;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    image: ImageId,
    start: Container,
}

impl Key {
    fn of(image: &Image, container: &GpuContainer) -> Self {
        Self {
            image: image.id(),
            start: container.start.clone(),
        }
    }
}

/// Its clones share what they keep. `images` has one entry for each of a request's containers, `None` if it gets no GPU.
#[derive(Clone)]
pub(super) struct ContainerJudges {
    policy: Arc<Policy>,
    known: Cache<Key, Arc<ImageJudge>>,
}

impl ContainerJudges {
    pub(super) fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            known: cache(MAX_IMAGE_JUDGES),
        }
    }

    /// `None` if any container needs a new judge.
    pub(super) fn already_judged(
        &self,
        request: &GpuRequest,
        images: &[Option<Image>],
    ) -> Option<Vec<JudgedContainer>> {
        let mut containers = Vec::new();
        for (container, image) in with_gpus(request, images) {
            let judge = self.known.get(&Key::of(image, container))?;
            containers.push(judged_container(container, image, judge));
        }
        Some(containers)
    }

    /// This takes milliseconds or more, so it needs a turn.
    pub(super) fn judge(
        &self,
        request: &GpuRequest,
        images: &[Option<Image>],
    ) -> Vec<JudgedContainer> {
        let mut containers = Vec::new();
        for (container, image) in with_gpus(request, images) {
            let key = Key::of(image, container);
            let judge = self
                .known
                .get_with(key, || self.new_judge(image, container));
            containers.push(judged_container(container, image, judge));
        }
        containers
    }

    fn new_judge(&self, image: &Image, container: &GpuContainer) -> Arc<ImageJudge> {
        let builds = image.builds.iter();
        let reports = builds.map(|(architecture, loaded)| {
            (architecture.as_str(), loaded.as_ref().map(|it| &it.report))
        });
        Arc::new(ImageJudge::new(reports, &container.start, &self.policy))
    }
}

fn judged_container(
    container: &GpuContainer,
    image: &Image,
    judge: Arc<ImageJudge>,
) -> JudgedContainer {
    JudgedContainer {
        name: container.name.clone(),
        digest: Some(image.digest.to_string()),
        image: judge,
    }
}

fn with_gpus<'a>(
    request: &'a GpuRequest,
    images: &'a [Option<Image>],
) -> impl Iterator<Item = (&'a GpuContainer, &'a Image)> {
    let all = request.containers.iter().zip(images);
    all.filter_map(|(container, image)| Some((container, image.as_ref()?)))
}
