//! Every setting, with its type and default. A new setting is one line here and one in `docs/settings.md`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::display::*;
use crate::{CommandSafety, PackageEntry, SandboxLevel, keys, values};

const MIB: u64 = 1 << 20;

/// Declares JSON objects whose fields are written `name: Type = default`.
macro_rules! sections {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty = $default:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    )*};
}

sections! {
    Settings {
        default_provider: Option<String> = None,
        default_model: Option<String> = None,
        #[serde(deserialize_with = "values::thinking_level")]
        default_thinking_level: Option<String> = None,
        /// By `provider/id`.
        #[serde(deserialize_with = "values::thinking_levels")]
        model_thinking_levels: BTreeMap<String, String> = BTreeMap::new(),
        thinking_budgets: ThinkingBudgets = ThinkingBudgets::default(),
        /// The model that each class of role uses.
        model_classes: BTreeMap<String, String> = BTreeMap::new(),
        /// By role.
        role_limits: BTreeMap<String, RoleLimits> = BTreeMap::new(),
        enabled_models: Vec<String> = Vec::new(),
        #[serde(deserialize_with = "values::any_case")]
        transport: Transport = Transport::Auto,
        /// By provider.
        service_tiers: BTreeMap<String, String> = BTreeMap::new(),
        /// By provider.
        oauth_client_ids: BTreeMap<String, String> = BTreeMap::new(),
        #[serde(deserialize_with = "values::dollars")]
        max_cost: Option<f64> = None,
        tool_repair: ToolRepair = ToolRepair::default(),
        governor: Governor = Governor::default(),
        inference: Inference = Inference::default(),

        #[serde(deserialize_with = "values::any_case")]
        steering_mode: Delivery = Delivery::OneAtATime,
        #[serde(deserialize_with = "values::any_case")]
        follow_up_mode: Delivery = Delivery::OneAtATime,
        /// Whether steering cuts a streaming reply and skips the calls not yet started.
        steering_interrupts: bool = true,
        repeat_limit: RepeatLimit = RepeatLimit::default(),
        max_turns: Option<u32> = None,
        #[serde(with = "values::optional_seconds")]
        run_timeout: Option<Duration> = None,

        /// A list for [`select_tools`](crate::select_tools).
        default_tools: Option<Vec<String>> = None,
        /// Off for every agent and feature, unless `--tools` names them.
        disabled_tools: Vec<String> = Vec::new(),
        /// Paths and patterns, and pi's `-builtin:NAME` and `+builtin:NAME`.
        extensions: Vec<String> = Vec::new(),
        #[serde(with = "values::seconds")]
        extension_timeout: Duration = Duration::from_secs(120),
        codemode: CodemodeSettings = CodemodeSettings::default(),
        #[serde(with = "values::seconds")]
        command_timeout: Duration = Duration::from_secs(120),
        tool_output: ToolOutput = ToolOutput::default(),
        /// In a loaded [`Config`](crate::Config), `~` is expanded.
        #[serde(serialize_with = "values::lossy_path")]
        shell_path: Option<PathBuf> = None,
        shell_command_prefix: Option<String> = None,

        /// In a loaded [`Config`](crate::Config), absolute.
        #[serde(serialize_with = "values::lossy_path")]
        session_dir: Option<PathBuf> = None,
        compaction: CompactionSettings = CompactionSettings::default(),

        #[serde(deserialize_with = "values::any_case")]
        default_project_trust: TrustPolicy = TrustPolicy::Ask,
        #[serde(deserialize_with = "values::any_case")]
        context_files: ContextFiles = ContextFiles::Inject,
        context: ContextSettings = ContextSettings::default(),
        images: Images = Images::default(),
        /// Paths and patterns as written; [`Resources`](crate::Resources) resolves them.
        skills: Vec<String> = Vec::new(),
        prompts: Vec<String> = Vec::new(),
        enable_skill_commands: bool = true,
        /// As written; [`Config::packages`](crate::Config::packages) resolves them.
        packages: Vec<PackageEntry> = Vec::new(),
        /// A program and its first arguments.
        npm_command: Vec<String> = Vec::new(),

        http_proxy: Option<String> = None,
        #[serde(deserialize_with = "values::milliseconds_or_disabled")]
        http_idle_timeout_ms: u64 = 300_000,
        retry: RetrySettings = RetrySettings::default(),

        /// The operator's caps on every mission, by the name of a budget.
        governance: BTreeMap<String, f64> = BTreeMap::new(),
        missions: Missions = Missions::default(),
        routing: Routing = Routing::default(),
        cluster: Cluster = Cluster::default(),
        fleet: Fleet = Fleet::default(),
        spec: Spec = Spec::default(),

        checks: Vec<String> = Vec::new(),
        #[serde(with = "values::seconds")]
        check_timeout: Duration = Duration::from_secs(600),

        #[serde(deserialize_with = "values::any_case")]
        command_safety: CommandSafety = CommandSafety::Risky,
        auditor: Auditor = Auditor::default(),
        #[serde(deserialize_with = "values::any_case")]
        sandbox: SandboxLevel = SandboxLevel::Auto,
        sandbox_paths: SandboxPaths = SandboxPaths::default(),
        subagents: Subagents = Subagents::default(),
        undo: Undo = Undo::default(),
        index: IndexSettings = IndexSettings::default(),
        run_process: RunProcess = RunProcess::default(),
        /// By name.
        toolkit: BTreeMap<String, ToolkitScript> = BTreeMap::new(),
        web: WebSettings = WebSettings::default(),

        notices: Notices = Notices::default(),

        color: bool = true,
        /// A name, or `LIGHT/DARK`.
        theme: String = "system".into(),
        themes: Vec<String> = Vec::new(),
        #[serde(deserialize_with = "values::any_case")]
        tui_mode: TuiMode = TuiMode::Fullscreen,
        quiet_startup: QuietStartup = QuietStartup::No,
        borders: bool = true,
        hide_thinking_block: bool = false,
        #[serde(deserialize_with = "values::any_case")]
        tool_call_display: ToolCallDisplay = ToolCallDisplay::Auto,
        #[serde(deserialize_with = "values::any_case")]
        read_only_command_display: ReportDisplay = ReportDisplay::Auto,
        tool_output_display_lines: usize = 5,
        turn_summary: bool = true,
        output_pad: usize = 1,
        editor_padding_x: usize = 0,
        autocomplete_max_visible: usize = 8,
        external_editor: Option<String> = None,
        #[serde(deserialize_with = "values::any_case")]
        double_escape_action: DoubleEscape = DoubleEscape::Tree,
        #[serde(deserialize_with = "values::any_case")]
        tree_filter_mode: TreeFilter = TreeFilter::Default,
        branch_summary: BranchSummary = BranchSummary::default(),
        #[serde(deserialize_with = "values::any_case")]
        fullscreen_exit_output: ExitOutput = ExitOutput::Transcript,
        #[serde(deserialize_with = "values::any_case")]
        fullscreen_scrollbar: Scrollbar = Scrollbar::Auto,
        fullscreen_copy_on_select: bool = true,
        fullscreen_wheel_scroll_lines: Auto<usize> = Auto::Auto,
        terminal: TerminalSettings = TerminalSettings::default(),
        notify: Notify = Notify::default(),
    }

    TerminalSettings {
        show_images: bool = true,
        image_width_cells: usize = 60,
        images: Auto<ImageProtocol> = Auto::Auto,
        hyperlinks: Auto<bool> = Auto::Auto,
        true_color: Auto<bool> = Auto::Auto,
        show_terminal_progress: bool = false,
    }

    Notify {
        enabled: bool = true,
        /// How long a run must have taken for its end to be news.
        #[serde(with = "values::seconds")]
        after: Duration = Duration::from_secs(15),
    }

    Missions {
        /// What this machine offers to a task's `needs`.
        labels: Vec<String> = Vec::new(),
        stall_turns: u32 = 60,
        /// The model that takes over a task that has stalled.
        escalate_to: Option<String> = None,
    }

    Routing {
        /// The least share of its tasks that a strategy must get verified.
        min_success: f64 = 0.2,
        trials: bool = true,
    }

    Cluster {
        /// Temporal's. With none, missions run on this machine.
        address: Option<String> = None,
        git_remote: Option<String> = None,
        namespace: String = "default".into(),
        client_cert: Option<PathBuf> = None,
        client_key: Option<PathBuf> = None,
        api_key_file: Option<PathBuf> = None,
        ca_cert: Option<PathBuf> = None,
        server_name: Option<String> = None,
        /// How long a worker may be silent before its jobs go to others.
        #[serde(with = "values::seconds")]
        lease: Duration = Duration::from_secs(60),
        /// The length of history at which a workflow continues as new.
        history_events: u32 = 10_000,
    }

    Spec {
        required: bool = false,
    }

    Fleet {
        /// How long an agent's events and answered messages are kept, if not until it is destroyed.
        keep_days: Option<f64> = None,
    }

    BranchSummary {
        skip_prompt: bool = false,
    }

    Notices {
        cache_misses: bool = false,
    }

    ToolRepair {
        enabled: bool = true,
        #[serde(deserialize_with = "values::any_case")]
        protocol: ToolProtocol = ToolProtocol::Auto,
    }

    Governor {
        enabled: bool = true,
    }

    Inference {
        /// By provider, for a local server that does not state its own number.
        slots: BTreeMap<String, NonZeroU32> = BTreeMap::new(),
    }

    Auditor {
        enabled: bool = false,
        /// By default, the conversation's.
        model: Option<String> = None,
        auto_approve: bool = false,
    }

    /// As written: relative ones start from the workspace.
    SandboxPaths {
        writable: Vec<String> = Vec::new(),
        readable: Vec<String> = Vec::new(),
        hidden: Vec<String> = Vec::new(),
    }

    RoleLimits {
        max_turns: Option<NonZeroU32> = None,
        max_tool_calls: Option<NonZeroU32> = None,
        max_seconds: Option<NonZeroU32> = None,
    }

    Subagents {
        max_parallel: usize = 100,
        max_depth: usize = 4,
        #[serde(with = "values::seconds")]
        timeout: Duration = Duration::from_secs(600),
        /// Ignored paths that a worktree needs.
        carry: Vec<String> = Vec::new(),
    }

    Undo {
        enabled: bool = true,
        max_bytes: u64 = 1024 * MIB,
    }

    WebSettings {
        /// Engines, in the order in which they are tried.
        search: Vec<String> = vec!["searxng".into(), "duckduckgo".into()],
        /// By name: changes to a built-in engine, or a whole new one.
        engines: BTreeMap<String, serde_json::Value> = BTreeMap::new(),
        /// Unless it is empty, the only hosts that are fetched.
        allow: Vec<String> = Vec::new(),
        deny: Vec<String> = Vec::new(),
        allow_private: Vec<String> = Vec::new(),
        render: bool = true,
        browser: Option<String> = None,
        #[serde(with = "values::seconds")]
        timeout: Duration = Duration::from_secs(20),
    }

    IndexSettings {
        embeddings: bool = true,
        /// An id at the hub, a folder, or the name that `endpoint` knows.
        model: String = "ibm-granite/granite-embedding-30m-english".into(),
        hub: Option<String> = None,
        endpoint: Option<String> = None,
        api_key_env: Option<String> = None,
        allow_remote: bool = false,
        query_prefix: String = String::new(),
        passage_prefix: String = String::new(),
        background: bool = true,
    }

    RunProcess {
        allow: Vec<String> = Vec::new(),
        /// Names of the variables that are passed on.
        env: Vec<String> = Vec::new(),
    }

    ToolkitScript {
        /// As written: a relative one starts from the agent directory.
        path: String = String::new(),
        description: String = String::new(),
        aliases: Vec<String> = Vec::new(),
        runner: Option<String> = None,
    }

    /// Thinking tokens for each level, where they differ from the adapter's own.
    ThinkingBudgets {
        minimal: Option<u64> = None,
        low: Option<u64> = None,
        medium: Option<u64> = None,
        high: Option<u64> = None,
    }

    /// How often a call may repeat without progress.
    RepeatLimit {
        warn: u32 = 4,
        stop: u32 = 8,
    }

    CodemodeSettings {
        #[serde(deserialize_with = "values::any_case")]
        mode: CodemodeMode = CodemodeMode::On,
        /// Tokens of the system prompt for the signatures of tools that are not declared.
        inline_budget: usize = 0,
    }

    /// How much of a long output the model sees, and how much is kept for it to page.
    ToolOutput {
        head_chars: usize = 8_000,
        tail_chars: usize = 16_000,
        store_bytes: u64 = 64 * MIB,
    }

    CompactionSettings {
        enabled: bool = true,
        reserve_tokens: u64 = 16_384,
        keep_recent_tokens: u64 = 20_000,
        /// By `provider/id`.
        model_overrides: BTreeMap<String, CompactionOverride> = BTreeMap::new(),
    }

    CompactionOverride {
        reserve_tokens: Option<u64> = None,
        keep_recent_tokens: Option<u64> = None,
    }

    /// Caps and switches for what joins a prompt.
    ContextSettings {
        /// For each instruction file.
        max_file_chars: usize = 64_000,
        system_files: bool = true,
        skills: bool = true,
        max_skills: usize = 200,
        templates: bool = true,
        date: bool = true,
        git: bool = true,
        git_commits: usize = 5,
        git_status_lines: usize = 20,
        max_attachment_bytes: u64 = 10 * MIB,
        max_stdin_bytes: u64 = 10 * MIB,
    }

    Images {
        auto_resize: bool = true,
        block_images: bool = false,
        clipboard_directory: Option<String> = None,
    }

    RetrySettings {
        enabled: bool = true,
        max_retries: u32 = 3,
        base_delay_ms: u64 = 2_000,
        max_agent_delay_ms: u64 = 60_000,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Sse,
    #[serde(alias = "websocket-cached")]
    Websocket,
    Auto,
}

/// How a model is offered tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolProtocol {
    Auto,
    Native,
    Text,
}

