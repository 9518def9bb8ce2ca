//! Runs a program that hands out credentials.

use crate::Error;
use std::{
    process::{Output, Stdio},
    time::Duration,
};
use tokio::{io::AsyncWriteExt, process::Command};

/// As long as the kubelet waits.
const TIMEOUT: Duration = Duration::from_secs(60);

/// What it prints on its error stream may hold secrets, so that is dropped.
pub(super) async fn run(name: &str, command: &mut Command, input: &str) -> Result<Output, Error> {
    let talk = async {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // It may well answer without reading.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    tokio::time::timeout(TIMEOUT, talk)
        .await
        .map_err(|_| Error::CredentialsLate(name.to_owned()))?
        .map_err(|error| Error::credentials(name, error))
}
