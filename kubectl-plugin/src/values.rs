//! Reads the values of flags that several commands have.

use cudafit_compat::DriverVersion;

/// NVIDIA adds some thirty to the branch each year, so a larger one is a slip of the finger.
const MAX_BRANCH: u16 = 999;

pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .ok_or("expected NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub(crate) fn driver(text: &str) -> Result<DriverVersion, String> {
    let driver: DriverVersion = text.parse().map_err(|error| format!("{error}"))?;
    if driver.branch() > MAX_BRANCH {
        return Err("no driver's branch has more than three digits".to_owned());
    }
    Ok(driver)
}
