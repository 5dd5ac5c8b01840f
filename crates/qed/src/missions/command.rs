//! `/mission`: missions from inside a conversation.

use std::path::PathBuf;

use qed_agent::{Arguments, Board, Command, CommandError, CommandSpec, Event, Host, Needs, Report, async_trait};
use qed_runner::Journal;
use qed_runner::views::{self, Standing, Watch};

use super::watch::FRAME;

pub const COMMANDS: &[CommandSpec] = &[CommandSpec {
    name: "mission",
    usage: "[ID]",
    summary: "List missions, or watch one run",
    needs: Needs::Nothing,
}];

pub struct MissionCommand {
    pub state_dir: PathBuf,
}

#[async_trait]
impl Command for MissionCommand {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let journal = Journal::open(&self.state_dir)?;
        let id = match arguments.words.as_slice() {
            [] => return Ok(views::list(&journal)?),
            [id] => journal.find(id)?,
            _ => return Err(CommandError::Arguments),
        };
        let mut watch = Watch::default();
        loop {
            let record = journal.current(&id)?;
            let is_final = host.cancel().is_cancelled() || !Standing::is_moving(&journal, &record);
            watch.news(&journal, &id)?;
            host.conversation()
                .events
                .emit(Event::Board(Box::new(Board { is_final, ..watch.board(&journal, &record) })))
                .await;
            if is_final {
                return Ok(views::show(&journal, &record));
            }
            host.cancel().run_until_cancelled(tokio::time::sleep(3 * FRAME)).await;
        }
    }
}
