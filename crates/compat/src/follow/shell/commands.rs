//! Follows one simple command: its assignments and redirections, and then a function, a builtin or a program.

use super::expand::WORDS_PER_STEP;
use crate::{
    follow::{
        follower::{Follower, Input},
        state::{Flow, Function, State, States, Status},
    },
    tables::python::is_conda,
};
use cudafit_facts::software::shell::{self, Assignment, Command, Piece, text_of};

impl<'a> Follower<'a> {
    pub(super) fn run_command(&mut self, command: &'a Command, mut state: State<'a>) -> States<'a> {
        if command
            .words
            .first()
            .is_some_and(|word| text_of(word) == "[[")
        {
            let holds = self.test_in_double_brackets(&command.words[1..], &mut state);
            return state.ending(holds.into());
        }
        let argv = self.expand_words(&command.words, &mut state);
        self.redirect(command, &mut state);
        self.spend(command.assignments.len() / WORDS_PER_STEP);
        let before = state.process.variables.clone();
        for assignment in &command.assignments {
            self.assign(assignment, &mut state);
        }
        // `${name:?}` has ended the shell.
        if state.flow == Flow::Exit {
            return vec![state];
        }
        if argv.is_empty() {
            let mut pieces = command
                .assignments
                .iter()
                .flat_map(|it| &it.values)
                .flatten();
            let runs_commands = pieces.any(|piece| matches!(piece, Piece::Output { .. }));
            return state.ending(if runs_commands {
                Status::Unknown
            } else {
                Status::Succeeded
            });
        }

        // Assignments before a command are for that command alone.
        for assignment in &command.assignments {
            state.process.variables.export(&assignment.name);
        }
        let mut ends = self.call(&argv, state);
        self.spend(ends.len() * command.assignments.len() / WORDS_PER_STEP);
        for end in &mut ends {
            for Assignment { name, .. } in &command.assignments {
                end.process.variables.put(name, before.variable(name));
            }
        }
        ends
    }

    fn call(&mut self, argv: &[String], state: State<'a>) -> States<'a> {
        let name = argv[0].as_str();
        // conda's own function only evaluates what its program prints.
        if let Some(&function) = state.process.functions.get(name)
            && !is_conda(name)
        {
            return self.call_function(function, argv, state);
        }
        self.call_command(argv, state)
    }

    /// A builtin or a program.
    pub(super) fn call_command(&mut self, argv: &[String], state: State<'a>) -> States<'a> {
        match self.run_builtin(&argv[0], &argv[1..], &state) {
            Some(ends) => ends,
            None => state.after_child(self.execute(argv, state.clone())),
        }
    }

    fn call_function(
        &mut self,
        function: Function<'a>,
        argv: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        let caller = state.process.clone();
        state.set_positional(&argv[1..]);
        self.context.is_in_function = true;
        let outer_locals = self.locals.len();
        let mut ends = self.run_block(function.0, vec![state]);
        let locals = self.locals.split_off(outer_locals);
        for end in &mut ends {
            end.process.arguments.clone_from(&caller.arguments);
            for name in &locals {
                end.process
                    .variables
                    .put(name, caller.variables.variable(name));
            }
            if end.flow == Flow::Return {
                end.flow = Flow::Next;
            }
        }
        ends
    }

    fn assign(&mut self, assignment: &'a Assignment, state: &mut State<'a>) {
        let name = &assignment.name;
        let mut values = Vec::new();
        if assignment.appends {
            values = state.process.variables.variable(name).values.to_vec();
            self.pay_for_words(&values);
        }
        if assignment.is_array {
            values.extend(self.expand_words(&assignment.values, state));
        } else {
            let mut text = values.into_iter().next().unwrap_or_default();
            for word in &assignment.values {
                text += &self.expand_whole(word, state).text;
            }
            values = vec![text];
        }
        state.process.variables.set_all(name, values);
        if state.process.options.exports_all {
            state.process.variables.export(name);
        }
    }

    fn redirect(&mut self, command: &'a Command, state: &mut State<'a>) {
        for word in &command.writes {
            let file = self.expand_whole(word, state).text;
            self.note_written(&file, state);
        }
        match &command.input {
            Some(shell::Input::File(word)) => {
                self.context.input = Input::File(self.expand_whole(word, state).text);
            }
            Some(shell::Input::Text(word)) => {
                self.context.input = Input::Text(self.expand_whole(word, state).text.into());
            }
            None => {}
        }
        self.context.python = command.python.as_deref();
    }
}
