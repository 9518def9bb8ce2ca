//! Decides where in a fleet a pod can go. It is a pure function of judges, selector, fleet and policy.

use crate::{Fleet, Group, Health, Place, Profile, Selector, Steering, clouds, explain, names};
use cudafit_compat::{
    Capability, Code, Container, CudaVersion, Judge, Judgement, Report, Severity, Verdict,
    tables::{
        gpus::{self, ARCHITECTURES},
        releases::RELEASES,
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

/// An administrator's changes to what counts as unfit.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub severities: BTreeMap<Code, Severity>,
    pub refuse_degraded: bool,
}

/// One container's image, ready to be judged.
#[derive(Debug)]
pub struct Subject {
    /// For each architecture that the image is built for. `None` if that build was not read.
    judges: BTreeMap<String, Option<Judge>>,
    policy: Policy,
    minds_health: bool,
    hopeless: OnceLock<Hopeless>,
}

/// What can never work, whatever else a node has.
#[derive(Debug, Default)]
struct Hopeless {
    capabilities: BTreeSet<Capability>,
    cuda: BTreeSet<CudaVersion>,
}

impl Subject {
    pub fn new<'a>(
        builds: impl IntoIterator<Item = (&'a str, Option<&'a Report>)>,
        settings: &Container,
        policy: &Policy,
    ) -> Self {
        let mut subject = Self {
            judges: BTreeMap::new(),
            policy: policy.clone(),
            hopeless: OnceLock::new(),
            minds_health: !settings.ignore.contains(&Code::NodeUnhealthy)
                && policy.severities.get(&Code::NodeUnhealthy) != Some(&Severity::Note),
        };
        for (architecture, report) in builds {
            subject.judges.insert(
                architecture.to_owned(),
                report.map(|report| Judge::with_severities(report, settings, &policy.severities)),
            );
        }
        subject
    }

    /// `None` if the image has no build for that processor.
    pub fn on(&self, profile: &Profile) -> Option<Judgement> {
        Some(match self.judges.get(&profile.architecture)? {
            Some(judge) => judge.on(&profile.node),
            None => Judgement::unknown(),
        })
    }

    /// Incompatible by the judge's own rules and by the policy, so that a stricter policy evicts nothing.
    pub fn is_proven_to_fail(&self, profile: &Profile) -> bool {
        let judge = self
            .judges
            .get(&profile.architecture)
            .and_then(Option::as_ref);
        judge.is_some_and(|judge| judge.is_proven_to_fail(&profile.node))
    }

    fn hopeless(&self) -> &Hopeless {
        self.hopeless.get_or_init(|| {
            let judges: Vec<&Judge> = self.judges.values().flatten().collect();
            let all = |fails: &dyn Fn(&Judge) -> bool| {
                !judges.is_empty() && judges.iter().all(|judge| fails(judge))
            };
            Hopeless {
                capabilities: ARCHITECTURES
                    .iter()
                    .map(|a| a.capability)
                    .filter(|&gpu| all(&|judge| judge.never_runs_on(gpu)))
                    .collect(),
                cuda: RELEASES
                    .iter()
                    .map(|release| release.cuda)
                    .filter(|&cuda| all(&|judge| judge.never_runs_under(cuda)))
                    .collect(),
            }
        })
    }

    /// As with a missing symbol. Kernels only for a GPU newer than our table are not that.
    fn fails_everywhere(&self) -> Option<Judgement> {
        let on_each = self.judges.values().flatten().map(Judge::fails_everywhere);
        on_each.reduce(|first, next| next.and(first))?
    }
}

/// How a pod fares on one group: by its worst container.
#[derive(Debug, Clone)]
pub struct Assessment {
    pub container: String,
    pub judgement: Judgement,
    pub fits: bool,
}

impl Assessment {
    /// `None` if one of the images has no build for the profile's processor.
    pub fn of(subjects: &[(&str, &Subject)], profile: &Profile) -> Option<Self> {
        let rank = |verdict| {
            [
                Verdict::Compatible,
                Verdict::Unknown,
                Verdict::Degraded,
                Verdict::Incompatible,
            ]
            .iter()
            .position(|v| *v == verdict)
        };
        let each = subjects.iter().map(|(name, subject)| {
            let judgement = subject.on(profile)?;
            let fits = judgement.verdict != Verdict::Incompatible
                && !(judgement.verdict == Verdict::Degraded && subject.policy.refuse_degraded);
            Some(Self {
                container: (*name).to_owned(),
                judgement,
                fits,
            })
        });
        each.collect::<Option<Vec<_>>>()?
            .into_iter()
            .rev()
            .max_by_key(|assessment| rank(assessment.judgement.verdict))
    }
}

#[derive(Debug, Default)]
pub struct Placement {
    pub steering: Steering,
    /// Why, if it is proven that the pod has nowhere to run.
    pub nothing_fits: Option<String>,
    /// Why, if no place that it selects fits, though one may yet be added.
    pub nothing_fits_yet: Option<String>,
    /// Why, if it is degraded on every fitting place that it selects.
    pub degraded: Option<String>,
}

