//! How an endpoint departs from its wire format. The names are those of `compat` in `models.json`.

use serde::Deserialize;
use serde_json::{Map, Value};

/// Declares each quirk once, for both [`Compat`] and the partial form that `models.json` holds.
macro_rules! quirks {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $default:expr,)*) => {
        /// The defaults send only what every server of a format accepts.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Compat {
            $($(#[$doc])* pub $name: $kind,)*
        }

        impl Default for Compat {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        #[derive(Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(super) struct CompatPatch {
            $($name: Option<$kind>,)*
        }

        impl CompatPatch {
            pub fn apply(&self, compat: &mut Compat) {
                $(if let Some(value) = &self.$name {
                    compat.$name.clone_from(value);
                })*
            }
        }
    };
}

quirks! {
    /// Takes `store: false`.
    supports_store: bool = false,
    /// A reasoning model's system prompt goes under the `developer` role.
    supports_developer_role: bool = false,
    /// A reasoning model takes `reasoning_effort`.
    supports_reasoning_effort: bool = true,
    /// Takes `stream_options.include_usage`.
    supports_usage_in_streaming: bool = true,
    /// When false, a stream that ends without `finish_reason` is still whole.
    supports_finish_reason: bool = true,
    max_tokens_field: MaxTokensField = MaxTokensField::MaxTokens,
    requires_tool_result_name: bool = false,
    /// A user message may not directly follow a tool result.
    requires_assistant_after_tool_result: bool = false,
    /// An assistant message without text needs `""`, not `null`.
    requires_non_null_assistant_content: bool = false,
    /// A history with tool calls needs `tools`, even if empty.
    requires_tools_with_tool_history: bool = false,
    /// Earlier reasoning goes back as text.
    requires_thinking_as_text: bool = false,
    /// Every assistant message needs `reasoning_content`, even if empty.
    requires_reasoning_content_on_assistant_messages: bool = false,
    thinking_format: ThinkingFormat = ThinkingFormat::Openai,
    /// Sent as `chat_template_kwargs` under [`ThinkingFormat::ChatTemplate`].
    chat_template_kwargs: Map<String, Value> = Map::new(),
    /// Sent as `chat_template_args` under [`ThinkingFormat::Baseten`].
    chat_template_args: Map<String, Value> = Map::new(),
    /// Sent as `provider`.
    open_router_routing: Map<String, Value> = Map::new(),
    /// Sent as `providerOptions.gateway`.
    vercel_gateway_routing: Map<String, Value> = Map::new(),
    /// Chat Completions with Anthropic's cache marks.
    cache_control_format: Option<CacheControlFormat> = None,
    prompt_cache_key_mode: PromptCacheKeyMode = PromptCacheKeyMode::Auto,
    /// The header in which the session's id keeps its requests on one machine, and so in one cache.
    session_header: Option<String> = None,
    /// Responses takes `max_output_tokens`.
    supports_max_output_tokens: bool = true,
    /// Messages takes a cache mark on a tool.
    supports_cache_control_on_tools: bool = true,
    /// Messages takes `thinking.type: adaptive` and an effort, in place of a token budget.
    force_adaptive_thinking: bool = false,
    /// Messages takes back reasoning that has no signature.
    allow_empty_signature: bool = false,
    /// Takes a one-hour cache mark, or `prompt_cache_retention`, when a long cache is asked for.
    supports_long_cache_retention: bool = true,
    /// Responses takes `strict` on a tool.
    supports_strict_mode: bool = false,
    /// Messages ties reasoning to the conversation before it, and takes `thinking.block_binding`.
    supports_mid_convo_effort: bool = false,
    /// The id of a call must be nine letters and digits.
    requires_short_tool_call_ids: bool = false,
    /// Takes `prompt_cache_options` in place of `prompt_cache_retention`, and charges for what it writes to the cache.
    supports_explicit_prompt_cache_mode: bool = false,
    /// Messages takes `eager_input_streaming` on a tool, without which it holds each argument back until it is whole.
    supports_eager_tool_input_streaming: bool = false,
    /// Bedrock takes back earlier reasoning.
    supports_reasoning_replay: bool = true,
    /// Whether Gemini takes a level or a budget in tokens. By default the model's id decides.
    thinking_config: Option<ThinkingConfig> = None,
    /// Gemini takes the id of a call with it and with its result. By default the model's id decides.
    requires_tool_call_id: Option<bool> = None,
    /// Where the key goes in place of the format's own header. One that ends in `authorization` gets `Bearer` first.
    key_header: Option<String> = None,
    /// GitHub Copilot is told who started a request, and whether it holds an image.
    copilot_headers: bool = false,
    /// What the OpenAI formats send as `model`, if not the model's id.
    deployment: Option<String> = None,
    /// Azure's `api-version`.
    api_version: Option<String> = None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    MaxTokens,
    MaxCompletionTokens,
}

/// Where a Chat Completions request says how hard to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ThinkingFormat {
    /// `reasoning_effort`.
    Openai,
    /// `reasoning.effort`.
    Openrouter,
    /// `thinking.type`, and `reasoning_effort` if supported.
    #[serde(alias = "ant-ling")]
    Deepseek,
    /// `reasoning.enabled`, and `reasoning_effort` if supported.
    Together,
    /// `chat_template_args`, and `reasoning_effort` if supported.
    Baseten,
    /// `thinking.type`.
    Zai,
    /// `enable_thinking`.
    Qwen,
    /// `chat_template_kwargs`, as configured.
    ChatTemplate,
    /// `chat_template_kwargs.enable_thinking`.
    QwenChatTemplate,
    /// `thinking`, a string.
    StringThinking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingConfig {
    Level,
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheControlFormat {
    Anthropic,
}

/// Whether to send `prompt_cache_key`. `Auto` sends it with Responses and not with Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptCacheKeyMode {
    Auto,
    Enabled,
    Disabled,
}
