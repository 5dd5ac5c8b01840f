//! Every flag, defined once. Those that pi has keep pi's meaning.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::{ArgAction, Parser, ValueEnum};
use qed_config::PackageSource;
use qed_llm::Thinking;

const USAGE: &str = "\
qed [OPTIONS] [@FILE]... [WORDS]...   talk to the agent; with -p or a pipe, once
       qed ask WORDS...                      one prompt, in this terminal's ongoing session
       qed resume ID [WORDS]...              go on with a session, in its own directory
       qed verify [REV|A..B|RECEIPT]         run the checks on work that is done, with no model
       qed init [--yes]                      find this project's checks, and save them
       qed spec WORDS...|status|review|...   sign a spec, and review its result once
       qed mission create|run|apply|...      run a large job in worktrees, within a budget
       qed orchestrator|cavecrew ...         have a mission planned
       qed worker|route|governance ...       take missions' tasks; see what waits and what is spent
       qed routing status|decide|policy|...  see what --model auto chooses, and why
       qed agents|skills ...                 show and check roles and skills
       qed fleet create|send|attach|...      keep named agents at work in the background
       qed install|remove|list|config ...    manage packages of extensions, skills, prompts and themes
       qed jobs [stop ID|--all]              list or stop what agents have running
       qed remote register|probe|list|...    send tasks to other hosts through ssh
       qed search [MODE] QUERY               find code; see also `qed index` and `qed retrieval`
       qed inference status|queue|serve      show who has or awaits a local model, or share it
       qed eval run|harvest|compare|...      measure models on tasks with known answers
       qed auth login|logout|list|check      sign in to providers
       qed mcp add|remove|list|login|logout  manage MCP servers
       qed import jarv|zense                 bring over what another agent kept
       qed doctor [TOPIC]                    find what is wrong with the set-up
       qed usage [session|day|week|...]      show what was spent
       qed update [--extensions|--models]    update qed, its packages, or prices and limits
       qed completions bash|zsh|fish|man     print completions for a shell, or the man page
       qed [-c] /COMMAND [ARGUMENTS]...      run a slash command; /help lists them";

/// Each subcommand that the usage names, and what it says of it.
pub fn first_words() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = USAGE.lines().filter_map(|line| line.trim().strip_prefix("qed ")?.split_once("  "));
    lines.flat_map(|(form, about)| {
        let names = form.split(' ').take(1).flat_map(|names| names.split('|'));
        names.filter(|name| !name.starts_with('[')).map(move |name| (name, about.trim()))
    })
}

const EXIT_CODES: &str =
    "Exit codes: 0 success, 1 failure or limit, 2 bad usage, 3 needs a person, 4 not verified, 130 cancelled.";

/// pi's short flags of more than one letter.
pub const LONG_SHORTS: [(&str, &str); 8] = [
    ("-nt", "--no-tools"),
    ("-xt", "--exclude-tools"),
    ("-nbt", "--no-builtin-tools"),
    ("-ne", "--no-extensions"),
    ("-ns", "--no-skills"),
    ("-np", "--no-prompt-templates"),
    ("-nc", "--no-context-files"),
    ("-na", "--no-approve"),
];

#[derive(Clone, Parser)]
#[command(name = "qed", version, about, override_usage = USAGE, after_help = EXIT_CODES)]
#[command(disable_version_flag = true, args_override_self = true, allow_negative_numbers = true)]
pub struct Flags {
    /// The `qed` program's own command line, if they come from that.
    #[arg(skip)]
    pub matches: Option<std::sync::Arc<clap::ArgMatches>>,
    /// Those that qed does not know, with their values.
    #[arg(skip)]
    pub extension_flags: Vec<(String, Option<String>)>,
    #[arg(hide = true)]
    pub words: Vec<String>,
    #[arg(hide = true, last = true)]
    pub literal_words: Vec<String>,
    /// Print the version
    #[arg(short, long, action = ArgAction::Version)]
    version: (),
    /// Work in this directory
    #[arg(short = 'C', long, value_name = "DIR", value_parser = path)]
    pub cwd: Option<PathBuf>,
    /// Override a setting for this run; keys may be dotted
    #[arg(long, alias = "config", value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Settings, credentials and sessions [default: ~/.pi/agent]
    #[arg(long, value_name = "DIR", value_parser = path)]
    pub agent_dir: Option<PathBuf>,
    /// Fetch and install nothing from the network, as with PI_OFFLINE=1
    #[arg(long)]
    offline: bool,
    /// Do not look for a newer qed, as with PI_SKIP_VERSION_CHECK=1
    #[arg(long)]
    no_update_check: bool,
    /// qed's own state [default: ~/.qed]
    #[arg(long, value_name = "DIR", value_parser = path)]
    pub state_dir: Option<PathBuf>,
    /// For work in a worktree, the checkout, which commands could write to if it lay in the temporary directory.
    #[arg(skip)]
    pub checkout: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Input and output")]
    pub io: IoFlags,
    #[command(flatten, next_help_heading = "Checks")]
    pub gate: GateFlags,
    #[command(flatten, next_help_heading = "Model")]
    pub model: ModelFlags,
    #[command(flatten, next_help_heading = "Session")]
    pub session: SessionFlags,
    #[command(flatten, next_help_heading = "Tools, safety and limits")]
    pub tools: ToolFlags,
    #[command(flatten, next_help_heading = "Context")]
    pub context: ContextFlags,
    #[command(flatten, next_help_heading = "Screen")]
    pub screen: ScreenFlags,
}

