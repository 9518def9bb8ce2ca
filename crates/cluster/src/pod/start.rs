//! How a container is started: its command, variables and mounts, as the kubelet would expand them.

use cudafit_compat::Container;
use cudafit_facts::relevance::is_judged_variable;
use k8s_openapi::api::core::v1 as core;
use std::collections::BTreeMap;

/// Each variable can double the one before it.
const MAX_EXPANDED_BYTES: usize = 128 << 10;

/// `None` is a value that cannot be seen.
type Variables<'a> = BTreeMap<&'a str, Option<String>>;

pub(super) fn of(container: &core::Container) -> Container {
    let mut start = Container::default();
    for source in container.env_from.iter().flatten() {
        start
            .hidden_env_prefixes
            .push(source.prefix.clone().unwrap_or_default());
    }
    let variables = variables(container, !start.hidden_env_prefixes.is_empty());
    start.command = expand_words(container.command.as_deref(), &variables);
    start.args = expand_words(container.args.as_deref(), &variables);
    for (name, value) in variables {
        if is_judged_variable(name) {
            start.env.insert(name.to_owned(), value);
        }
    }
    start.working_dir = container.working_dir.clone().filter(|dir| !dir.is_empty());
    start.mounts = container
        .volume_mounts
        .iter()
        .flatten()
        .map(|mount| mount.mount_path.clone())
        .collect();
    start
}

fn variables(container: &core::Container, has_hidden: bool) -> Variables<'_> {
    let mut variables = Variables::new();
    for variable in container.env.iter().flatten() {
        let value = match variable.value_from {
            Some(_) => None,
            None => expand(
                variable.value.as_deref().unwrap_or_default(),
                &variables,
                has_hidden,
            ),
        };
        variables.insert(&variable.name, value);
    }
    variables
}

/// A word that cannot be expanded stays as it is written.
fn expand_words(words: Option<&[String]>, variables: &Variables) -> Vec<String> {
    let words = words.unwrap_or_default().iter();
    words
        .map(|word| expand(word, variables, false).unwrap_or_else(|| word.clone()))
        .collect()
}

/// Replaces `$(NAME)`. `None` if the result depends on a value that cannot be seen, or is too long.
fn expand(text: &str, variables: &Variables, has_hidden: bool) -> Option<String> {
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
        match variables.get(name) {
            Some(Some(value)) if expanded.len() + value.len() <= MAX_EXPANDED_BYTES => {
                expanded.push_str(value)
            }
            None if !has_hidden => expanded.push_str(&format!("$({name})")),
            _ => return None,
        }
        rest = tail;
    }
    Some(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_variable_built_from_a_secret_is_hidden_too() {
        let env = json!([
            { "name": "A", "value": "/a" },
            { "name": "S", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } },
            { "name": "TOKEN", "value": "x" },
            { "name": "PATH", "value": "$(A)/bin:$$(A):$(LATER)" },
            { "name": "LD_LIBRARY_PATH", "value": "$(S)/lib" },
        ]);
        let container = serde_json::from_value(json!({ "name": "c", "env": env })).unwrap();
        let expected = [
            ("LD_LIBRARY_PATH".to_owned(), None),
            ("PATH".to_owned(), Some("/a/bin:$(A):$(LATER)".to_owned())),
        ];
        assert_eq!(of(&container).env, expected.into());
    }
}
