//! Follows loops, for as long as their states keep changing.

use super::{by_flow, handled};
use crate::follow::{
    Opacity,
    follower::Follower,
    state::{Flow, State, States, Status, merged, merged_if_many, split, widened},
};
use cudafit_facts::software::{
    is_known,
    shell::{Branch, Statement, Word},
};

/// Enough for a loop that reads a long command line.
const MAX_PASSES: usize = 128;

/// After this many passes in which the loop may or may not have ended, its states are joined.
const UNDECIDED_PASSES: usize = 2;

impl<'a> Follower<'a> {
    pub(super) fn run_while(&mut self, branch: &'a Branch, mut looping: States<'a>) -> States<'a> {
        let mut ends = Vec::new();
        let mut last_pass: States = Vec::new();
        let mut undecided = 0;
        for pass in 0.. {
            let (running, left) = by_flow(self.test(&branch.condition, looping));
            let (holding, failed) = split(running);
            let ends_before = ends.len();
            ends.extend(left);
            ends.extend(
                handled(failed)
                    .into_iter()
                    .map(|it| it.with_status(Status::Succeeded)),
            );
            looping = self.run_pass(&branch.body, holding, &mut ends);
            undecided += usize::from(ends.len() > ends_before || looping.len() > last_pass.len());
            ends = merged_if_many(ends);
            if undecided > UNDECIDED_PASSES || pass >= MAX_PASSES {
                looping = widened([&last_pass[..], &looping].concat());
            }
            let is_settled = looping
                .iter()
                .all(|it| last_pass.iter().any(|old| old.is_like(it)));
            if is_settled || !self.spend(looping.len()) {
                break;
            }
            last_pass.clone_from(&looping);
        }
        if ends
            .iter()
            .all(|end| end.flow == Flow::Exit && !end.has_gone_well())
        {
            ends.extend(self.run_for_ever(last_pass));
        }
        ends
    }

    /// A loop with no way out is where the process stays. If it launches nothing, it only keeps the container alive.
    fn run_for_ever(&mut self, states: States<'a>) -> States<'a> {
        let mut ends = Vec::new();
        for state in states {
            if state.outcome.has_lost_work || state.ways.iter().all(|way| !way.is_empty()) {
                ends.push(state.with_status(Status::Succeeded));
            } else {
                ends.extend(self.launch_opaque("a loop", Opacity::Idle, state));
            }
        }
        for end in &mut ends {
            end.flow = Flow::Exit;
        }
        ends
    }

    pub(super) fn run_for(
        &mut self,
        variable: &str,
        words: &'a [Word],
        body: &'a [Statement],
        mut state: State<'a>,
    ) -> States<'a> {
        let items = self.expand_words(words, &mut state);
        let mut looping = state.ending(Status::Succeeded);
        let mut ends = Vec::new();
        for item in items {
            if looping.is_empty() || !self.spend(looping.iter().map(State::steps).sum()) {
                break;
            }
            // It may stand for no item at all.
            let skipping = if is_known(&item) {
                Vec::new()
            } else {
                looping.clone()
            };
            for state in &mut looping {
                state.process.variables.set(variable, &item);
            }
            looping = self.run_pass(body, looping, &mut ends);
            looping = merged([looping, skipping].concat());
            ends = merged(ends);
        }
        ends.extend(looping);
        ends
    }

    /// Gives the states that go round again, and adds the others to `ends`.
    fn run_pass(
        &mut self,
        body: &'a [Statement],
        states: States<'a>,
        ends: &mut States<'a>,
    ) -> States<'a> {
        let mut looping = Vec::new();
        for mut state in self.run_block(body, states) {
            let flow = state.flow;
            if matches!(flow, Flow::Break | Flow::Continue) {
                state.flow = Flow::Next;
            }
            match flow {
                Flow::Next | Flow::Continue => looping.push(state),
                Flow::Break | Flow::Return | Flow::Exit => ends.push(state),
            }
        }
        merged(looping)
    }
}
