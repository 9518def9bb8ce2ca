//! Judges a pod's containers, and keeps the judge of each image and start for the pods that share them.

use super::FORGET_WHEN_IDLE;
use crate::{
    images::{Image, ImageId},
    weighed::{self, Weighed, WeighedCache},
};
use cudafit_cluster::{
    placement::{ImageJudge, JudgedContainer},
    pod::{GpuContainer, GpuRequest},
    policy::Policy,
};
use cudafit_compat::Container;
use std::sync::Arc;

const JUDGES_MIB: u32 = 32;

/// For its tables and its key, however small the report.
const LEAST_JUDGE_BYTES: usize = 4 << 10;

struct Known {
    judge: Arc<ImageJudge>,
    bytes: usize,
}

impl Weighed for Known {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Roughly the memory of a request's judges. Each keeps about as much as its reports take as JSON.
pub(super) fn weight(request: &GpuRequest, images: &[Option<Image>]) -> usize {
    let judges = images
        .iter()
        .flatten()
        .map(|it| LEAST_JUDGE_BYTES + it.json_bytes());
    judges.sum::<usize>() + request.weight()
}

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
    known: WeighedCache<Key, Known>,
}

impl ContainerJudges {
    pub(super) fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            known: weighed::cache(JUDGES_MIB)
                .time_to_idle(FORGET_WHEN_IDLE)
                .build(),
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
            let known = self.known.get(&Key::of(image, container))?;
            containers.push(judged_container(container, image, known.judge.clone()));
        }
        Some(containers)
    }

    /// This takes milliseconds or more, so it needs a turn.
    pub(super) fn judge(
        &self,
        request: &GpuRequest,
        images: &[Option<Image>],
    ) -> Vec<JudgedContainer> {
        // Each is charged an even share, so that all of one pod's fit into the cache together.
        let bytes =
            weight(request, images).min((JUDGES_MIB << 20) as usize / 2) / images.len().max(1);
        let mut containers = Vec::new();
        for (container, image) in with_gpus(request, images) {
            let key = Key::of(image, container);
            let known = self.known.get_with(key, || {
                let judge = self.new_judge(image, container);
                Arc::new(Known { judge, bytes })
            });
            containers.push(judged_container(container, image, known.judge.clone()));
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
