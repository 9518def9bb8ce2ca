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

/// The judges of a pod's containers, or why it has too many.
pub(super) type Judged = Result<Vec<JudgedContainer>, &'static str>;

struct Known {
    judge: Arc<ImageJudge>,
    bytes: usize,
}

impl Weighed for Known {
    fn bytes(&self) -> usize {
        self.bytes
    }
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

    /// `None` if any container needs a new judge. The cache is smaller than a pod's budget.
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
    pub(super) fn judge(&self, request: &GpuRequest, images: &[Option<Image>]) -> Judged {
        let mut containers = Vec::new();
        for (container, image) in with_gpus(request, images) {
            let known = self.known.get_with(Key::of(image, container), || {
                let judge = self.new_judge(image, container);
                let bytes = judge.weight() + container.weight();
                Arc::new(Known { judge, bytes })
            });
            containers.push(judged_container(container, image, known.judge.clone()));
            JudgedContainer::check_budget(&containers)?;
        }
        Ok(containers)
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