#[derive(Clone, clap::Args)]
pub struct IoFlags {
    /// Run once, and print only the answer
    #[arg(short, long)]
    pub print: bool,
    /// With `json`, print pi's events, one a line; with `rpc` or `acp`, serve a program or an editor
    #[arg(long, conflicts_with = "output_format")]
    pub mode: Option<Mode>,
    /// With `json`, print one result object; with `jsonl`, progress lines before it
    #[arg(long, value_name = "FORMAT")]
    pub output_format: Option<OutputFormat>,
    /// Print a listing or a command's answer as one JSON document
    #[arg(long, conflicts_with_all = ["mode", "output_format"])]
    pub json: bool,
    /// Take the prompt from a file
    #[arg(long, value_name = "FILE", value_parser = path)]
    pub prompt_file: Option<PathBuf>,
    /// Do not read standard input
    #[arg(long)]
    pub no_stdin: bool,
    /// Never ask a question
    #[arg(long)]
    pub non_interactive: bool,
    /// With `--mode rpc`, how long a question waits for its answer; 0 is for ever
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    pub answer_timeout: u32,
    /// Show no progress and no warnings
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show progress on standard error
    #[arg(long)]
    pub verbose: bool,
    /// Use no colours, as NO_COLOR does
    #[arg(long)]
    pub no_color: bool,
    /// Write a session as one HTML page: --export SESSION [PAGE]
    #[arg(long, value_name = "SESSION")]
    pub export: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    Text,
    Json,
    Rpc,
    Acp,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
    Jsonl,
}

#[derive(Clone, clap::Args, Default)]
pub struct GateFlags {
    /// A command or probe that must pass; the run is verified if one goes from red to green
    #[arg(long, value_name = "CHECK")]
    pub check: Vec<String>,
    /// A check whose text and output the model never sees
    #[arg(long, value_name = "CHECK|@FILE")]
    pub hidden_check: Vec<String>,
    /// Only these paths may change
    #[arg(long, value_name = "GLOB")]
    pub scope: Vec<String>,
    /// Tests or runner files that this work is meant to change
    #[arg(long, value_name = "GLOB")]
    pub unpin: Vec<String>,
}

#[derive(Clone, clap::Args)]
pub struct ModelFlags {
    /// An id or part of one, as [PROVIDER/]ID[:LEVEL]; or `auto`, to choose by past outcomes
    #[arg(short, long)]
    pub model: Option<String>,
    /// Look for the model at this provider only
    #[arg(long)]
    pub provider: Option<String>,
    /// Choose among the models that match these patterns
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',')]
    pub models: Vec<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[arg(long, visible_alias = "effort", value_name = "LEVEL")]
    pub thinking: Option<Thinking>,
    /// The key for the model that --model or --base-url names
    #[arg(long, value_name = "KEY")]
    pub api_key: Option<String>,
    /// The provider's address; alone, that of any OpenAI-compatible server
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// standard, flex, priority or ultrafast, where the provider has it
    #[arg(long, value_name = "TIER")]
    pub service_tier: Option<qed_llm::Tier>,
    /// List the models that can be used
    #[arg(long, value_name = "SEARCH", num_args = 0..=1)]
    pub list_models: Option<Option<String>>,
}

