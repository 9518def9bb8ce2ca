//! The change that the command line asks for.

use crate::values;
use cudafit_cluster::{
    fleet::{Place, Pool, Profile},
    names,
    pod::LabelSelector,
};
use cudafit_compat::{DriverVersion, Gpu};
use std::collections::BTreeMap;

#[derive(clap::Args)]
#[group(skip)]
#[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
#[command(group(clap::ArgGroup::new("hardware").multiple(true)))]
pub(super) struct Request {
    /// The driver that the nodes would get
    #[arg(long, groups = ["change", "hardware"], value_name = "VERSION", value_parser = values::driver)]
    pub(super) driver: Option<DriverVersion>,
    /// The GPU that the nodes would get
    #[arg(long, groups = ["change", "hardware"], value_name = "MODEL")]
    pub(super) gpu: Option<Gpu>,
    /// Give that driver or GPU only to the nodes with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", requires = "hardware")]
    pub(super) selector: Option<LabelSelector>,
    /// Add a pool with this GPU, driver and labels; it can be repeated
    #[arg(long, group = "change", value_name = "MODEL@VERSION[,KEY=VALUE...]", value_parser = new_pool)]
    pub(super) add: Vec<Pool>,
    /// Retire the nodes and pools with these labels, or the pool of this name; it can be repeated
    #[arg(long, group = "change", value_name = "SELECTOR|POOL", value_parser = retirement)]
    pub(super) remove: Vec<Retirement>,
}

#[derive(Clone)]
pub(super) struct Retirement {
    pub(super) text: String,
    selector: LabelSelector,
}

fn new_pool(text: &str) -> Result<Pool, String> {
    let mut parts = text.split(',').map(str::trim);
    let name = parts.next().unwrap_or_default();
    let (gpu, driver) = name
        .split_once('@')
        .ok_or("expected a GPU and a driver, such as B200@580")?;
    let mut labels = BTreeMap::new();
    for part in parts {
        let (key, value) = values::pair(part)?;
        if !names::is_label(&key, &value) {
            return Err(format!("no node can have the label {part}"));
        }
        labels.insert(key, value);
    }
    Ok(Pool {
        name: name.to_owned(),
        gpu: gpu.parse().map_err(|error| format!("{error}"))?,
        driver: values::driver(driver)?,
        labels,
        taints: Vec::new(),
    })
}

fn retirement(text: &str) -> Result<Retirement, String> {
    // To a selector it would mean every node, as when a script's variable is not set.
    if text.trim().is_empty() {
        return Err("it names nothing".to_owned());
    }
    Ok(Retirement {
        text: text.to_owned(),
        selector: text.parse().map_err(|error| format!("{error}"))?,
    })
}

impl Retirement {
    /// `pools` are the fleet's, whose nodes go with them.
    pub(super) fn takes(
        &self,
        place: &Place,
        profile: Option<&Profile>,
        pools: &[Pool],
    ) -> anyhow::Result<bool> {
        let mut named = pools.iter().filter(|pool| pool.name == self.text);
        let is_of_pool = place.is_of_pool(&self.text) || named.any(|pool| pool.has_node(place));
        Ok(is_of_pool || self.selector.matches(place, profile)?)
    }
}

impl Request {
    pub(super) fn changes_hardware(&self) -> bool {
        self.gpu.is_some() || self.driver.is_some()
    }

    pub(super) fn chooses(&self, place: &Place, profile: Option<&Profile>) -> anyhow::Result<bool> {
        match &self.selector {
            Some(selector) => Ok(selector.matches(place, profile)?),
            None => Ok(self.changes_hardware()),
        }
    }
}
