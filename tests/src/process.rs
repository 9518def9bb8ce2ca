//! Child processes that end with their owner, and the ports that they listen on.

use std::{
    fs::File,
    io::Write,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// Below the range that outgoing connections take theirs from.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        (12_000 + (std::process::id().wrapping_mul(997) + TAKEN.fetch_add(1, Relaxed)) % 18_000)
            as u16
    };
    std::iter::repeat_with(next)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// Once this is set, processes are started so that they can outlive us, and their ids are written here.
pub static LEDGER: std::sync::OnceLock<File> = std::sync::OnceLock::new();

pub struct Process {
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(mut command: Command, log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        if LEDGER.get().is_some() {
            command.process_group(0);
        }
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        if let Some(mut ledger) = LEDGER.get() {
            writeln!(ledger, "{}", child.id()).unwrap();
        }
        Self {
            command,
            child,
            log: log.to_owned(),
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for a sign of life, and fails at once if the process ends.
    pub fn wait_for(&mut self, what: &str, mut is_up: impl FnMut() -> bool) {
        crate::until(what, || {
            assert_eq!(
                self.exit_status(),
                None,
                "it ended while we waited for {what}"
            );
            is_up()
        });
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn terminate(&self) {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())])).success();
    }

    pub fn restart(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
    }

    /// A line of `/proc/PID/status`, such as `VmRSS` or its peak `VmHWM`.
    pub fn memory_mib(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Also through a wrapper.
    fn runs_our_program(&self) -> bool {
        let mut words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        words.any(|word| {
            let name = Path::new(word).file_name().unwrap_or_default();
            Path::new(word).is_file() && name.to_string_lossy().contains("cudafit")
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let had_ended = self.exit_status().is_some();
        self.kill();
        let is_ours = self.runs_our_program();
        if std::thread::panicking() && (is_ours || had_ended) {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- {}\n{}",
                self.log.display(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub fn run(command: &mut Command) -> Output {
    run_with(command, b"")
}

pub fn run_with(command: &mut Command, input: &[u8]) -> Output {
    let child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output {
        status: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}
