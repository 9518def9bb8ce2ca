//! What well-known programs do with their arguments.
//!
//! Sources: each program's manual page or `--help`.

use super::packages::matches;

/// A program that starts the command in its arguments.
#[derive(Debug)]
pub(crate) struct Wrapper {
    names: &'static [&'static str],
    /// The options whose value is the next word.
    pub(crate) valued: &'static [&'static str],
    /// How many words stand between its options and the command.
    pub(crate) operands: usize,
    /// The options whose value is the directory to run in.
    pub(crate) directory: &'static [&'static str],
    /// The options whose value is a script for the shell.
    pub(crate) script: &'static [&'static str],
    pub(crate) user: UserChange,
}

#[derive(Debug, PartialEq)]
pub(crate) enum UserChange {
    None,
    /// Its first operand names the user.
    Operand,
    /// `-u` or `--user` does, or else it is root. It resets the environment unless it is told not to.
    LikeSudo,
}

const PLAIN: Wrapper = Wrapper {
    names: &[],
    valued: &[],
    operands: 0,
    directory: &[],
    script: &[],
    user: UserChange::None,
};

#[rustfmt::skip]
const WRAPPERS: &[Wrapper] = &[
    Wrapper { names: &["env"], valued: &["-u", "--unset"], directory: &["-C", "--chdir"], ..PLAIN },
    Wrapper { names: &["tini", "tini-*", "docker-init", "catatonit"], valued: &["-p", "-e"], ..PLAIN },
    Wrapper { names: &["dumb-init"], valued: &["-r", "--rewrite"], ..PLAIN },
    Wrapper { names: &["nohup", "setsid", "unbuffer", "chronic", "busybox", "with-contenv", "ddtrace-run"], ..PLAIN },
    Wrapper { names: &["opentelemetry-instrument", "prlimit", "vglrun"], ..PLAIN },
    Wrapper { names: &["setpriv"], valued: &["--reuid", "--regid", "--groups"], ..PLAIN },
    Wrapper { names: &["time"], valued: &["-f", "-o"], ..PLAIN },
    Wrapper { names: &["timeout"], valued: &["-s", "--signal", "-k", "--kill-after"], operands: 1, ..PLAIN },
    Wrapper { names: &["nice", "ionice"], valued: &["-n", "-c"], ..PLAIN },
    Wrapper { names: &["stdbuf"], valued: &["-i", "-o", "-e"], ..PLAIN },
    Wrapper { names: &["taskset", "chrt"], operands: 1, ..PLAIN },
    Wrapper { names: &["numactl"], valued: &["-N", "-m", "-C", "-i", "-p"], ..PLAIN },
    Wrapper { names: &["flock"], valued: &["-w", "-E"], operands: 1, script: &["-c"], ..PLAIN },
    Wrapper { names: &["xargs"], valued: &["-n", "-P", "-I", "-d", "-a", "-L"], ..PLAIN },
    Wrapper { names: &["xvfb-run"], valued: &["-s", "-n", "-e", "-f", "-w"], ..PLAIN },
    Wrapper { names: &["gosu", "su-exec", "s6-setuidgid"], operands: 1, user: UserChange::Operand, ..PLAIN },
    Wrapper { names: &["su"], valued: &["-s"], operands: 1, script: &["-c"], user: UserChange::Operand, ..PLAIN },
    Wrapper { names: &["sudo", "runuser"], valued: &["-u", "--user", "-g"], script: &["-c"], user: UserChange::LikeSudo, ..PLAIN },
    Wrapper { names: &["mpirun", "mpiexec", "orterun", "horovodrun", "srun"],
              valued: &["-n", "-np", "-N", "-H", "--host", "--hostfile", "-hostfile", "-x", "--bind-to", "--map-by"],
              directory: &["-wdir", "--wdir"], ..PLAIN },
    Wrapper { names: &["nsys"], valued: &["-o", "-t", "-f"], operands: 1, ..PLAIN },
    Wrapper { names: &["ncu", "nvprof", "compute-sanitizer", "cuda-memcheck", "strace"], valued: &["-o", "--set", "--tool"], ..PLAIN },
];

pub(crate) fn wrapper(name: &str) -> Option<&'static Wrapper> {
    WRAPPERS.iter().find(|row| matches(row.names, name))
}

/// What a program is to a start, if it neither wraps a command nor runs the image's CUDA code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It prepares or reports, and is never why a pod asks for a GPU.
    Chore,
    /// It writes or removes files that its arguments name.
    Editor,
    /// It writes to the place in its last argument.
    Copier,
    /// It writes below the working directory, or where an option says.
    Unpacker,
    /// It installs software, if one of [`INSTALL_WORDS`] is among its arguments.
    Installer,
    /// It builds software.
    Builder,
    /// It changes where the loader looks.
    LoaderTool,
    /// It keeps the container alive for whatever people start in it.
    Host,
    /// It runs code of its own language, which is not read.
    Runtime,
    /// It is an engine with no CUDA kernels.
    Graphics,
    /// It is one if an argument has one of [`GPU_VIDEO_WORDS`].
    Video,
}

