//! Downloads a model from Hugging Face, or from a mirror of it.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use qed_index::{Progress, Watch};
use qed_llm::{Http, is_loopback};
use tokio::runtime::Handle;
use tokio::time::timeout;
use url::Url;

const USUAL_HUB: &str = "https://huggingface.co";
const MAX_REDIRECTS: usize = 5;
const MAX_FILE_BYTES: usize = 2 << 30;
const MAX_SILENCE: Duration = Duration::from_secs(60);

type Outcome = Result<(), Box<dyn Error>>;

pub struct Hub {
    address: String,
    http: Http,
    runtime: Handle,
}

impl Hub {
    pub fn new(address: Option<String>, http: Http) -> Self {
        let address = address.or_else(|| variable("HF_ENDPOINT")).unwrap_or_else(|| USUAL_HUB.into());
        Self { address, http, runtime: Handle::current() }
    }

    /// `folder` appears only once all of the model is there, and it has been seen to load.
    pub fn fetch(&self, model: &str, folder: &Path, watch: Watch) -> Result<(), String> {
        let fetch = || -> Outcome {
            let beside = |suffix| folder.with_added_extension(suffix);
            qed_files::create_private_dir(folder.parent().unwrap_or(folder))?;
            let (lock, draft) = (File::create(beside("lock"))?, beside("partial"));
            lock.lock()?;
            if qed_embed::FILES.iter().all(|file| folder.join(file).is_file()) {
                return Ok(());
            }
            let download = |file| {
                let url = format!("{}/{model}/resolve/main/{file}", self.address.trim_end_matches('/')).parse()?;
                self.runtime.block_on(self.download(url, &draft.join(file), watch)).map_err(|error| format!("{file}: {error}").into())
            };
            let outcome: Outcome = qed_embed::FILES.into_iter().try_for_each(download).and_then(|()| {
                qed_embed::Model::load(&draft, tempfile::tempdir_in(&draft)?.path())?;
                let _ = fs::remove_dir_all(folder);
                Ok(fs::rename(&draft, folder)?)
            });
            let _ = fs::remove_dir_all(&draft);
            outcome
        };
        fetch().map_err(|error| format!("cannot download {model}: {error}"))
    }

    /// Large files are served from another origin, which is not shown the token.
    async fn download(&self, mut url: Url, path: &Path, watch: Watch<'_>) -> Outcome {
        let (hub, silent) = (url.origin(), |_| "the server went silent");
        for _ in 0..=MAX_REDIRECTS {
            let is_direct = is_loopback(&url);
            let unreached = |error| self.http.failure(&error, is_direct).message;
            let client = if is_direct { self.http.direct_client(&url) } else { self.http.client(&url) };
            let request = client.map_err(|failure| failure.message)?.get(url.clone());
            let token = variable("HF_TOKEN").filter(|_| url.origin() == hub);
            let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
            let mut response = timeout(MAX_SILENCE, request.send()).await.map_err(silent)?.map_err(unreached)?;
            if let Some(next) = response.headers().get("location").filter(|_| response.status().is_redirection()) {
                let next = response.url().join(next.to_str()?)?;
                if url.scheme() == "https" && next.scheme() != "https" {
                    return Err("the server redirects to an address without TLS".into());
                }
                url = next;
                continue;
            } else if !response.status().is_success() {
                return Err(format!("{} answered {}", url.host_str().unwrap_or_default(), response.status()).into());
            }
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            let (mut file, mut done) = (File::create(path)?, 0);
            let total = response.content_length().unwrap_or_default() as usize;
            while let Some(bytes) = timeout(MAX_SILENCE, response.chunk()).await.map_err(silent)?.map_err(unreached)? {
                done += bytes.len();
                if done.max(total) > MAX_FILE_BYTES {
                    return Err(format!("it is larger than {} GiB", MAX_FILE_BYTES >> 30).into());
                }
                file.write_all(&bytes)?;
                watch(Progress::Downloading { done, total }).continue_value().ok_or("stopped")?;
            }
            return Ok(file.sync_all()?);
        }
        Err("too many redirects".into())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
