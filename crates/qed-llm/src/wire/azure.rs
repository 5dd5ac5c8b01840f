//! Azure OpenAI: OpenAI's formats at the user's own address, where a model goes by the name of its deployment.

use reqwest::Url;

use super::responses::Responses;
use super::{Outgoing, Prompt, Wire};
use crate::draft::Draft;
use crate::{Api, Failure, Model};

const HOSTS: [&str; 3] = [".openai.azure.com", ".cognitiveservices.azure.com", ".ai.azure.com"];
/// What people copy from the portal in place of the base of the API.
const NEAR_MISSES: [&str; 5] =
    ["", "/openai", "/openai/responses", "/openai/v1/responses", "/openai/v1/chat/completions"];

pub(super) fn open(_: Api) -> Box<dyn Wire> {
    Box::new(Azure(Responses::default()))
}

/// Finds the address and the deployment of a model at Azure. Any other model is left alone.
pub(crate) fn settle(model: &mut Model, variable: impl Fn(&str) -> Option<String>) -> Result<(), String> {
    if model.provider != "azure" && model.api != Api::AzureOpenaiResponses {
        return Ok(());
    }
    let resource = || variable("AZURE_OPENAI_RESOURCE_NAME").map(|name| format!("https://{}{}", name.trim(), HOSTS[0]));
    // The key of a provider of the user's own is for its own address alone.
    let may_move = model.provider == "azure" || model.base_url.is_empty();
    if let Some(address) = variable("AZURE_OPENAI_BASE_URL").or_else(resource).filter(|_| may_move) {
        address.trim().trim_end_matches('/').clone_into(&mut model.base_url);
    }
    if model.base_url.is_empty() {
        return Err(format!(
            "{} has no address; set AZURE_OPENAI_BASE_URL or AZURE_OPENAI_RESOURCE_NAME",
            model.provider
        ));
    }
    if let Ok(url) = Url::parse(&model.base_url)
        && url.domain().is_some_and(|host| HOSTS.iter().any(|suffix| host.ends_with(suffix)))
        && NEAR_MISSES.contains(&url.path().trim_end_matches('/'))
    {
        model.base_url = format!("{}/openai/v1", url.origin().ascii_serialization());
    }
    let map = variable("AZURE_OPENAI_DEPLOYMENT_NAME_MAP").unwrap_or_default();
    let mut pairs = map.split(',').filter_map(|pair| pair.split_once('=')).map(|(id, name)| (id.trim(), name.trim()));
    let mapped = pairs.rfind(|(id, name)| id.eq_ignore_ascii_case(&model.id) && !name.is_empty());
    let compat = &mut model.compat;
    compat.deployment = compat.deployment.take().or(mapped.map(|(_, name)| name.to_owned()));
    compat.api_version = compat.api_version.take().or_else(|| variable("AZURE_OPENAI_API_VERSION"));
    Ok(())
}

struct Azure(Responses);

impl Wire for Azure {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let version = prompt.model.compat.api_version.as_deref().unwrap_or("v1").trim();
        let query = (!prompt.model.base_url.contains("api-version=")).then(|| ("api-version", version.to_owned()));
        Outgoing { query: Vec::from_iter(query), key_header: Some("api-key"), ..self.0.encode(prompt) }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        self.0.decode(data, draft)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_from_the_portal_becomes_the_base_of_the_api_and_a_gateways_is_kept() {
        let settled = |url| {
            let mut model = Model::new("azure", "gpt", Api::OpenaiCompletions, url);
            settle(&mut model, |_| None).unwrap();
            model.base_url
        };
        assert_eq!(settled("https://Mine.openai.azure.com/"), "https://mine.openai.azure.com/openai/v1");
        let target = "https://mine.cognitiveservices.azure.com/openai/responses?api-version=2025-04-01-preview";
        assert_eq!(settled(target), "https://mine.cognitiveservices.azure.com/openai/v1");
        for kept in ["https://gateway.example.com/openai", "https://mine.ai.azure.com/api/projects/p/openai/v1"] {
            assert_eq!(settled(kept), kept);
        }
    }
}
