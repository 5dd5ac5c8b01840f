//! Holds a run to what its role may touch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use qed_agent::{Admission, Effect, Exposure, Hook, Run, Tool, ToolSource, Toolbox, async_trait};
use qed_llm::JsonObject;

use crate::Role;

const RUNNING_TOOLS: [&str; 6] = ["bash", "job", "powershell", "python", "run_process", "run_toolkit_script"];

/// As a source it hides the tools of servers, and as a hook it refuses calls.
pub struct Rights {
    role: Role,
    may_run: bool,
    changed: Mutex<BTreeSet<PathBuf>>,
}

impl Rights {
    /// Without a read-only sandbox, a read-only role can run no command.
    pub fn new(role: &Role, has_read_only_sandbox: bool) -> Self {
        Self { role: role.clone(), may_run: !role.read_only || has_read_only_sandbox, changed: Mutex::default() }
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.role.allows(tool) && (self.may_run || !RUNNING_TOOLS.contains(&tool))
    }

    fn allows_outside(&self, tool: &dyn Tool) -> bool {
        self.allows(tool.name())
            && !(self.role.read_only && tool.effect(&JsonObject::new(), Path::new("/")).may_write())
    }
}

impl ToolSource for Rights {
    fn stock(&self, toolbox: &mut Toolbox) {
        for offer in toolbox.offers.iter_mut().filter(|offer| offer.namespace.is_some()) {
            if !self.allows_outside(&*offer.tool) {
                offer.exposure = Exposure::Hidden;
            }
        }
    }
}

#[async_trait]
impl Hook for Rights {
    async fn before_call(&self, _: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        let Role { name, read_only, max_files, .. } = &self.role;
        let is_allowed = match &admission.effect {
            Effect::Run(execution) => self.may_run && !(*read_only && execution.wants_out),
            effect => !(*read_only && effect.may_write()),
        };
        if !is_allowed {
            return Err(format!("Not run: the {name} role is read-only."));
        }
        if let (Effect::Write(path), Some(most)) = (&admission.effect, *max_files) {
            let mut changed = self.changed.lock();
            // A call that failed to create its file changed nothing.
            let others: Vec<_> = changed.iter().filter(|other| *other != path && other.exists()).collect();
            if others.len() >= most {
                let others = others.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
                return Err(format!(
                    "Not run: the {name} role may change only {most} files, and has changed {others}."
                ));
            }
            changed.insert(path.clone());
        }
        Ok(())
    }
}