#[derive(Clone, clap::Args)]
pub struct SessionFlags {
    /// Go on with this directory's latest session
    #[arg(short = 'c', long = "continue", group = "start")]
    pub latest: bool,
    /// Pick a session from a list
    #[arg(short, long, group = "start")]
    pub resume: bool,
    /// Go on with a session, in its own directory
    #[arg(long, value_name = "PATH|ID", group = "start")]
    pub session: Option<String>,
    /// Go on with a copy of a session, here
    #[arg(long, value_name = "PATH|ID", group = "start", conflicts_with_all = ["no_session", "incognito"])]
    pub fork: Option<String>,
    /// Start afresh, and make that this terminal's session
    #[arg(long, group = "start")]
    pub new: bool,
    /// Go on with this directory's session of that id, or start it
    #[arg(long, value_name = "ID", conflicts_with_all = ["latest", "resume", "session", "new"])]
    pub session_id: Option<String>,
    /// Keep sessions in this directory
    #[arg(long, value_name = "DIR", value_parser = path)]
    pub session_dir: Option<PathBuf>,
    /// Save no session
    #[arg(long)]
    pub no_session: bool,
    /// Save nothing at all
    #[arg(long, conflicts_with_all = ["start", "session_id"])]
    pub incognito: bool,
    /// Name the session
    #[arg(short, long)]
    pub name: Option<String>,
}

#[derive(Clone, clap::Args)]
pub struct ToolFlags {
    /// The tools to offer, or changes to the usual ones, as in +grep,-write
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub tools: Option<Vec<String>>,
    /// Leave these tools out (-xt)
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub exclude_tools: Vec<String>,
    /// Start from no tools (-nt)
    #[arg(long, default_value_if("no_builtin_tools", "true", "true"))]
    pub no_tools: bool,
    /// Start from no tools but those of extensions (-nbt)
    #[arg(long)]
    pub no_builtin_tools: bool,
    /// Start no MCP servers
    #[arg(long)]
    pub no_mcp: bool,
    /// Turn off extensions, MCP, codemode and tool search, but for those that -e names (-ne)
    #[arg(long)]
    pub no_extensions: bool,
    /// Load an extension or a package: a path, npm:NAME, git:ADDRESS, a URL, builtin:mcp, builtin:codemode or builtin:tool-search
    #[arg(short, long, value_name = "SOURCE", value_parser = extension)]
    extension: Vec<String>,
    /// What needs a yes [default: risky]
    #[arg(long, value_name = "LEVEL", value_parser = ["risky", "all", "none"])]
    pub command_safety: Option<String>,
    /// What commands can reach [default: auto]
    #[arg(long, value_name = "MODE", value_parser = ["auto", "workspace", "read-only", "off"])]
    pub sandbox: Option<String>,
    /// Time limit of a shell command [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    pub timeout: Option<f64>,
    /// Stop a prompt after this many replies
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_turns: Option<u32>,
    /// Stop a prompt after this long
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    pub run_timeout: Option<f64>,
    /// Stop before the request that would take the cost past this
    #[arg(long, value_name = "USD", value_parser = positive)]
    pub max_cost: Option<f64>,
}

#[derive(Clone, clap::Args)]
pub struct ContextFlags {
    /// Replace the system prompt
    #[arg(short, long, visible_alias = "system", value_name = "TEXT|FILE", allow_hyphen_values = true)]
    pub system_prompt: Option<String>,
    /// Replace the system prompt with a file
    #[arg(long, value_name = "FILE", value_parser = path, conflicts_with = "system_prompt")]
    pub system_file: Option<PathBuf>,
    /// Add to the system prompt
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true)]
    pub append_system_prompt: Vec<String>,
    /// Load a skill, or a directory of them
    #[arg(long, value_name = "PATH", value_parser = path)]
    pub skill: Vec<PathBuf>,
    /// Load a prompt template, or a directory of them
    #[arg(long, value_name = "PATH", value_parser = path)]
    pub prompt_template: Vec<PathBuf>,
    /// Look for no skills (-ns)
    #[arg(long)]
    pub no_skills: bool,
    /// Look for no prompt templates (-np)
    #[arg(long)]
    pub no_prompt_templates: bool,
    /// Leave out AGENTS.md and its kin (-nc)
    #[arg(long)]
    pub no_context_files: bool,
    /// Leave out the project's instructions and the state of its repository
    #[arg(long)]
    no_project_context: bool,
    /// Trust this project's .pi directory for this run
    #[arg(short, long, overrides_with = "no_approve")]
    pub approve: bool,
    /// Ignore this project's .pi directory (-na)
    #[arg(long)]
    pub no_approve: bool,
}

