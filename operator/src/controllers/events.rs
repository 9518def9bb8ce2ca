//! Records events. Callers do so only when something has changed, so there are no series to count.

use cudafit_cluster::{condition::EventReason, names};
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
    reason: EventReason,
    message: &str,
) {
    tracing::info!(kind = about.kind, namespace = about.namespace, name = about.name, %reason, detail = message, "event");
    let api: Api<Event> = Api::namespaced(
        client.clone(),
        about.namespace.as_deref().unwrap_or("default"),
    );
    let now = Time(Timestamp::now());
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some("cudafit-".to_owned()),
            ..ObjectMeta::default()
        },
        involved_object: about,
        type_: Some(
            if reason.is_warning() {
                "Warning"
            } else {
                "Normal"
            }
            .to_owned(),
        ),
        reason: Some(reason.to_string()),
        message: Some(text::shorten(message, MAX_MESSAGE_BYTES).into_owned()),
        source: Some(EventSource {
            component: Some(names::MANAGER.to_owned()),
            host: None,
        }),
        count: Some(1),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        ..Event::default()
    };
    if let Err(error) = api.create(&Default::default(), &event).await {
        tracing::warn!(%error, "cannot record an event");
    }
}
