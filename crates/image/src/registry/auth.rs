//! Answers a registry's `WWW-Authenticate` challenge.

use super::{
    response,
    transport::{Request, Transport, misbehaves},
};
use crate::{Error, credentials::Credential};
use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Method, Response, Url,
    header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE},
};
use serde::Deserialize;
use std::collections::BTreeMap;

/// Of the answer, which may hold a token twice. Servers take no longer headers, and each resolved name keeps one.
const MAX_TOKEN_BYTES: u64 = 64 << 10;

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
        (Some(parameters), _) => {
            let token =
                fetch_token(transport, refusal.url(), parameters, credential, scope).await?;
            Some(format!("Bearer {token}"))
        }
        (None, Some(credential)) if challenges.contains_key("basic") => basic(credential),
        (None, _) => None,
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
    let realm: Url = parameters
        .get("realm")
        .and_then(|realm| realm.parse().ok())
        .ok_or_else(|| misbehaves(registry, "names no valid token service"))?;
    if realm.scheme() == "http" && registry.scheme() == "https" && !transport.may_be_plain(&realm) {
        return Err(misbehaves(
            registry,
            "names a token service that does not use TLS",
        ));
    }
    // The scope is ours and not the challenge's, so that a token is good for this repository alone.
    let mut fields = vec![("scope", scope)];
    if let Some(service) = parameters.get("service") {
        fields.push(("service", service));
    }
    let request = match credential {
        Some(Credential::Refresh(token)) => refresh_request(realm, &fields, token),
        _ => token_request(realm, &fields, credential),
    };
    let answer = response::successful(transport.send(&request).await?).await?;
    let body = response::read_body(answer, MAX_TOKEN_BYTES).await?;
    token_in(&body).ok_or_else(|| misbehaves(registry, "names a token service that gives no token"))
}

/// Asks with a password, or as nobody.
fn token_request(
    mut realm: Url,
    fields: &[(&str, &str)],
    credential: Option<&Credential>,
) -> Request {
    realm.query_pairs_mut().extend_pairs(fields);
    let mut request = Request::new(Method::GET, realm);
    if let Some(value) = credential.and_then(basic)
        && let Some(header) = secret_header(&value)
    {
        request.headers.insert(AUTHORIZATION, header);
    }
    request
}

/// Exchanges an identity token, as in OAuth 2.
fn refresh_request(realm: Url, fields: &[(&str, &str)], token: &str) -> Request {
    // A form is encoded as a query is.
    let mut form = realm.clone();
    form.query_pairs_mut()
        .clear()
        .extend_pairs(fields)
        .append_pair("grant_type", "refresh_token")
        .append_pair("refresh_token", token)
        .append_pair("client_id", "cudafit");
    let body = form.query().unwrap_or_default().to_owned();
    let mut request = Request::new(Method::POST, realm);
    request.set_body("application/x-www-form-urlencoded", body.into());
    request
}

fn token_in(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Answer {
        token: Option<String>,
        access_token: Option<String>,
    }
    let answer: Answer = serde_json::from_slice(body).ok()?;
    let mut tokens = answer.token.into_iter().chain(answer.access_token);
    tokens.find(|token| !token.is_empty())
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
