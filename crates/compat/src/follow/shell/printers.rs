//! Follows the small programs whose output or status a script builds its paths and choices on.

use crate::{
    doubt::Doubt,
    follow::{
        follower::Follower,
        pattern::Field,
        state::{State, States, Status},
        variables::ANY,
    },
};
use cudafit_facts::{path, software::is_known};

impl<'a> Follower<'a> {
    /// `None` if it is none of them.
    pub(in crate::follow) fn run_printer(
        &mut self,
        name: &str,
        arguments: &[String],
        state: &State<'a>,
    ) -> Option<States<'a>> {
        let operands: Vec<&str> = arguments
            .iter()
            .map(String::as_str)
            .filter(|it| !it.starts_with('-'))
            .collect();
        let has = |option: &str| arguments.iter().any(|it| it == option);
        let output = match (name, &operands[..]) {
            ("false", _) => return Some(state.clone().ending(Status::Failed)),
            ("[" | "test", _) => {
                let holds = self.test_in_brackets(arguments, state);
                return Some(state.clone().ending(holds.into()));
            }
            ("which", _) => return Some(self.locate(arguments, state.clone())),
            // What the last two print only sets up a terminal.
            (":" | "true" | "dircolors" | "lesspipe", _) => Some(String::new()),
            ("echo", _) => {
                let words = arguments
                    .iter()
                    .skip_while(|it| matches!(it.as_str(), "-n" | "-e"));
                Some(words.cloned().collect::<Vec<_>>().join(" "))
            }
            ("printf", [format, text]) if matches!(*format, "%s" | "%s\\n") => {
                Some((*text).to_owned())
            }
            ("pwd", _) => Some(or_root(&state.process.dir)),
            ("dirname", [file]) => dirname(file),
            ("basename", [file]) => Some(path::name(file.trim_end_matches('/')).to_owned()),
            ("realpath", [file]) => self.disk.resolve(&state.process.dir, file),
            ("readlink", [file]) if has("-f") || has("-e") => {
                self.disk.resolve(&state.process.dir, file)
            }
            ("id", []) if has("-u") && arguments.len() == 1 => Some(self.inherited.user_id.clone()),
            ("uname", []) if arguments.is_empty() || has("-s") => Some("Linux".to_owned()),
            ("run-parts", [.., dir]) if has("--list") => Some(self.scripts_in(dir).join("\n")),
            ("printf" | "dirname" | "basename" | "realpath" | "readlink" | "id" | "uname", _) => {
                None
            }
            _ => return None,
        };
        let mut state = state.clone();
        let Some(output) = output else {
            return Some(state.after_chore());
        };
        state.print(&output);
        state.print(if output.is_empty() || has("-n") {
            ""
        } else {
            "\n"
        });
        Some(state.ending(Status::Succeeded))
    }

    /// `which` and `command -v`. What the report does not list may come from the node.
    pub(super) fn locate(&mut self, arguments: &[String], mut state: State<'a>) -> States<'a> {
        let Some(name) = arguments.iter().find(|it| !it.starts_with('-')) else {
            return state.ending(Status::Succeeded);
        };
        let found = self.find(name, &state);
        if !found.entry.is_listed() {
            return state.after_chore();
        }
        state.print(if found.shadow.is_some() {
            ANY
        } else {
            &found.path
        });
        state.ending(Status::Succeeded)
    }

    /// The paths of the `.sh` files in a directory, in order.
    pub(super) fn scripts_in(&mut self, dir: &str) -> Vec<String> {
        let Some(real) = self.disk.resolve("", dir) else {
            return Vec::new();
        };
        if self.changes.has_written_in(&real) {
            self.changes
                .doubt(Doubt::MayBeReplaced(real.as_str().into()));
        }
        let mut pattern = Field::default();
        pattern.push_bare("*.sh");
        let names = self.list(&real, &pattern);
        names
            .into_iter()
            .map(|name| format!("{real}/{name}"))
            .collect()
    }
}

pub(super) fn or_root(dir: &str) -> String {
    if dir.is_empty() { "/" } else { dir }.to_owned()
}

fn dirname(file: &str) -> Option<String> {
    let file = file.trim_end_matches('/');
    let dir = match file.rsplit_once('/') {
        Some((dir, _)) => or_root(dir),
        None => ".".to_owned(),
    };
    is_known(file).then_some(dir)
}