#[rustfmt::skip]
const KINDS: &[(Kind, &[&str])] = &[
    (Kind::Chore, &[
        "awk", "base64", "bc", "chgrp", "chmod", "chown", "clear", "cmp", "cut", "date", "dcgmi", "df", "diff", "dig", "du",
        "egrep", "envsubst", "expr", "file", "find", "free", "getent", "getopt", "grep", "groupadd", "groupmod", "groups",
        "gzip", "head", "hostname", "ibstat", "ibv_*", "ifconfig", "ip", "jq", "kill", "kubectl", "ldd", "locale",
        "locale-gen", "logger", "ls", "lsb_release", "lscpu", "lspci", "md5sum", "mesg", "mkdir", "mkfifo", "mktemp", "nc",
        "netstat", "nproc", "nslookup", "nvidia-smi", "pg_isready", "pgrep", "ping", "pkill", "printenv", "ps", "psql",
        "redis-cli", "redis-server", "rmdir", "seq", "sha256sum", "sort", "ss", "ssh-keygen", "ssh-keyscan", "stat", "sync",
        "sysctl", "touch", "tput", "tr", "ts", "tty", "uniq", "update-ca-certificates", "uptime", "useradd", "userdel",
        "usermod", "wc", "whoami", "yq", "hf", "huggingface-cli", "tensorboard",
    ]),
    (Kind::Editor, &["curl", "rm", "sed", "tee", "wget"]),
    (Kind::Copier, &["aws", "azcopy", "cp", "gcloud", "gsutil", "ln", "mc", "mv", "rclone", "rsync", "s5cmd", "scp"]),
    (Kind::Unpacker, &["git", "tar", "unzip"]),
    (Kind::Installer, &["apk", "apt", "apt-get", "dnf", "dpkg", "easy_install", "microdnf", "pip", "pip2*", "pip3*", "pipx", "rpm", "yum"]),
    (Kind::Builder, &["cargo", "cmake", "g++", "gcc", "make", "ninja", "nvcc", "pip-sync"]),
    (Kind::LoaderTool, &["ldconfig", "patchelf", "update-alternatives"]),
    (Kind::Host, &[
        "code-server", "cron", "crond", "init", "nginx", "openvscode-server", "pause", "runsvdir", "s6-svscan", "service",
        "slurmd", "sshd", "supervisord", "systemd", "tmux", "ttyd", "watch",
    ]),
    (Kind::Runtime, &["R", "Rscript", "bun", "deno", "dotnet", "java", "julia", "node", "npm", "npx", "perl", "php", "ruby", "yarn"]),
    (Kind::Graphics, &["Xorg", "Xvfb", "blender", "dcgm-exporter", "glxgears", "gst-launch-*", "nvtop", "vulkaninfo"]),
    (Kind::Video, &["ffmpeg", "ffprobe"]),
];

pub(crate) fn kind(name: &str) -> Option<Kind> {
    let row = KINDS.iter().find(|(_, names)| matches(names, name))?;
    Some(row.0)
}

/// Whether it uses the GPU, if at all, with none of the image's kernels.
pub(crate) fn is_graphics(name: &str) -> bool {
    matches!(kind(name), Some(Kind::Graphics | Kind::Video))
}

#[rustfmt::skip]
pub(crate) const INSTALL_WORDS: &[&str] = &[
    "-i", "add", "create", "develop", "dist-upgrade", "install", "remove", "sync", "uninstall", "update", "upgrade",
];

/// Of git's subcommands, those that replace files in a checkout.
pub(crate) const CHECKOUT_WORDS: &[&str] =
    &["apply", "checkout", "merge", "pull", "reset", "switch"];

/// For these, `python -m NAME` is `NAME`.
pub(crate) const ALSO_MODULES: &[&str] = &["conda", "pip", "poetry", "tensorboard", "uv"];

/// Sourcing one only defines `conda` and its like.
pub(crate) const HARMLESS_SCRIPTS: &[&str] =
    &["bash_completion", "conda.sh", "mamba.sh", "micromamba.sh"];
pub(crate) const SYSTEM_DESCRIPTIONS: &[&str] = &["lsb-release", "os-release"];

pub(crate) const GPU_VIDEO_WORDS: &[&str] = &["cuda", "cuvid", "hwaccel", "npp", "nvdec", "nvenc"];

/// A file with one of these endings holds no code, so copying it changes no start.
#[rustfmt::skip]
pub(crate) const DATA_ENDINGS: &[&str] = &[
    ".bin", ".cfg", ".ckpt", ".conf", ".csv", ".gguf", ".ini", ".json", ".jsonl", ".log", ".mp4", ".onnx", ".parquet",
    ".pt", ".safetensors", ".toml", ".txt", ".yaml", ".yml",
];

/// Variables that Kubernetes, the container runtime, a job's controller or the shell sets after a pod was judged.
#[rustfmt::skip]
const SET_LATER: &[&str] = &[
    "BASH", "BASHPID", "BASH_ARG*", "BASH_LINENO", "BASH_REMATCH", "BASH_VERS*", "CUDA_VISIBLE_DEVICES", "EPOCH*", "FUNCNAME",
    "GROUPS", "GROUP_RANK", "HOSTNAME", "HOSTTYPE", "JOB_COMPLETION_INDEX", "KUBERNETES_*", "LINENO", "LOCAL_RANK", "LWS_*",
    "MACHTYPE", "MAPFILE", "MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "NVIDIA_VISIBLE_DEVICES", "OMPI_*", "OPTARG", "OPTIND",
    "OSTYPE", "PET_*", "PIPESTATUS", "PPID", "RANDOM", "RANK", "RAY_*", "REPLY", "SECONDS", "SHELL", "SHLVL", "TF_CONFIG",
    "WORLD_SIZE",
];

pub(crate) fn is_set_later(variable: &str) -> bool {
    matches(SET_LATER, variable) || variable.contains("_SERVICE_")
}
