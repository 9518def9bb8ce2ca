//! Judges a pod's containers, and keeps the judge of each image and start for the pods that share them.

use super::{
    FORGET_WHEN_IDLE,
    gathered::{Gathered, GatheredId},
};
use crate::weighed::{self, Weighed, WeighedCache};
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
    gathered: GatheredId,
    start: Container,
}

impl Key {
    fn of(gathered: &Gathered, container: &GpuContainer) -> Self {
        Self {
            gathered: gathered.id(),
            start: container.start.clone(),
        }
    }
}

/// Its clones share what they keep. `all` has one entry for each of a request's containers, `None` if it gets no GPU.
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
        all: &[Option<Gathered>],
    ) -> Option<Vec<JudgedContainer>> {
        let mut containers = Vec::new();
        for (container, gathered) in with_gpus(request, all) {
            let known = self.known.get(&Key::of(gathered, container))?;
            containers.push(judged_container(container, gathered, known.judge.clone()));
        }
        Some(containers)
    }

    /// This takes milliseconds or more, so it needs a turn.
    pub(super) fn judge(&self, request: &GpuRequest, all: &[Option<Gathered>]) -> Judged {
        let mut containers = Vec::new();
        for (container, gathered) in with_gpus(request, all) {
            let known = self.known.get_with(Key::of(gathered, container), || {
                let judge = self.new_judge(gathered, container);
                let bytes = judge.weight() + container.weight();
                Arc::new(Known { judge, bytes })
            });
            containers.push(judged_container(container, gathered, known.judge.clone()));
            JudgedContainer::check_budget(&containers)?;
        }
        Ok(containers)
    }

    fn new_judge(&self, gathered: &Gathered, container: &GpuContainer) -> Arc<ImageJudge> {
        let builds = gathered.image.iter().flat_map(|image| &image.builds);
        let reports = builds.map(|(architecture, loaded)| {
            (architecture.as_str(), loaded.as_ref().map(|it| &it.report))
        });
        let amendments = gathered.amendments.clone();
        Arc::new(ImageJudge::new(
            reports,
            &container.start,
            amendments,
            &self.policy,
        ))
    }
}

fn judged_container(
    container: &GpuContainer,
    gathered: &Gathered,
    judge: Arc<ImageJudge>,
) -> JudgedContainer {
    JudgedContainer {
        name: container.name.clone(),
        image_name: container.image_as_written().to_owned(),
        digest: gathered.image.as_ref().map(|it| it.digest.to_string()),
        image: judge,
        claims: gathered.claims.clone(),
    }
}

fn with_gpus<'a>(
    request: &'a GpuRequest,
    all: &'a [Option<Gathered>],
) -> impl Iterator<Item = (&'a GpuContainer, &'a Gathered)> {
    let pairs = request.containers.iter().zip(all);
    pairs.filter_map(|(container, gathered)| Some((container, gathered.as_ref()?)))
}