/// Whether the model can still call a tool itself while it has `codemode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CodemodeMode {
    On,
    Only,
}

/// How many queued messages the model gets at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    All,
    OneAtATime,
}

/// What holds for a project with no saved decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrustPolicy {
    Ask,
    Always,
    Never,
}

/// Which instruction files the model gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContextFiles {
    Inject,
    /// Their paths only.
    List,
    /// The agent directory's only.
    Global,
    Off,
}

impl Settings {
    /// Whether `extensions` leaves on what pi has as the built-in extension `name`.
    pub fn has_builtin(&self, name: &str) -> bool {
        let is_about = |entry: &&String| entry.trim_start_matches(['+', '-']).strip_prefix("builtin:") == Some(name);
        self.extensions.iter().rfind(is_about).is_none_or(|entry| !entry.starts_with('-'))
    }

    /// Whether a conversation runs the same with `other`, however it is shown.
    pub fn runs_like(&self, other: &Self) -> bool {
        // Those that only change the display are declared from `color` on.
        let running = |settings| keys::flatten(settings).into_iter().take_while(|(key, _)| key != "color");
        running(self).eq(running(other))
    }

    /// How long a server may stay silent, or `None` for ever.
    pub fn idle_timeout(&self) -> Option<Duration> {
        (self.http_idle_timeout_ms > 0).then(|| Duration::from_millis(self.http_idle_timeout_ms))
    }
}

impl ThinkingBudgets {
    pub fn for_level(&self, level: &str) -> Option<u64> {
        match level {
            "off" => None,
            "minimal" => self.minimal,
            "low" => self.low,
            "medium" => self.medium,
            _ => self.high,
        }
    }
}

impl CompactionSettings {
    /// These settings with the overrides for `provider/id` applied.
    pub fn for_model(&self, model: &str) -> Self {
        let own = self.model_overrides.get(model).cloned().unwrap_or_default();
        Self {
            enabled: self.enabled,
            reserve_tokens: own.reserve_tokens.unwrap_or(self.reserve_tokens),
            keep_recent_tokens: own.keep_recent_tokens.unwrap_or(self.keep_recent_tokens),
            model_overrides: BTreeMap::new(),
        }
    }
}