/// `subjects` are the pod's GPU containers, by name.
pub fn place(subjects: &[(&str, &Subject)], selector: &Selector, fleet: &Fleet) -> Placement {
    // A node with a processor that the image is not built for is no place to run, and is not ours to exclude.
    let assessed: Vec<(&Group, Assessment)> = fleet
        .groups
        .iter()
        .filter_map(|group| Some((group, Assessment::of(subjects, &group.profile)?)))
        .collect();
    let is_selected = |group: &Group| group.places.iter().any(|place| selector.selects(place));
    let (fitting, unfit): (Vec<_>, Vec<_>) = assessed
        .iter()
        .filter(|(group, _)| is_selected(group))
        .partition(|(_, assessment)| assessment.fits);
    let may_fit = !fitting.is_empty() || fleet.unprobed.iter().any(|place| selector.selects(place));

    let mut placement = Placement {
        steering: steer(subjects, &assessed, fleet),
        ..Placement::default()
    };
    if let Some((name, judgement)) = subjects
        .iter()
        .find_map(|(name, subject)| Some((name, subject.fails_everywhere()?)))
    {
        placement.nothing_fits = Some(explain::describe(
            &format!("{name}: cannot run on any GPU"),
            &judgement,
            Severity::Error,
        ));
    } else if !may_fit && !unfit.is_empty() {
        let elsewhere = assessed
            .iter()
            .filter(|(_, assessment)| assessment.fits)
            .map(|(group, _)| *group);
        let reason = Some(explain::unfit(&unfit, elsewhere, selector));
        *(if fleet.is_complete {
            &mut placement.nothing_fits
        } else {
            &mut placement.nothing_fits_yet
        }) = reason;
    } else if fitting
        .iter()
        .all(|(_, assessment)| assessment.judgement.verdict == Verdict::Degraded)
    {
        placement.degraded = fitting.first().and_then(|(_, assessment)| {
            Some(format!(
                "{}: {}",
                assessment.container,
                assessment.judgement.findings.first()?.message
            ))
        });
    }
    placement
}

fn steer(
    subjects: &[(&str, &Subject)],
    assessed: &[(&Group, Assessment)],
    fleet: &Fleet,
) -> Steering {
    let mut steering = Steering::default();
    let fitting: Vec<&Group> = assessed
        .iter()
        .filter(|(_, assessment)| assessment.fits)
        .map(|(group, _)| *group)
        .collect();
    let spares_the_fitting = |key: &str, value: &str| {
        fitting
            .iter()
            .flat_map(|group| &group.places)
            .all(|place| place.labels.get(key) != Some(value))
    };
    let has_nodes = |group: &Group| group.places.iter().any(|place| !place.is_pool);

    for (_, subject) in subjects {
        // The label follows the node, so this holds for nodes that fail or recover later.
        steering.exclude(
            names::HEALTH,
            subject.minds_health.then_some(Health::Unhealthy.as_str()),
        );
        let hopeless = subject.hopeless();
        steering.exclude(names::COMPUTE_CAPABILITY, &hopeless.capabilities);
        // A measured PTX limit can make a node better than its CUDA version suggests.
        let has_fitting = |cuda: &&CudaVersion| {
            fitting
                .iter()
                .any(|group| group.profile.node.cuda == Some(**cuda))
        };
        steering.exclude(
            names::CUDA,
            hopeless.cuda.iter().filter(|cuda| !has_fitting(cuda)),
        );
        for (key, seen) in &fleet.model_labels {
            let models = seen
                .iter()
                .map(String::as_str)
                .chain(clouds::known_models(key).map(|model| model as &str));
            let unfit = models.filter(|model| {
                gpus::capability_of(model).is_some_and(|gpu| hopeless.capabilities.contains(&gpu))
            });
            steering.exclude(key, unfit.filter(|model| spares_the_fitting(key, model)));
        }
    }
    for (group, assessment) in assessed {
        if !assessment.fits {
            steering.exclude(names::PROFILE, has_nodes(group).then_some(&group.label));
            for (key, value) in group
                .places
                .iter()
                .filter(|place| place.is_pool)
                .filter_map(|pool| telling_label(pool, spares_the_fitting))
            {
                steering.exclude(key, [value]);
            }
        } else if assessment.judgement.verdict == Verdict::Degraded && has_nodes(group) {
            steering.avoided.insert(group.label.clone());
        }
    }
    steering
}

/// A label by which an autoscaler can tell this pool from all that fit. One that names the pool is best.
fn telling_label(
    pool: &Place,
    spares_the_fitting: impl Fn(&str, &str) -> bool,
) -> Option<(&str, &str)> {
    let candidates = pool
        .labels
        .iter()
        .filter(|(key, value)| spares_the_fitting(key, value));
    let specific = candidates.filter(|(key, _)| {
        !key.starts_with("kubernetes.io/")
            && !key.starts_with("topology.")
            && !key.ends_with("capacity-type")
    });
    specific.min_by_key(|(key, _)| {
        (
            clouds::POOL_LABELS
                .iter()
                .position(|known| known == key)
                .unwrap_or(usize::MAX),
            !clouds::is_model_label(key),
        )
    })
}
