//! `attach`: publishes an image's report beside it, so that the operator need not scan.

use crate::{
    images::ImageFlags,
    output::{Answer, Output, SCHEMA_VERSION},
};
use anyhow::{Context, ensure};
use cudafit_image::Reference;
use serde_json::json;

/// Scan an image and push its report to the same repository, as an OCI referrer
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit attach ghcr.io/team/trainer:v3

Every Linux platform of the image gets a report, unless --platform names one. The operator uses them
for the repositories in its setting registries.trustReportsFrom.")]
pub(crate) struct Arguments {
    /// An image in a registry that you can push to
    image: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<Answer> {
    let reference: Reference = arguments.image.parse()?;
    let images = arguments.images.open()?;
    let image = images
        .registries
        .resolve_for_push(&reference, &images.keychain)
        .await
        .with_context(|| reference.to_string())?;
    let platform = arguments.images.platform.as_ref();

    let mut attached = Vec::new();
    let mut text = String::new();
    for (architecture, subject) in &image.platforms {
        if platform.is_some_and(|only| only != architecture) {
            continue;
        }
        let report = images
            .with_progress(images.scanner.scan_remote(&image, subject))
            .await
            .with_context(|| reference.to_string())?;
        let referrer = image
            .attach(subject, &report)
            .await
            .with_context(|| format!("cannot push the report to {}", reference.name()))?;
        let platform = format!("linux/{}", cudafit_text::printable(architecture));
        text += &format!(
            "Attached the report for {platform} as {}@{referrer}\n",
            reference.name()
        );
        attached.push(json!({ "platform": platform, "subject": subject, "referrer": referrer }));
    }
    ensure!(
        !attached.is_empty(),
        "{reference} has no image for that platform"
    );
    arguments.output.answer(
        &json!({ "schemaVersion": SCHEMA_VERSION, "repository": reference.name(), "attached": attached }),
        || text,
    )
}
