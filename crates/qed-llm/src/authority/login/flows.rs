//! How each provider signs a person in.

use crate::models::Variables;

pub struct Flow {
    pub provider: &'static str,
    /// The account, as its holder knows it.
    pub account: &'static str,
    pub client: ClientId,
    pub start: Start,
    pub scope: &'static str,
    /// Further parameters of the first request.
    pub parameters: &'static [(&'static str, &'static str)],
    /// The API that the tokens are for, where the server wants it named (RFC 8707).
    pub resource: Option<&'static str>,
    /// What the person should know before agreeing.
    pub notice: Option<&'static str>,
    pub(super) token_url: &'static str,
    pub(super) grant: Grant,
    /// The scope without which a login cannot call a model. A person may untick it.
    pub(super) vital_scope: Option<&'static str>,
    /// For a gateway that issues its own tokens: the variable that names another such gateway.
    pub(super) gateway_variable: Option<&'static str>,
}

/// Where the OAuth client id comes from. None is ever another product's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientId {
    Needless,
    /// Signing in with this public entry point registers a client for the person.
    IssuedThrough(&'static str),
    /// The setting `oauthClientIds.PROVIDER`.
    Setting,
    /// The same, written `ID:SECRET`.
    SettingWithSecret,
}

#[derive(Clone, Copy)]
pub enum Start {
    /// Authorisation code with PKCE.
    Browser(Browser),
    /// Device code (RFC 8628).
    Device { url: &'static str },
}

/// The page to sign in on, and where it sends the browser back to.
#[derive(Clone, Copy)]
pub struct Browser {
    pub url: &'static str,
    pub host: &'static str,
    /// 0 is any.
    pub port: u16,
    pub path: &'static str,
}

/// What the token endpoint hands out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grant {
    Tokens,
    /// Tokens that only the holder of a key can renew (RFC 9449).
    BoundTokens,
    /// An API key of the person's own, which does not expire.
    Key,
    /// A lasting token, for which this address gives a short-lived one.
    CopilotToken(&'static str),
    /// A lasting token, for which this address gives a key for a day.
    DayKey(&'static str),
}

const PLAIN: Flow = Flow {
    provider: "",
    account: "",
    client: ClientId::Setting,
    start: Start::Device { url: "" },
    scope: "",
    parameters: &[],
    resource: None,
    notice: None,
    token_url: "",
    grant: Grant::Tokens,
    vital_scope: None,
    gateway_variable: None,
};

static FLOWS: [Flow; 9] = [
    Flow {
        provider: "openai",
        account: "ChatGPT",
        client: ClientId::IssuedThrough("dynamic_agent_client"),
        start: Start::Browser(Browser {
            url: "https://auth.openai.com/api/accounts/authorize",
            host: "127.0.0.1",
            port: 1455,
            path: "/auth/callback",
        }),
        scope: "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct",
        resource: Some("https://api.openai.com/v1"),
        token_url: "https://auth.openai.com/api/accounts/oauth/token",
        vital_scope: Some("chatgpt.tokens.use.direct"),
        ..PLAIN
    },
    Flow {
        provider: "openai-codex",
        account: "ChatGPT (Codex)",
        start: Start::Browser(Browser {
            url: "https://auth.openai.com/oauth/authorize",
            host: "localhost",
            port: 1455,
            path: "/auth/callback",
        }),
        scope: "openid profile email offline_access",
        parameters: &[("id_token_add_organizations", "true"), ("originator", "qed")],
        token_url: "https://auth.openai.com/oauth/token",
        ..PLAIN
    },
    Flow {
        provider: "openrouter",
        account: "OpenRouter",
        client: ClientId::Needless,
        start: Start::Browser(Browser {
            url: "https://openrouter.ai/auth",
            host: "localhost",
            port: 0,
            path: "/callback",
        }),
        token_url: "https://openrouter.ai/api/v1/auth/keys",
        grant: Grant::Key,
        ..PLAIN
    },
    Flow {
        provider: "google-ai-ultra",
        account: "Google AI Ultra",
        client: ClientId::SettingWithSecret,
        start: Start::Browser(Browser {
            url: "https://accounts.google.com/o/oauth2/v2/auth",
            host: "127.0.0.1",
            port: 0,
            path: "/oauth2callback",
        }),
        scope: "openid email profile https://www.googleapis.com/auth/generative-language.peruserquota",
        notice: Some(
            "On this plan Google may keep and read what you send and receive: \
             https://ai.google.dev/gemini-api/terms#unpaid-services",
        ),
        token_url: "https://oauth2.googleapis.com/token",
        grant: Grant::BoundTokens,
        vital_scope: Some("https://www.googleapis.com/auth/generative-language.peruserquota"),
        ..PLAIN
    },
    Flow {
        provider: "github-copilot",
        account: "GitHub Copilot",
        start: Start::Device { url: "https://{github}/login/device/code" },
        scope: "read:user",
        token_url: "https://{github}/login/oauth/access_token",
        grant: Grant::CopilotToken("https://api.{github}/copilot_internal/v2/token"),
        ..PLAIN
    },
    Flow {
        provider: "kimi-coding",
        account: "Kimi Code",
        start: Start::Device { url: "https://auth.kimi.com/api/oauth/device_authorization" },
        token_url: "https://auth.kimi.com/api/oauth/token",
        ..PLAIN
    },
    Flow {
        provider: "xai",
        account: "SuperGrok or X Premium",
        start: Start::Device { url: "https://auth.x.ai/oauth2/device/code" },
        scope: "openid profile email offline_access grok-cli:access api:access",
        token_url: "https://auth.x.ai/oauth2/token",
        ..PLAIN
    },
    Flow {
        provider: "meta",
        account: "Meta Muse",
        start: Start::Device { url: "https://auth.meta.com/oidc/device/authorization/" },
        token_url: "https://auth.meta.com/oidc/device/token/",
        grant: Grant::DayKey("https://api.meta.ai/muse-code/key"),
        ..PLAIN
    },
    Flow {
        provider: "radius",
        account: "Radius",
        start: Start::Device { url: "https://radius.pi.dev/v1/oauth/device" },
        scope: "gateway offline_access",
        token_url: "https://radius.pi.dev/v1/oauth/token",
        gateway_variable: Some("PI_RADIUS_GATEWAY"),
        ..PLAIN
    },
];

impl Flow {
    pub fn of(provider: &str) -> Option<&'static Self> {
        FLOWS.iter().find(|flow| flow.provider.eq_ignore_ascii_case(provider))
    }

    /// Whether a plan pays for the requests. The two gateways bill by the token.
    pub(crate) fn is_subscription(&self) -> bool {
        !matches!(self.provider, "openrouter" | "radius")
    }

    /// The server that is to stand in for each of the flow's own.
    pub(super) fn other_origin(&self) -> Option<String> {
        origin_in(&format!("QED_OAUTH_URL_{}", self.provider.to_ascii_uppercase().replace('-', "_")))
    }
}

pub(super) fn origin_in(variable: &str) -> Option<String> {
    Variables(None).get(variable).map(|origin| origin.trim().trim_end_matches('/').to_owned())
}
