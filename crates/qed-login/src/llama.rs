//! `/llama`: the models of llama.cpp's router.

use qed_agent::{CommandError, Report};
use serde_json::json;

use crate::desk::{Desk, Result};

impl Desk {
    pub(crate) async fn llama(&self, words: &[&str]) -> Result<Report> {
        let order = match *words {
            [] => None,
            [verb @ ("load" | "unload"), model] => Some((verb, format!("/models/{verb}"), model)),
            ["download", model] => Some(("download", "/models".into(), model)),
            _ => return Err(CommandError::Arguments),
        };
        let router = self.registry()?.llama_router(&self.http).await.map_err(CommandError::failed)?;
        let Some((verb, path, model)) = order else {
            let data = router.models.iter().map(|(id, state)| json!({"id": id, "state": state})).collect();
            return Ok(Report::table(["model", "state"], router.models.into_iter().map(Into::into), data));
        };
        if verb != "download" && router.models.iter().all(|(id, _)| id != model) {
            return Err(CommandError::failed(format!("the router has no model `{model}`; /llama lists them")));
        }
        router
            .order(&path, model)
            .await
            .map_err(|why| CommandError::failed(format!("cannot {verb} {model}: {why}")))?;
        Ok(Report::text(
            format!("The router has begun to {verb} {model}; /llama shows how it stands"),
            json!({verb: model}),
        ))
    }
}
