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

pub(super) const MAX_JOBS: usize = PIECES / 2;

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
    /// It gets its thread with the first job, since most streams never have one.
    pub(super) unstarted: Option<Worker>,
    /// The positions of the jobs whose results have not been taken.
    pending: VecDeque<u64>,
    /// The last result that was taken.
    pub(super) stretch: Stretch,
    /// One for each job that it can still take. Their memory is used again, because fresh pages are slow.
    spares: Vec<Stretch>,
}

impl Helper {
    pub(super) fn new() -> Self {
        let (jobs_in, jobs_out) = channel();
        let (results_in, results_out) = channel();
        Self {
            jobs: jobs_in,
            results: results_out,
            unstarted: Some(Worker {
                jobs: jobs_out,
                results: results_in,
            }),
            pending: VecDeque::new(),
            stretch: Stretch::default(),
            spares: Vec::from_iter((0..MAX_JOBS).map(|_| Stretch::default())),
        }
    }

    /// It declines while its results are not asked for, as in a long run of stored blocks.
    pub(super) fn offer(&mut self, piece: &Arc<Vec<u8>>, position: u64) {
        let Some(stretch) = self.spares.pop() else {
            return;
        };
        if let Some(worker) = self.unstarted.take() {
            thread::spawn(move || while worker.do_next_job() {});
        }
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

/// The helper's own side of the channels.
pub(super) struct Worker {
    jobs: Receiver<Job>,
    results: Sender<Stretch>,
}

impl Worker {
    /// It waits for one, and gives `false` once the decoder is gone.
    pub(super) fn do_next_job(&self) -> bool {
        let Ok(mut job) = self.jobs.recv() else {
            return false;
        };
        job.stretch.decode(&job.piece, job.position);
        self.results.send(job.stretch).is_ok()
    }
}
