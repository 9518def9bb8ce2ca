//! Records events. Callers do so only when something has changed, so there are no series to count.

use cudafit_cluster::names;
use cudafit_text as text;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{Api, Client, api::ObjectMeta};

const MAX_MESSAGE_BYTES: usize = 4096;

/// An event that cannot be written is still logged.
pub(super) async fn record(
    client: &Client,
    about: ObjectReference,
    is_warning: bool,
    reason: &str,
    message: &str,
) {
    let (name, now) = (
        about.name.clone().unwrap_or_default(),
        Some(Time(Timestamp::now())),
    );
    tracing::info!(
        kind = about.kind,
        namespace = about.namespace,
        name,
        reason,
        detail = message,
        "event"
    );
    let api: Api<Event> = Api::namespaced(
        client.clone(),
        about.namespace.as_deref().unwrap_or("default"),
    );
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some("cudafit-".to_owned()),
            ..ObjectMeta::default()
        },
        involved_object: about,
        type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
        reason: Some(reason.to_owned()),
        message: Some(text::shorten(message, MAX_MESSAGE_BYTES).into_owned()),
        source: Some(EventSource {
            component: Some(names::MANAGER.to_owned()),
            host: None,
        }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    };
    if let Err(error) = api.create(&Default::default(), &event).await {
        tracing::warn!(%error, "cannot record an event");
    }
}
