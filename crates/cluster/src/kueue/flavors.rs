//! How one pod set fares on each flavor of its queue.

use super::queues::Flavor;
use crate::{
    fleet::{Fleet, Health, Place, PlaceKind, clouds},
    names,
    placement::{Assessment, JudgedContainer, JudgedPod},
    pod::Selector,
};
use std::collections::HashMap;

/// From the worst to the best. A flavor is as good as the best of its places.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Prospect {
    Unfit,
    LikelyToFail,
    /// It has no place that is known to fit and is open now.
    Unknown,
    Fits,
}

impl Prospect {
    /// For one place of a profile. A likely failure is not worth leaving for a place that may never take the pod.
    fn on(self, place: &Place) -> Self {
        let is_in_doubt = place.is_closed()
            || place.health() == Health::Unhealthy
            || place.kind == PlaceKind::LearnedPool;
        if is_in_doubt {
            self.min(Self::Unknown)
        } else {
            self
        }
    }
}

/// The places that a pod set could take, whichever flavor it gets.
pub(super) struct Prospects<'a> {
    containers: &'a [JudgedContainer],
    places: Vec<(&'a Place, Prospect)>,
}

impl<'a> Prospects<'a> {
    pub(super) fn of(judged: &'a JudgedPod, selector: &Selector, fleet: &'a Fleet) -> Self {
        let mut places = Vec::new();
        for group in &fleet.groups {
            let prospect = match Assessment::of(&judged.containers, &group.profile) {
                Some(it) if !it.fits => Prospect::Unfit,
                Some(it) if it.is_likely_to_fail() && judged.may_keep_off() => {
                    Prospect::LikelyToFail
                }
                Some(_) => Prospect::Fits,
                // The image has no build for their processor.
                None => Prospect::Unfit,
            };
            places.extend(
                group
                    .places
                    .iter()
                    .map(|place| (&**place, prospect.on(place))),
            );
        }
        places.extend(fleet.live_unprobed().map(|it| (&**it, Prospect::Unknown)));
        places.retain(|(place, _)| selector.selects(place) && !judged.is_barred_from(place, fleet));
        Self {
            containers: &judged.containers,
            places,
        }
    }

    pub(super) fn on(&self, flavor: &Flavor) -> Prospect {
        if self.names_hopeless_gpu(flavor) {
            return Prospect::Unfit;
        }
        let of_flavor = Selector::of_labels(&flavor.node_labels);
        let mut sure = None;
        let mut may_fit = false;
        for (place, prospect) in &self.places {
            if place.has_labels(&flavor.node_labels) {
                sure = sure.max(Some(*prospect));
            } else if of_flavor.selects(place) {
                // A pool whose nodes may get the labels that it lacks.
                may_fit |= *prospect > Prospect::LikelyToFail;
            }
        }
        match sure {
            Some(prospect) if may_fit => prospect.max(Prospect::Unknown),
            Some(prospect) => prospect,
            None => Prospect::Unknown,
        }
    }

    /// That holds even while the flavor has no node.
    fn names_hopeless_gpu(&self, flavor: &Flavor) -> bool {
        flavor.node_labels.iter().any(|(key, value)| {
            if key == names::COMPUTE_CAPABILITY {
                let gpu = value.parse();
                return gpu
                    .is_ok_and(|it| JudgedContainer::any_is_hopeless_with(self.containers, it));
            }
            let is_model = key == names::GPU_PRODUCT || clouds::model_label(key).is_some();
            is_model && JudgedContainer::any_is_hopeless_with_model(self.containers, value)
        })
    }

    /// How much of a resource the flavor's nodes that fit have, in thousandths. With a `level`, only nodes that agree in
    /// that label are taken together.
    pub(super) fn room_on(&self, flavor: &Flavor, resource: &str, level: Option<&str>) -> u64 {
        let mut by_domain: HashMap<&str, u64> = HashMap::new();
        for (place, prospect) in &self.places {
            let is_usable = *prospect == Prospect::Fits
                && !place.is_pool()
                && place.has_labels(&flavor.node_labels);
            if is_usable && let Some(domain) = level.map_or(Some(""), |key| place.labels.get(key)) {
                let room = by_domain.entry(domain).or_default();
                *room = room.saturating_add(place.resources.get(resource).unwrap_or(0));
            }
        }
        by_domain.into_values().max().unwrap_or(0)
    }

    pub(super) fn any_fitting_has(&self, key: &str, value: &str) -> bool {
        let mut places = self.places.iter();
        places.any(|(place, prospect)| *prospect == Prospect::Fits && place.has_label(key, value))
    }
}
