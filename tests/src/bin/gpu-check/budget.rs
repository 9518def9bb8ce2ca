//! Keeps the whole check within its time, and each child process within its deadline.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(5);

/// A process that hangs inside the kernel's driver does not end when it is killed, so we do not wait for long.
const TIME_TO_DIE: Duration = Duration::from_secs(1);

/// Of each stream only the end is kept. The probe's answer for a large machine is some kilobytes.
const KEPT_BYTES: u64 = 1 << 20;

pub(crate) struct Budget {
    end: Instant,
    pub(crate) deadline: Duration,
}

pub(crate) enum Ending {
    Exited(Output),
    /// It was killed at its own deadline.
    TimedOut,
    /// It was not started, or the budget ran out before it ended.
    NotRun,
}

pub(crate) struct Output {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Budget {
    pub(crate) fn start(whole: Duration, deadline: Duration) -> Self {
        let end = Instant::now() + whole;
        Self { end, deadline }
    }

    pub(crate) fn left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    pub(crate) fn run(&self, command: &mut Command) -> io::Result<Ending> {
        self.run_within(self.deadline, command)
    }

    pub(crate) fn run_within(
        &self,
        deadline: Duration,
        command: &mut Command,
    ) -> io::Result<Ending> {
        let left = self.left();
        if left.is_zero() {
            return Ok(Ending::NotRun);
        }
        // A pipe would stay open for as long as any grandchild lives.
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        command.stdin(Stdio::null());
        command.stdout(stdout.try_clone()?);
        command.stderr(stderr.try_clone()?);
        let mut child = command.spawn()?;

        if let Some(status) = wait(&mut child, deadline.min(left))? {
            return Ok(Ending::Exited(Output {
                status,
                stdout: end_of(stdout)?,
                stderr: end_of(stderr)?,
            }));
        }
        child.kill()?;
        wait(&mut child, TIME_TO_DIE)?;
        if deadline < left {
            Ok(Ending::TimedOut)
        } else {
            Ok(Ending::NotRun)
        }
    }

    /// `None` if the time runs out. The work then goes on unseen until the program ends.
    pub(crate) fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        if self.left().is_zero() {
            return None;
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(work()).is_ok());
        receiver.recv_timeout(self.left()).ok()
    }
}

impl Output {
    /// The last line that it complained with, or else how it ended.
    pub(crate) fn last_words(&self) -> String {
        let complaint = last_line(&self.stderr).or(last_line(&self.stdout));
        complaint.map_or(self.status.to_string(), str::to_owned)
    }
}

pub(crate) fn last_line(text: &str) -> Option<&str> {
    text.lines().map(str::trim).rfind(|line| !line.is_empty())
}

fn wait(child: &mut Child, patience: Duration) -> io::Result<Option<ExitStatus>> {
    let until = Instant::now() + patience;
    loop {
        let status = child.try_wait()?;
        if status.is_some() || Instant::now() >= until {
            return Ok(status);
        }
        thread::sleep(POLL);
    }
}

fn end_of(mut file: File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(KEPT_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(KEPT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
