//! A second thread, which decodes a stretch of each piece that it is offered.

use super::{pieces::PIECES, search, stretch::Stretch};
use std::{
    collections::VecDeque,
    mem,
    sync::{
        Arc,
        mpsc::{Receiver, Sender, channel},
    },
    thread,
};

const MAX_JOBS: usize = PIECES / 2;

const IS_RUNNING: &str = "the helper runs until it is dropped";

struct Job {
    piece: Arc<Vec<u8>>,
    /// Of the piece in the stream, in bits.
    position: u64,
    stretch: Stretch,
}

/// Once it is dropped, its thread ends with the piece in hand.
pub(super) struct Helper {
    jobs: Sender<Job>,
    results: Receiver<Stretch>,
    /// The positions of the jobs whose results have not been taken.
    pending: VecDeque<u64>,
    /// The last result that was taken.
    pub(super) stretch: Stretch,
    /// One for each job that it can still take. Their memory is used again, because fresh pages are slow.
    spares: Vec<Stretch>,
}

impl Helper {
    pub(super) fn start() -> Self {
        let (mut helper, jobs, results) = Self::with_channels();
        helper.spares.resize_with(MAX_JOBS, Stretch::default);
        thread::spawn(move || work(jobs, &results));
        helper
    }

    /// It has no thread, and declines every piece.
    pub(super) fn idle() -> Self {
        Self::with_channels().0
    }

    fn with_channels() -> (Self, Receiver<Job>, Sender<Stretch>) {
        let (jobs_in, jobs_out) = channel();
        let (results_in, results_out) = channel();
        let helper = Self {
            jobs: jobs_in,
            results: results_out,
            pending: VecDeque::new(),
            stretch: Stretch::default(),
            spares: Vec::new(),
        };
        (helper, jobs_out, results_in)
    }

    /// It declines while its results are not asked for, as in a long run of stored blocks.
    pub(super) fn offer(&mut self, piece: &Arc<Vec<u8>>, position: u64) {
        let Some(stretch) = self.spares.pop() else {
            return;
        };
        let job = Job {
            piece: Arc::clone(piece),
            position,
            stretch,
        };
        self.jobs.send(job).expect(IS_RUNNING);
        self.pending.push_back(position);
    }

    /// `position` is that of a real block, so a stretch that starts there was no wrong guess. It waits only for a result
    /// that could start there, because stored blocks pass faster than the helper can search them.
    pub(super) fn has_stretch_at(&mut self, position: u64) -> bool {
        while let Some(&piece) = self.pending.front()
            && piece <= position
        {
            let result = if search::reaches(position - piece) {
                Some(self.results.recv().expect(IS_RUNNING))
            } else {
                self.results.try_recv().ok()
            };
            let Some(next) = result else { break };
            self.pending.pop_front();
            self.spares.push(mem::replace(&mut self.stretch, next));
        }
        self.stretch.bits.start == position && !self.stretch.bits.is_empty()
    }
}

fn work(jobs: Receiver<Job>, results: &Sender<Stretch>) {
    for mut job in jobs {
        job.stretch.decode(&job.piece, job.position);
        if results.send(job.stretch).is_err() {
            return;
        }
    }
}
