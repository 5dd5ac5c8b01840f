//! A child that a tool starts for its own ends.

use std::sync::Arc;
use std::time::Duration;

use qed_agent::{CallContext, Status, Tool};
use qed_roles::{ResultCheck, Role};
use qed_session::Session;

use crate::Subagents;
use crate::batch::{Batch, Order};
use crate::member::{Member, Record};

/// It draws on the parent's budgets as any child does, but the model can neither steer nor resume it.
pub struct Errand {
    pub label: String,
    pub task: String,
    pub role: Role,
    pub kit: Kit,
}

/// All that such a child has: none of the parent's tools, and nothing about the project.
#[derive(Clone)]
pub struct Kit {
    pub tools: Vec<Arc<dyn Tool>>,
    /// Sees each last answer that fits the role's schema.
    pub check: ResultCheck,
}

impl Subagents {
    /// `role` with the limits that the user has set for it.
    pub fn limited(&self, role: Role) -> Role {
        role.limited_by(&self.0.terms().config.settings)
    }

    /// Fails with the reason why the child did not finish.
    pub async fn send(&self, errand: Errand, call: &CallContext<'_>) -> Result<(), String> {
        let (Errand { label, task, role, kit }, team) = (errand, &self.0);
        let session_id = Session::child_id(call.conversation.session().id());
        let record = Record { label, session_id, task, is_errand: true, ..Record::default() };
        let member = Arc::new(Member::new(record));
        let timeout = Some(Duration::from_secs(role.limits.seconds.into()));
        let order = Order { member: member.clone(), role: Some(role), deps: Vec::new(), message: None, kit: Some(kit) };
        let output = Batch { orders: vec![order], background: false, timeout }.run(team, call).await;
        team.roster.lock().members.retain(|other| !Arc::ptr_eq(other, &member));
        match member.ending() {
            Some(ending) if ending.status == Status::Success => Ok(()),
            Some(ending) => Err(ending.reason.unwrap_or_else(|| member.state().to_owned())),
            None => Err(qed_llm::Part::join(&output.content)),
        }
    }
}
