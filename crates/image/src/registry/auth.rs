//! Answers a registry's `WWW-Authenticate` challenge.

use super::transport::{self, Request, Transport};
use crate::{Error, credentials::Credential};
use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Method, Response, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use serde::Deserialize;
use std::collections::BTreeMap;

const MAX_TOKEN_BYTES: u64 = 1 << 20;

/// The `Authorization` header to try next, or `None` if there is nothing to offer.
pub(super) async fn answer(
    transport: &Transport,
    refusal: &Response,
    credential: Option<&Credential>,
    scope: &str,
) -> Result<Option<HeaderValue>, Error> {
    let challenges = refusal
        .headers()
        .get_all(WWW_AUTHENTICATE)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let challenges: BTreeMap<_, _> = challenges.map(parse_challenge).collect();
    let value = match (challenges.get("bearer"), credential) {
        (Some(_), Some(Credential::Bearer(token))) => Some(format!("Bearer {token}")),
        (Some(parameters), _) => Some(format!(
            "Bearer {}",
            fetch_token(transport, refusal.url(), parameters, credential, scope).await?
        )),
        (None, _) => credential
            .and_then(basic)
            .filter(|_| challenges.contains_key("basic")),
    };
    Ok(value.and_then(|value| secret_header(&value)))
}

fn basic(credential: &Credential) -> Option<String> {
    let Credential::Password { username, password } = credential else {
        return None;
    };
    Some(format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{username}:{password}"))
    ))
}

fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(value).ok()?;
    header.set_sensitive(true);
    Some(header)
}

async fn fetch_token(
    transport: &Transport,
    registry: &Url,
    parameters: &BTreeMap<String, String>,
    credential: Option<&Credential>,
    scope: &str,
) -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Answer {
        token: Option<String>,
        access_token: Option<String>,
    }
    let protocol = |problem| Error::Protocol {
        host: transport::host_of(registry),
        problem,
    };
    let realm: Url = parameters
        .get("realm")
        .and_then(|realm| realm.parse().ok())
        .ok_or_else(|| protocol("names no valid token service"))?;
    if realm.scheme() == "http" && registry.scheme() == "https" && !transport.may_be_plain(&realm) {
        return Err(protocol("names a token service that does not use TLS"));
    }
    // The scope is ours and not the challenge's, so that a token is good for this repository alone.
    let mut fields = vec![("scope", scope)];
    fields.extend(
        parameters
            .get("service")
            .map(|service| ("service", service.as_str())),
    );
    let mut request = Request::new(Method::GET, realm.clone());
    if let Some(Credential::Refresh(token)) = credential {
        fields.extend([
            ("grant_type", "refresh_token"),
            ("refresh_token", token),
            ("client_id", "cudafit"),
        ]);
        let mut form = realm;
        form.query_pairs_mut().clear().extend_pairs(fields);
        request.method = Method::POST;
        request.headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/x-www-form-urlencoded"),
        );
        request.body = form.query().map(|query| query.to_owned().into());
    } else {
        request.url.query_pairs_mut().extend_pairs(fields);
        request.headers.extend(
            credential
                .and_then(basic)
                .and_then(|value| secret_header(&value))
                .map(|value| (AUTHORIZATION, value)),
        );
    }
    let body = transport::read_body(
        transport::successful(transport.send(&request).await?).await?,
        MAX_TOKEN_BYTES,
    )
    .await?;
    let answer = serde_json::from_slice::<Answer>(&body).ok();
    let token = answer.and_then(|answer| {
        answer
            .token
            .into_iter()
            .chain(answer.access_token)
            .find(|token| !token.is_empty())
    });
    token.ok_or_else(|| protocol("names a token service that gives no token"))
}

/// `Bearer realm="https://a",scope="b:pull,push"` gives the scheme and the parameters, both in lower case.
fn parse_challenge(challenge: &str) -> (String, BTreeMap<String, String>) {
    let (scheme, mut rest) = challenge.trim().split_once(' ').unwrap_or((challenge, ""));
    let mut parameters = BTreeMap::new();
    while let Some((key, tail)) = rest.split_once('=') {
        let (value, after) = match tail.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => tail.split_once(',').unwrap_or((tail, "")),
        };
        parameters.insert(
            key.trim_matches([' ', ',']).to_ascii_lowercase(),
            value.to_owned(),
        );
        rest = after;
    }
    (scheme.to_ascii_lowercase(), parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_values_may_hold_commas_and_equals_signs() {
        let (scheme, parameters) =
            parse_challenge(r#"Bearer scope="r:a:pull,push", Realm="https://a/t?x=1",service=b"#);
        assert_eq!(scheme, "bearer");
        assert_eq!(
            Vec::from_iter(parameters.values()),
            ["https://a/t?x=1", "r:a:pull,push", "b"]
        );
    }
}
