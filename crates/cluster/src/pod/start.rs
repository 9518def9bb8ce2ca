//! How a container is started: its command, variables and mounts, as the kubelet would expand them.

use cudafit_compat::Container;
use cudafit_facts::{
    relevance::is_secret_name,
    software::{UNKNOWN, is_known},
};
use k8s_openapi::api::core::v1 as core;
use std::collections::BTreeMap;

/// Each variable can double the one before it.
const MAX_EXPANDED_BYTES: usize = 128 << 10;

/// Judges are kept by their starts, and none follows a longer value.
const MAX_KEPT_BYTES: usize = 16 << 10;

/// `None` is a value that cannot be seen.
type Variables<'a> = BTreeMap<&'a str, Option<String>>;

pub(super) fn of(spec: &core::PodSpec, container: &core::Container) -> Container {
    let mut start = Container::default();
    for source in container.env_from.iter().flatten() {
        start
            .hidden_env_prefixes
            .push(source.prefix.clone().unwrap_or_default());
    }
    let has_hidden = !start.hidden_env_prefixes.is_empty();
    let variables = variables(container, has_hidden);
    start.command = expand_words(container.command.as_deref(), &variables, has_hidden);
    start.args = expand_words(container.args.as_deref(), &variables, has_hidden);
    for (name, value) in variables {
        // A script may read any variable, but no start depends on what a secret is.
        let is_kept =
            !is_secret_name(name) && value.as_ref().is_some_and(|it| it.len() <= MAX_KEPT_BYTES);
        start
            .env
            .insert(name.to_owned(), if is_kept { value } else { None });
    }
    start.user = user(spec, container);
    start.working_dir = container.working_dir.clone().filter(|dir| !dir.is_empty());
    start.mounts = container
        .volume_mounts
        .iter()
        .flatten()
        .map(|mount| mount.mount_path.clone())
        .collect();
    start
}

fn user(spec: &core::PodSpec, container: &core::Container) -> Option<u32> {
    let own = container
        .security_context
        .as_ref()
        .and_then(|it| it.run_as_user);
    let of_pod = spec.security_context.as_ref().and_then(|it| it.run_as_user);
    own.or(of_pod)?.try_into().ok()
}

fn variables(container: &core::Container, has_hidden: bool) -> Variables<'_> {
    let mut variables = Variables::new();
    for variable in container.env.iter().flatten() {
        let value = match variable.value_from {
            Some(_) => None,
            None => {
                let text = variable.value.as_deref().unwrap_or_default();
                let expanded = expand(text, &variables, has_hidden);
                is_known(&expanded).then_some(expanded)
            }
        };
        variables.insert(&variable.name, value);
    }
    variables
}

fn expand_words(words: Option<&[String]>, variables: &Variables, has_hidden: bool) -> Vec<String> {
    let words = words.unwrap_or_default().iter();
    words
        .map(|word| expand(word, variables, has_hidden))
        .collect()
}

/// Replaces `$(NAME)`, and puts [`UNKNOWN`] for a value that cannot be seen or that makes the text too long.
fn expand(text: &str, variables: &Variables, has_hidden: bool) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let Some((name, tail)) = after
            .strip_prefix('(')
            .and_then(|after| after.split_once(')'))
        else {
            // `$$` is one `$`.
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        // What is not written like a variable is a command for the shell, as `$(nproc)` is.
        let may_be_hidden = has_hidden
            && name
                .chars()
                .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        match variables.get(name) {
            Some(Some(value)) if expanded.len() + value.len() <= MAX_EXPANDED_BYTES => {
                expanded.push_str(value)
            }
            None if !may_be_hidden => expanded.push_str(&format!("$({name})")),
            _ => expanded.push(UNKNOWN),
        }
        rest = tail;
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn start_of(spec: Value) -> Container {
        let spec: core::PodSpec = serde_json::from_value(spec).unwrap();
        of(&spec, &spec.containers[0])
    }

    #[test]
    fn a_secret_is_hidden_and_so_is_a_variable_built_from_one() {
        let env = json!([
            { "name": "A", "value": "/a" },
            { "name": "S", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } },
            { "name": "TOKEN", "value": "x" },
            { "name": "PATH", "value": "$(A)/bin:$$(A):$(LATER)" },
            { "name": "LD_LIBRARY_PATH", "value": "$(S)/lib" },
        ]);
        let expected = [
            ("A", Some("/a")),
            ("LD_LIBRARY_PATH", None),
            ("PATH", Some("/a/bin:$(A):$(LATER)")),
            ("S", None),
            ("TOKEN", None),
        ];
        let start = start_of(json!({ "containers": [{ "name": "c", "env": env }] }));
        let found = start
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()));
        assert_eq!(Vec::from_iter(found), expected);
    }

    #[test]
    fn a_command_is_unknown_only_where_a_hidden_variable_stands_in_it() {
        let start = start_of(json!({ "containers": [{
            "name": "c",
            "envFrom": [{ "configMapRef": { "name": "m" } }],
            "env": [{ "name": "A", "value": "a.py" }],
            "command": ["sh", "-c", "python $(A) --model $(MODEL) --jobs $(nproc)"],
        }] }));
        assert_eq!(
            start.command[2],
            "python a.py --model \u{fffd} --jobs $(nproc)"
        );
    }

    #[test]
    fn a_containers_user_outranks_its_pods() {
        for (own, expected) in [(json!(7), Some(7)), (json!(null), Some(1000))] {
            let start = start_of(json!({
                "securityContext": { "runAsUser": 1000 },
                "containers": [{ "name": "c", "securityContext": { "runAsUser": own } }],
            }));
            assert_eq!(start.user, expected);
        }
    }
}
