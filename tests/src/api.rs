//! A plain JSON client for the API server. Paths are as in `kubectl get --raw`.

use reqwest::{Method, blocking::Client};
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    pub(crate) client: Client,
    pub(crate) server: String,
    pub(crate) token: String,
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if the server could not be reached.
    pub status: u16,
    pub body: Value,
    /// One to a line.
    pub warnings: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        self.body
    }

    /// The message.
    #[track_caller]
    pub fn refused(self) -> String {
        assert!((400..500).contains(&self.status), "{self:?}");
        self.body["message"].as_str().unwrap().to_owned()
    }
}

/// Where objects like this one are listed.
pub fn collection_of(object: &Value) -> String {
    let (version, kind) = (
        object["apiVersion"].as_str().unwrap(),
        object["kind"].as_str().unwrap().to_lowercase(),
    );
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("namespaces/{name}/"));
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
    };
    format!(
        "/{root}/{version}/{}{plural}",
        namespace.unwrap_or_default()
    )
}

pub fn path_of(object: &Value) -> String {
    format!(
        "{}/{}",
        collection_of(object),
        object["metadata"]["name"].as_str().unwrap()
    )
}

impl Api {
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.to_owned(),
            ..self.clone()
        }
    }

    pub fn call(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Reply {
        let request = self
            .client
            .request(method, format!("{}{path}", self.server))
            .bearer_auth(&self.token);
        let request = body.into_iter().fold(request, |it, body| {
            it.header("content-type", content_type)
                .body(body.to_string())
        });
        match request.send() {
            Ok(response) => {
                let warnings = response.headers().get_all("warning").iter();
                let warnings = warnings
                    .map(|it| format!("{}\n", String::from_utf8_lossy(it.as_bytes())))
                    .collect();
                Reply {
                    status: response.status().as_u16(),
                    warnings,
                    body: response.json().unwrap_or_default(),
                }
            }
            Err(error) => Reply {
                status: 0,
                body: error.to_string().into(),
                warnings: String::new(),
            },
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call(Method::GET, path, "", None)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).ok()["items"].take()).unwrap()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.call(Method::POST, path, "application/json", Some(body))
    }

    pub fn create(&self, object: &Value) -> Reply {
        self.post(&collection_of(object), object)
    }

    pub fn dry_run(&self, object: &Value) -> Reply {
        self.post(&format!("{}?dryRun=All", collection_of(object)), object)
    }

    /// Creates or replaces, on the server's side.
    pub fn apply(&self, object: &Value) -> Reply {
        let path = format!("{}?fieldManager=tests&force=true", path_of(object));
        self.call(
            Method::PATCH,
            &path,
            "application/apply-patch+yaml",
            Some(object),
        )
    }

    /// A strategic merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Reply {
        self.call(
            Method::PATCH,
            path,
            "application/strategic-merge-patch+json",
            Some(patch),
        )
    }

    pub fn merge(&self, path: &str, patch: &Value) -> Reply {
        self.call(
            Method::PATCH,
            path,
            "application/merge-patch+json",
            Some(patch),
        )
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.call(
            Method::DELETE,
            &format!("{path}?gracePeriodSeconds=0"),
            "",
            None,
        )
    }
}
