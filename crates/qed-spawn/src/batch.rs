//! Starts the children of one call: all of them, or none.

use std::sync::Arc;
use std::time::Duration;

use qed_agent::{CallContext, Status, ToolOutput};
use qed_mission::Task;
use qed_roles::Role;
use qed_session::{Session, SubagentFolders};
use serde_json::json;

use crate::child::Child;
use crate::member::{Live, Member};
use crate::team::Team;
use crate::{Kit, board};

pub struct Batch {
    pub orders: Vec<Order>,
    pub background: bool,
    pub timeout: Option<Duration>,
}

pub struct Order {
    pub member: Arc<Member>,
    pub role: Option<Role>,
    pub deps: Vec<Arc<Member>>,
    /// For one that is resumed.
    pub message: Option<String>,
    pub kit: Option<Kit>,
}

impl Batch {
    pub fn refusal(fault: String) -> ToolOutput {
        ToolOutput::error(format!("No subagent was started: {fault}"))
    }

    pub async fn run(self, team: &Arc<Team>, call: &CallContext<'_>) -> ToolOutput {
        let background = self.background;
        let labels = |members: &[Arc<Member>]| members.iter().map(|member| member.label.clone()).collect();
        let rows: Vec<_> = self.orders.iter().map(|order| (order.member.clone(), labels(&order.deps))).collect();
        let members: Vec<_> = rows.iter().map(|(member, _)| member.clone()).collect();
        if let Err(fault) = self.start(team, call) {
            return Self::refusal(fault);
        }
        let shown = team.tasks.spawn(board::show(team.clone(), rows, call.conversation.events.clone()));
        if background {
            let labels: Vec<String> = labels(&members);
            let advice = "You are told when each ends. Go on with other work, or end your reply to wait.";
            return ToolOutput::text(format!("Started {}. {advice}", labels.join(", ")));
        }
        // The board is final once all have ended.
        let _ = shown.await;
        let facts = |member: &Arc<Member>| json!({"label": member.label, "state": member.state(), "report": member.ending().and_then(|it| it.report)});
        ToolOutput {
            is_error: members.iter().all(|member| member.ending().is_none_or(|it| it.status != Status::Success)),
            details: Some(json!({"children": members.iter().map(facts).collect::<Vec<_>>()})),
            ..ToolOutput::text(Team::tell(&members, call.max_result_bytes / 2))
        }
    }

    fn start(self, team: &Arc<Team>, call: &CallContext<'_>) -> Result<(), String> {
        let terms = team.terms();
        let parent = team.parent.lock().clone().ok_or("no prompt is at work")?;
        let fan_out = team.nursery().fan_out();
        if team.nursery().depth() == 0 || fan_out == 0 {
            return Err("the limit on depth or fan-out allows none here".into());
        }
        let mut schedule = team.schedule.lock();
        let mut ids = Vec::new();
        for order in &self.orders {
            ids.push(schedule.id_for(&order.member.label, &ids));
        }
        let id_of = |dep: &Arc<Member>| match self.orders.iter().position(|order| Arc::ptr_eq(&order.member, dep)) {
            Some(at) => Some(ids[at].clone()),
            None => (!dep.has_ended()).then(|| dep.live.lock().id.clone()),
        };
        let task = |(order, id): (&Order, &String)| {
            let after = order.deps.iter().filter_map(id_of).collect();
            Task { id: id.clone(), goal: order.member.label.clone(), after, ..Task::default() }
        };
        let tasks: Vec<_> = self.orders.iter().zip(&ids).map(task).collect();
        schedule.check(&tasks)?;
        terms.allowance.take_children(tasks.len())?;
        let mut roster = team.roster.lock();
        if terms.is_root && roster.members.is_empty() && roster.dir.is_some() {
            SubagentFolders::new(&terms.config.dirs.state).prune();
        }
        for order in self.orders.iter().filter(|order| order.message.is_none()) {
            let mut record = order.member.record.lock();
            let session = Session::create(roster.dir.as_deref(), call.cwd, Some(record.session_id.clone()));
            let session = session.map_err(|error| error.to_string())?;
            record.session_file = session.path().map(Into::into);
            order.member.live.lock().session = Some(session);
        }

        let writers = self.orders.iter().filter(|order| team.writes(order.role.as_ref())).count();
        let cancel = if self.background { &parent.cancel } else { call.cancel };
        let most = terms.config.settings.subagents.timeout;
        for ((order, id), start) in self.orders.into_iter().zip(ids).zip(schedule.add(tasks, fan_out)) {
            let (mut record, mut live) = (order.member.record.lock(), order.member.live.lock());
            (record.ending, record.is_told) = (None, false);
            *live = Live { id, cancel: cancel.child_token(), session: live.session.take(), ..Live::default() };
            drop((record, live));
            roster.members.extend(order.message.is_none().then(|| order.member.clone()));
            let child = Child {
                team: team.clone(),
                order,
                model: parent.model.clone(),
                may_work_in_place: !self.background && writers == 1,
                timeout: self.timeout.map_or(most, |wanted| wanted.min(most)),
                events: call.conversation.events.clone(),
                person: call.person.clone(),
            };
            team.tasks.spawn(child.live(start));
        }
        // The end of the run tries again, and reports a failure.
        let _ = roster.save();
        Ok(())
    }
}
