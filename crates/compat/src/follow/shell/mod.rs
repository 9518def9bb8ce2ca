//! Follows shell scripts, from the statements that join and choose down to single commands.

mod builtins;
mod commands;
mod conditions;
mod expand;
mod invocation;
mod loops;
mod parameters;
mod printers;

use super::{
    follower::{Follower, Input},
    state::{Flow, Function, State, States, Status, merged, merged_if_many, split},
};
use cudafit_facts::software::shell::{Arm, Branch, Join, Statement, Word, text_of};
use std::rc::Rc;

impl<'a> Follower<'a> {
    fn run_block(&mut self, block: &'a [Statement], mut states: States<'a>) -> States<'a> {
        for statement in block {
            if !states.iter().any(|state| state.flow == Flow::Next) {
                break;
            }
            states = self.run_statement(statement, states);
        }
        states
    }

    /// The states that are on their way elsewhere pass by.
    fn run_statement(&mut self, statement: &'a Statement, states: States<'a>) -> States<'a> {
        let (running, mut after) = by_flow(states);
        if !running.is_empty() && self.spend(running.iter().map(State::steps).sum()) {
            after.extend(self.within(|this| this.run_in_all(statement, running)));
        }
        merged(after)
    }

    fn run_in_all(&mut self, statement: &'a Statement, states: States<'a>) -> States<'a> {
        match statement {
            Statement::Chain(links) => self.run_chain(links, states),
            Statement::Group(body) => self.run_block(body, states),
            Statement::If(branches) => self.run_if(branches, states),
            Statement::While(branch) => self.run_while(branch, states),
            Statement::Not(body) => self.test(body, states).into_iter().map(negated).collect(),
            _ => {
                let of_each = states.into_iter().map(|it| self.run_in_one(statement, it));
                of_each.flatten().collect()
            }
        }
    }

    fn run_in_one(&mut self, statement: &'a Statement, mut state: State<'a>) -> States<'a> {
        let ends = match statement {
            Statement::Run(command) => self.within(|this| this.run_command(command, state)),
            Statement::Pipeline(stages) => self.run_pipeline(stages, state),
            Statement::Subshell(body) => self.run_subshell(body, &state),
            Statement::Background(body) => {
                let ends = self.run_subshell(body, &state).into_iter();
                ends.map(|it| it.with_status(Status::Succeeded)).collect()
            }
            Statement::For {
                variable,
                words,
                body,
            } => return self.run_for(variable, words, body, state),
            Statement::Case { word, arms } => return self.run_case(word, arms, state),
            Statement::Function { name, body } => {
                Rc::make_mut(&mut state.process.functions).insert(name, Function(body));
                state.ending(Status::Succeeded)
            }
            _ => state.ending(Status::Unknown),
        };
        ends.into_iter()
            .map(|end| self.exit_on_error(end))
            .collect()
    }

    /// `set -e`. Where it may have failed, only going on is of interest.
    fn exit_on_error(&self, mut state: State<'a>) -> State<'a> {
        if state.process.options.exits_on_error
            && !self.context.is_tested
            && state.flow == Flow::Next
        {
            match state.outcome.status {
                Status::Failed => state.flow = Flow::Exit,
                Status::Succeeded | Status::Unknown => state.outcome.status = Status::Succeeded,
            }
        }
        state
    }

    fn run_subshell(&mut self, body: &'a [Statement], state: &State<'a>) -> States<'a> {
        state.after_child(self.run_block(body, vec![state.clone()]))
    }

    /// Runs statements whose status something depends on.
    fn test(&mut self, condition: &'a [Statement], states: States<'a>) -> States<'a> {
        self.within(|this| {
            this.context.is_tested = true;
            this.run_block(condition, states)
        })
    }

    fn run_chain(&mut self, links: &'a [(Join, Statement)], mut states: States<'a>) -> States<'a> {
        for (at, (join, link)) in links.iter().enumerate() {
            let (running, mut passing) = by_flow(states);
            let taken = if at == 0 {
                running
            } else {
                let (succeeded, failed) = split(running);
                let (taken, skipped) = match join {
                    Join::And => (succeeded, failed),
                    Join::Or => (handled(failed), succeeded),
                };
                passing.extend(skipped);
                taken
            };
            let link = std::slice::from_ref(link);
            passing.extend(if at + 1 < links.len() {
                self.test(link, taken)
            } else {
                self.run_block(link, taken)
            });
            states = merged(passing);
        }
        states
    }

    fn run_if(&mut self, branches: &'a [Branch], mut states: States<'a>) -> States<'a> {
        let mut ends = Vec::new();
        for branch in branches {
            let tested = if branch.condition.is_empty() {
                let otherwise = states.into_iter();
                otherwise
                    .map(|it| it.with_status(Status::Succeeded))
                    .collect()
            } else {
                self.test(&branch.condition, states)
            };
            let (running, left) = by_flow(tested);
            let (holding, mut failed) = split(running);
            if !branch.condition.iter().all(is_plain_test) {
                failed = handled(failed);
            }
            ends.extend(left);
            ends.extend(self.run_block(&branch.body, holding));
            ends = merged_if_many(ends);
            states = failed;
        }
        ends.extend(
            states
                .into_iter()
                .map(|it| it.with_status(Status::Succeeded)),
        );
        ends
    }

    fn run_case(&mut self, word: &'a Word, arms: &'a [Arm], mut state: State<'a>) -> States<'a> {
        let text = self.expand_whole(word, &mut state).text;
        state.outcome.status = Status::Succeeded;
        let mut ends = Vec::new();
        for arm in arms {
            if self.is_cut_short() {
                break;
            }
            let mut answers = Vec::new();
            for pattern in &arm.patterns {
                let field = self.expand_whole(pattern, &mut state);
                answers.push(self.matches(&field, &text));
            }
            if answers.iter().any(|answer| *answer != Some(false)) {
                ends.extend(self.run_block(&arm.body, vec![state.clone()]));
                ends = merged_if_many(ends);
            }
            if answers.contains(&Some(true)) {
                return ends;
            }
        }
        ends.push(state);
        ends
    }

    fn run_pipeline(&mut self, stages: &'a [Statement], state: State<'a>) -> States<'a> {
        let pipefail = state.process.options.pipefail;
        let output = state.outcome.output.clone();
        let mut states = state.ending(Status::Succeeded);
        for (at, stage) in stages.iter().enumerate() {
            if at > 0 {
                self.context.input = Input::Unknown;
            }
            let mut ends = Vec::new();
            for mut state in states {
                let has_failed = pipefail && state.outcome.status == Status::Failed;
                // Only what the last stage prints comes out.
                state.outcome.output.clone_from(&output);
                for end in self.run_subshell(std::slice::from_ref(stage), &state) {
                    ends.push(if has_failed {
                        end.with_status(Status::Failed)
                    } else {
                        end
                    });
                }
            }
            states = merged(ends);
        }
        states
    }
}

/// Those that go on to the next statement, and the others.
fn by_flow(states: States) -> (States, States) {
    states.into_iter().partition(|it| it.flow == Flow::Next)
}

/// A script that tests for a failure has a plan for it.
fn handled(mut failed: States) -> States {
    for state in &mut failed {
        state.outcome.has_lost_work = false;
    }
    failed
}

/// Whether it is a test in brackets, whose failure is not that of a launch.
fn is_plain_test(statement: &Statement) -> bool {
    let Statement::Run(command) = statement else {
        return false;
    };
    let name = command.words.first().map(text_of);
    matches!(name.as_deref(), Some("[" | "[[" | "test"))
}

fn negated(mut state: State) -> State {
    if state.flow == Flow::Next {
        state.outcome.has_lost_work = false;
        state.outcome.status = match state.outcome.status {
            Status::Succeeded => Status::Failed,
            Status::Failed => Status::Succeeded,
            Status::Unknown => Status::Unknown,
        };
    }
    state
}
