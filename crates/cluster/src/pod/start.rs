//! How a container is started: its command, variables and mounts, as the kubelet would expand them.

use cudafit_compat::Container;
use cudafit_facts::{
    relevance::is_secret_name,
    software::{UNKNOWN, is_known},
};
use k8s_openapi::api::core::v1 as core;
use std::collections::BTreeMap;

/// The most for one container's variables, and again for all that `$(NAME)` adds to its command. Each variable can double
/// the one before it, and every waiting pod's start is kept.
const MOST_ROOM_BYTES: usize = 64 << 10;

/// Replaces `$(NAME)` as the kubelet does.
struct Expander<'a> {
    /// `None` is a value that cannot be seen.
    variables: BTreeMap<&'a str, Option<String>>,
    /// Whether `envFrom` may set others.
    has_hidden: bool,
    room: usize,
}

/// `room` is its share of what the pod's budget has left.
pub(super) fn of(spec: &core::PodSpec, container: &core::Container, room: usize) -> Container {
    let room = MOST_ROOM_BYTES.min(room / 2);
    let mut start = Container::default();
    for source in container.env_from.iter().flatten() {
        start
            .hidden_env_prefixes
            .push(source.prefix.clone().unwrap_or_default());
    }
    let mut expander = Expander {
        variables: BTreeMap::new(),
        has_hidden: !start.hidden_env_prefixes.is_empty(),
        room,
    };
    for variable in container.env.iter().flatten() {
        expander.define(variable);
    }
    expander.room = room;
    start.command = expander.words(container.command.as_deref());
    start.args = expander.words(container.args.as_deref());
    for (name, value) in expander.variables {
        start.env.insert(name.to_owned(), value);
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

/// Roughly its size in memory.
pub(super) fn weight(start: &Container) -> usize {
    let words = start.command.iter().chain(&start.args).chain(&start.uses);
    let variables = start.env.keys().chain(start.env.values().flatten());
    let texts = words.chain(variables).chain(&start.mounts);
    size_of::<Container>() + texts.map(super::budget::weight).sum::<usize>()
}

fn user(spec: &core::PodSpec, container: &core::Container) -> Option<u32> {
    let own = container
        .security_context
        .as_ref()
        .and_then(|it| it.run_as_user);
    let of_pod = spec.security_context.as_ref().and_then(|it| it.run_as_user);
    own.or(of_pod)?.try_into().ok()
}

impl<'a> Expander<'a> {
    fn define(&mut self, variable: &'a core::EnvVar) {
        let text = variable.value.as_deref().unwrap_or_default();
        // A script may read any variable, but no start depends on what a secret is.
        let is_hidden = variable.value_from.is_some() || is_secret_name(&variable.name);
        let mut value = None;
        if !is_hidden && text.len() <= self.room {
            self.room -= text.len();
            value = Some(self.expand(text)).filter(|it| is_known(it));
        }
        self.variables.insert(&variable.name, value);
    }

    fn words(&mut self, words: Option<&[String]>) -> Vec<String> {
        let words = words.unwrap_or_default().iter();
        words.map(|word| self.expand(word)).collect()
    }

    /// It puts [`UNKNOWN`] for a value that cannot be seen, or that there is no room for.
    fn expand(&mut self, text: &str) -> String {
        let mut expanded = String::new();
        // No reference starts after the last bracket, and looking for the end of each would take quadratic time.
        let (mut rest, end) = text.split_at(text.rfind(')').map_or(0, |at| at + 1));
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
            let may_be_hidden = self.has_hidden
                && name
                    .chars()
                    .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
            match self.variables.get(name) {
                Some(Some(value)) if value.len() <= self.room => {
                    self.room -= value.len();
                    expanded.push_str(value);
                }
                None if !may_be_hidden => expanded.push_str(&format!("$({name})")),
                _ => expanded.push(UNKNOWN),
            }
            rest = tail;
        }
        expanded + rest + &end.replace("$$", "$")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn start_of(spec: Value) -> Container {
        let spec: core::PodSpec = serde_json::from_value(spec).unwrap();
        of(&spec, &spec.containers[0], usize::MAX)
    }

    #[test]
    fn a_secret_is_hidden_and_so_is_a_variable_built_from_one() {
        let env = json!([
            { "name": "A", "value": "/a" },
            { "name": "S", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } },
            { "name": "TOKEN", "value": "x" },
            { "name": "URL", "value": "u:$(TOKEN)@host" },
            { "name": "PATH", "value": "$(A)/bin:$$(A):$(LATER)" },
            { "name": "LD_LIBRARY_PATH", "value": "$(S)/lib" },
        ]);
        let expected = [
            ("A", Some("/a")),
            ("LD_LIBRARY_PATH", None),
            ("PATH", Some("/a/bin:$(A):$(LATER)")),
            ("S", None),
            ("TOKEN", None),
            ("URL", None),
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
    fn repeating_a_long_variable_takes_little_room() {
        let mut env = vec![json!({ "name": "B", "value": "b".repeat(16_000) })];
        env.extend((0..5000).map(|at| json!({ "name": format!("V{at}"), "value": "$(B)" })));
        let container = json!({ "name": "c", "env": env, "args": vec!["$(B)"; 5000] });
        let start = start_of(json!({ "containers": [container] }));
        let texts = start.env.values().flatten().chain(&start.args);
        assert!(texts.map(String::len).sum::<usize>() < 3 * MOST_ROOM_BYTES);
        assert_eq!(start.env["V0"], start.env["B"]);
        assert_eq!(start.env["V4999"], None);
    }

    #[test]
    fn a_reference_that_is_never_closed_stays_as_it_is() {
        let open = "$(".repeat(500_000);
        let args = json!(["$(A)$$ $(A $$$", open]);
        let container =
            json!({ "name": "c", "env": [{ "name": "A", "value": "a" }], "args": args });
        let start = start_of(json!({ "containers": [container] }));
        assert_eq!(start.args, ["a$ $(A $$", &open]);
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
