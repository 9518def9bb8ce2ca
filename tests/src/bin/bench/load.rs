//! Sends admission reviews to the operator from many clients at once.

use cudafit_tests::operator::Operator;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const CLIENTS: usize = 100;

pub(crate) struct Load {
    pub(crate) per_second: f64,
    pub(crate) p99_ms: f64,
    /// The operator's own processor time for each review, in microseconds.
    pub(crate) cost: f64,
}

fn processor_seconds(operator: &Operator) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", operator.process.id())).unwrap();
    stat.rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}

/// Every answer must hold `expected`.
pub(crate) fn admit(
    operator: &Operator,
    authority: &[u8],
    pod: &Value,
    expected: &str,
    duration: Duration,
) -> Load {
    let request = json!({
        "uid": "1", "name": "trainer", "namespace": "default", "operation": "CREATE", "userInfo": {}, "object": pod,
        "kind": { "group": "", "version": "v1", "kind": "Pod" }, "resource": { "group": "", "version": "v1", "resource": "pods" },
    });
    let review =
        json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request }).to_string();
    let authorities = reqwest::Certificate::from_pem_bundle(authority).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .http1_only()
        .tls_certs_only(authorities)
        .build()
        .unwrap();
    let url = format!("https://127.0.0.1:{}/mutate/pods", operator.port);
    let one_client = async |until: Instant| {
        let mut latencies = Vec::new();
        while Instant::now() < until {
            let sent = Instant::now();
            let request = client
                .post(&url)
                .header("content-type", "application/json")
                .body(review.clone());
            let answer = request.send().await.unwrap().text().await.unwrap();
            assert!(answer.contains(expected), "{answer}");
            latencies.push(sent.elapsed());
        }
        latencies
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let all_clients = |duration| {
        let until = Instant::now() + duration;
        runtime
            .block_on(futures::future::join_all(
                (0..CLIENTS).map(|_| one_client(until)),
            ))
            .concat()
    };
    // Connections are made, and the image's name is resolved.
    all_clients(Duration::from_secs(1));
    let before = processor_seconds(operator);
    let mut latencies = all_clients(duration);
    latencies.sort();
    Load {
        per_second: latencies.len() as f64 / duration.as_secs_f64(),
        p99_ms: latencies[latencies.len() * 99 / 100].as_secs_f64() * 1e3,
        cost: (processor_seconds(operator) - before) * 1e6 / latencies.len() as f64,
    }
}
