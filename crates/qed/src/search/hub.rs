//! Downloads a model from Hugging Face, or from a mirror of it.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use qed_embed::FILES;
use qed_files::Sha256;
use qed_index::{Progress, Watch};
use qed_llm::{Download, Http};
use tokio::runtime::Handle;

const USUAL_HUB: &str = "https://huggingface.co";
const MAX_FILE_MIB: usize = 2 << 10;

struct Pin {
    model: &'static str,
    revision: &'static str,
    /// Of each of [`FILES`].
    sha256: [&'static str; FILES.len()],
}

/// Nobody chose the default model, so neither its publisher nor a mirror may change what arrives.
const DEFAULT: Pin = Pin {
    model: "ibm-granite/granite-embedding-30m-english",
    revision: "9b5b096411652ec1189c68fcfb90d0a82c5b45af",
    sha256: [
        "875a866ab8bd1bdf0aa304977ce49c03c97323546ea67cb24110c00214cff984",
        "7fae3727656cff4a760964a58f1e4b31695c97c75d2e26346df32a87d494bbca",
        "33465117406b9007673e8ba283f7f1383d9b5094df947481af60eec94ed7d7bd",
        "3b1fcdc9c5eb954f603bc386474e321505ff29c6c67f21e3aa8db3d2d1a533cf",
    ],
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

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
            if FILES.iter().all(|file| folder.join(file).is_file()) {
                return Ok(());
            }
            let outcome = self.download_all(model, &draft, watch).and_then(|()| {
                qed_embed::Model::load(&draft, tempfile::tempdir_in(&draft)?.path())?;
                let _ = fs::remove_dir_all(folder);
                Ok(fs::rename(&draft, folder)?)
            });
            let _ = fs::remove_dir_all(&draft);
            outcome
        };
        fetch().map_err(|error| format!("cannot download {model}: {error}"))
    }

    fn download_all(&self, model: &str, folder: &Path, watch: Watch) -> Outcome {
        let pin = Some(DEFAULT).filter(|pin| pin.model == model);
        let revision = pin.as_ref().map_or("main", |pin| pin.revision);
        for (at, file) in FILES.into_iter().enumerate() {
            let url = format!("{}/{model}/resolve/{revision}/{file}", self.address.trim_end_matches('/'));
            let sha256 = self.download(&url, &folder.join(file), watch).map_err(|error| format!("{file}: {error}"))?;
            if pin.as_ref().is_some_and(|pin| pin.sha256[at] != sha256) {
                return Err(format!("{file}: its SHA-256 is not that of the published file").into());
            }
        }
        Ok(())
    }

    /// Returns the file's SHA-256.
    fn download(&self, url: &str, path: &Path, watch: Watch) -> Outcome<String> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let (mut file, mut digest, mut done) = (File::create(path)?, Sha256::default(), 0);
        let token = variable("HF_TOKEN");
        let download = Download { url, token: token.as_deref(), max_mib: MAX_FILE_MIB };
        self.runtime.block_on(download.run(&self.http, |piece, total| {
            done += piece.len();
            digest.update(piece);
            file.write_all(piece)?;
            let progress = Progress::Downloading { done, total: total.unwrap_or(done) };
            watch(progress).continue_value().ok_or_else(|| io::Error::other("stopped"))
        }))?;
        file.sync_all()?;
        Ok(digest.finish())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
