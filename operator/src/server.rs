//! The two HTTP servers: webhooks over TLS, and health and metrics in the clear.

use crate::{admission, operator::Operator};
use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    routing::{get, post},
};
use axum_server::{
    Handle,
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// The API server takes objects of 3 MiB, and an update carries two.
const MAX_REVIEW_BYTES: usize = 7 << 20;

pub(crate) async fn serve_webhooks(
    operator: Arc<Operator>,
    listener: TcpListener,
    certificate: RustlsConfig,
    handle: Handle<SocketAddr>,
) -> io::Result<()> {
    let routes = Router::new()
        .route("/mutate/pods", post(admission::mutate_pod))
        .route("/validate/pods", post(admission::validate_pod))
        .route("/validate/workloads", post(admission::validate_workload))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state(operator);
    let acceptor = RustlsAcceptor::new(certificate).acceptor(NoDelayAcceptor::new());
    axum_server::from_tcp(listener)?
        .acceptor(acceptor)
        .handle(handle)
        .serve(routes.into_make_service())
        .await
}

pub(crate) fn status(operator: Arc<Operator>) -> Router {
    let ready = async |State(operator): State<Arc<Operator>>| {
        if operator.is_ready.load(Relaxed) {
            (StatusCode::OK, "ok")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "not ready")
        }
    };
    let metrics = async |State(operator): State<Arc<Operator>>| {
        (
            [(
                CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            operator.metrics.encode(),
        )
    };
    Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(operator)
}
