//! Python's launchers, its environment managers, and the libraries that run commands or are engines without kernels.
//!
//! Sources: each tool's `--help` and entry points.

use super::packages::matches;
use cudafit_facts::software::is_known;

/// A Python program that runs other Python code.
#[derive(Debug)]
pub(crate) struct Launcher {
    /// Those of its commands and of its modules.
    names: &'static [&'static str],
    /// The top-level name that its command imports. Another program of the same name imports something else.
    library: &'static str,
    /// It launches only with one of these among its arguments, if there are any.
    subcommands: &'static [&'static str],
    pub(crate) runs: Runs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runs {
    /// The script or module in its arguments.
    Script,
    /// An application that is named as `module:attribute`.
    Application,
    /// Code that is sent to it, or that it finds by itself, in its own Python.
    UnseenCode,
    /// Whatever people ask of it, in any environment.
    Anything,
    Nothing,
}

const fn row(
    library: &'static str,
    names: &'static [&'static str],
    subcommands: &'static [&'static str],
    runs: Runs,
) -> Launcher {
    Launcher {
        names,
        library,
        subcommands,
        runs,
    }
}

#[rustfmt::skip]
const LAUNCHERS: &[Launcher] = &[
    row("torch", &["torchrun", "torch.distributed.run", "torch.distributed.launch"], &[], Runs::Script),
    row("accelerate", &["accelerate"], &["launch"], Runs::Script),
    row("accelerate", &["accelerate-launch", "accelerate.commands.launch"], &[], Runs::Script),
    row("deepspeed", &["deepspeed", "deepspeed.launcher.*"], &[], Runs::Script),
    row("colossalai", &["colossalai"], &["run"], Runs::Script),
    row("composer", &["composer"], &[], Runs::Script),
    row("paddle", &["paddle.distributed.launch"], &[], Runs::Script),
    row("streamlit", &["streamlit"], &["run"], Runs::Script),
    row("chainlit", &["chainlit"], &["run"], Runs::Script),
    row("gradio", &["gradio"], &[], Runs::Script),
    row("fastapi", &["fastapi"], &["run", "dev"], Runs::Script),
    row("coverage", &["coverage"], &["run"], Runs::Script),
    row("debugpy", &["debugpy"], &[], Runs::Script),
    row("mpi4py", &["mpi4py"], &[], Runs::Script),
    row("IPython", &["ipython", "IPython"], &[], Runs::Script),
    row("", &["cProfile", "pdb", "profile", "trace"], &[], Runs::Script),
    row("gunicorn", &["gunicorn"], &[], Runs::Application),
    row("uvicorn", &["uvicorn"], &[], Runs::Application),
    row("hypercorn", &["hypercorn"], &[], Runs::Application),
    row("daphne", &["daphne"], &[], Runs::Application),
    row("granian", &["granian"], &[], Runs::Application),
    row("waitress", &["waitress-serve", "waitress"], &[], Runs::Application),
    row("flask", &["flask"], &["run"], Runs::Application),
    row("celery", &["celery"], &["worker"], Runs::Application),
    row("ray", &["serve"], &["run"], Runs::Application),
    row("ray", &["ray"], &["start"], Runs::UnseenCode),
    row("dask", &["dask"], &["worker"], Runs::UnseenCode),
    row("dask_cuda", &["dask-cuda-worker"], &[], Runs::UnseenCode),
    row("wandb", &["wandb"], &["agent"], Runs::UnseenCode),
    row("rq", &["rq"], &["worker"], Runs::UnseenCode),
    row("pytest", &["pytest"], &[], Runs::UnseenCode),
    row("", &["unittest"], &[], Runs::UnseenCode),
    row("ts", &["torchserve"], &[], Runs::UnseenCode),
    row("", &["jupyter*", "notebook", "ipykernel*", "papermill", "marimo"], &[], Runs::Anything),
    row("", &["http.server"], &[], Runs::Anything),
    row("", &["compileall", "ensurepip", "json.tool", "site", "sysconfig", "tensorboard.main", "venv", "zipfile"], &[], Runs::Nothing),
];