#[derive(Clone, clap::Args)]
pub struct ScreenFlags {
    /// Scroll in qed, or in the terminal's own scrollback [default: fullscreen]
    #[arg(long, value_name = "MODE", value_parser = ["fullscreen", "regular"])]
    tui_mode: Option<String>,
    /// A theme for this run: NAME, or LIGHT/DARK
    #[arg(long, value_name = "NAME")]
    use_theme: Option<String>,
    /// Load a theme file, or a directory of them
    #[arg(long, value_name = "PATH", value_parser = path)]
    pub theme: Vec<PathBuf>,
    /// Look for no themes
    #[arg(long)]
    pub no_themes: bool,
}

/// A path in a flag starts from where qed was launched, whatever `--cwd` or a resumed session says.
fn path(text: &str) -> std::io::Result<PathBuf> {
    Ok(qed_files::resolve(&std::env::current_dir()?, text))
}

/// A built-in one's name, or else a package's source, with a path made absolute.
fn extension(text: &str) -> Result<String, String> {
    const BUILTINS: [&str; 4] = ["mcp", "codemode", "tool-search", "llama.cpp"];
    match text.strip_prefix("builtin:") {
        Some(name) if BUILTINS.contains(&name) => Ok(name.to_owned()),
        Some(_) => Err(format!("the built-in extensions are builtin:{}", BUILTINS.join(", builtin:"))),
        None => match PackageSource::parse(text, &path(".").map_err(|error| error.to_string())?)? {
            PackageSource::Path(path) => Ok(path.to_string_lossy().into()),
            _ => Ok(text.into()),
        },
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0).ok_or("give a number above zero")
}

impl ModelFlags {
    /// Whether there is a key, and nothing to say which provider may see it.
    pub fn has_stray_key(&self) -> bool {
        self.api_key.is_some() && self.model.is_none() && self.base_url.is_none() && self.models.is_empty()
    }
}

impl SessionFlags {
    pub fn saves(&self) -> bool {
        !self.no_session && !self.incognito
    }
}

impl ToolFlags {
    pub fn package_sources(&self) -> impl Iterator<Item = &str> {
        self.extension.iter().map(String::as_str).filter(|named| named.contains([':', '/']))
    }

    /// What the flags say of pi's extension `builtin:NAME`. If nothing, the settings decide.
    pub fn wants_builtin(&self, name: &str) -> Option<bool> {
        match self.extension.iter().any(|named| named == name) {
            _ if name == "mcp" && self.no_mcp => Some(false),
            true => Some(true),
            false => self.no_extensions.then_some(false),
        }
    }
}

impl Flags {
    /// `--set`, and after it the flags that are shorthand for a setting.
    pub fn overrides(&self) -> Vec<String> {
        let shorthands = [
            self.tools.timeout.map(|seconds| format!("commandTimeout={seconds}")),
            self.tools.max_turns.map(|turns| format!("maxTurns={turns}")),
            self.tools.run_timeout.map(|seconds| format!("runTimeout={seconds}")),
            self.tools.max_cost.map(|dollars| format!("maxCost={dollars}")),
            self.tools.command_safety.as_ref().map(|level| format!("commandSafety={level}")),
            self.tools.sandbox.as_ref().map(|mode| format!("sandbox={mode}")),
            self.screen.tui_mode.as_ref().map(|mode| format!("tuiMode={mode}")),
            self.screen.use_theme.as_ref().map(|name| format!("theme={}", serde_json::json!(name))),
            self.context.no_project_context.then(|| "contextFiles=global".to_owned()),
            self.context.no_project_context.then(|| "context.git=false".to_owned()),
            self.io.no_color.then(|| "color=false".to_owned()),
        ];
        self.set.iter().cloned().chain(shorthands.into_iter().flatten()).collect()
    }

    /// The flags that stand for a variable.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        let agent_dir = self.agent_dir.iter().map(|directory| ("PI_CODING_AGENT_DIR", directory.as_os_str()));
        let switches = [(self.offline, "PI_OFFLINE"), (self.no_update_check, "PI_SKIP_VERSION_CHECK")];
        agent_dir.chain(switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, name)| (name, OsStr::new("1"))))
    }

    pub fn trust(&self) -> Option<bool> {
        (self.context.approve || self.context.no_approve).then_some(self.context.approve)
    }
}