impl Launcher {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        LAUNCHERS.iter().find(|row| matches(row.names, name))
    }

    pub(crate) fn may_launch(&self, arguments: &[String]) -> bool {
        let mut words = arguments.iter();
        self.subcommands.is_empty()
            || words.any(|word| self.subcommands.contains(&word.as_str()) || !is_known(word))
    }

    /// `None` for a module of the standard library, and for a family of tools.
    pub(crate) fn library(&self) -> Option<&'static str> {
        Some(self.library).filter(|name| !name.is_empty())
    }
}

/// The options after which a launcher names an application, and a directory to find it in.
pub(crate) const APPLICATION_OPTIONS: &[&str] = &["-A", "--app"];
pub(crate) const APPLICATION_DIR_OPTIONS: &[&str] =
    &["--app-dir", "--chdir", "--pythonpath", "--workdir"];

/// After these a Python file is the application's configuration.
pub(crate) const CONFIGURATION_OPTIONS: &[&str] =
    &["-c", "--cfg", "--config", "--config-file", "--config_file"];

pub(crate) fn is_conda(name: &str) -> bool {
    matches!(name, "conda" | "mamba" | "micromamba")
}

/// A tool that runs a command in a project's own environment.
#[derive(Debug)]
pub(crate) struct ProjectTool {
    name: &'static str,
    /// Below the project's directory.
    pub(crate) environment: &'static str,
    /// `run` first brings the environment up to date, unless one of these options is given. With none it never does.
    pub(crate) keeps_environment: &'static [&'static str],
    /// Whether the environment may as well lie in a cache of the tool's.
    pub(crate) may_keep_it_elsewhere: bool,
}

#[rustfmt::skip]
const PROJECT_TOOLS: &[ProjectTool] = &[
    ProjectTool { name: "uv", environment: ".venv", keeps_environment: &["--no-sync"], may_keep_it_elsewhere: false },
    ProjectTool { name: "pixi", environment: ".pixi/envs/default", keeps_environment: &["--no-install", "--as-is"], may_keep_it_elsewhere: false },
    ProjectTool { name: "poetry", environment: ".venv", keeps_environment: &[], may_keep_it_elsewhere: true },
    ProjectTool { name: "pdm", environment: ".venv", keeps_environment: &[], may_keep_it_elsewhere: true },
    ProjectTool { name: "pipenv", environment: ".venv", keeps_environment: &[], may_keep_it_elsewhere: true },
];

pub(crate) fn project_tool(name: &str) -> Option<&'static ProjectTool> {
    PROJECT_TOOLS.iter().find(|tool| tool.name == name)
}

/// The options of `run` whose value is the next word.
#[rustfmt::skip]
pub(crate) const VALUED_RUN_OPTIONS: &[&str] = &[
    "-C", "-e", "-n", "-p", "-r", "--cwd", "--directory", "--env-file", "--environment", "--extra", "--group",
    "--manifest-path", "--name", "--package", "--prefix", "--project", "--python", "--root-prefix", "--with",
    "--with-requirements",
];

/// Libraries that compile their kernels as they run, or that call the driver themselves.
#[rustfmt::skip]
const JIT_FRONT_ENDS: &[&str] = &[
    "cuda", "cutlass", "numba", "numba_cuda", "pycuda", "pyopencl", "taichi", "tensorrt*", "tinygrad", "triton", "tvm",
];

pub(crate) fn is_jit_front_end(top: &str) -> bool {
    matches(JIT_FRONT_ENDS, top)
}

/// Whether applications load their own kernel files through it.
pub(crate) fn is_driver_binding(top: &str) -> bool {
    matches!(top, "cuda" | "pycuda")
}

/// The library without which a front end compiles only for the processor. Many have numba for that alone.
pub(crate) fn gpu_compiler_of(top: &str) -> Option<&'static str> {
    (top == "numba").then_some("nvvm")
}

/// Libraries that draw, compute or encode video on the GPU with none of the image's kernels.
#[rustfmt::skip]
const GRAPHICS_LIBRARIES: &[&str] = &["OpenGL", "bpy", "ffmpeg", "ffmpy", "moderngl", "pyrender", "vulkan", "wgpu"];

pub(crate) fn is_graphics(top: &str) -> bool {
    GRAPHICS_LIBRARIES.contains(&top)
}

/// Libraries that an application imports in order to start commands.
const COMMAND_RUNNERS: &[&str] = &["delegator", "invoke", "pexpect", "plumbum", "sarge", "sh"];

pub(crate) fn runs_commands(top: &str) -> bool {
    COMMAND_RUNNERS.contains(&top)
}
