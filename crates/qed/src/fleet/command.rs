//! `/fleet`: every agent and mission, from inside a conversation.

use std::path::PathBuf;
use std::time::Duration;

use qed_agent::{Arguments, Board, Command, CommandError, CommandSpec, Event, Host, Needs, Report, async_trait};
use qed_fleet::{Fleet, views};

const FRAME: Duration = Duration::from_millis(300);

pub const COMMANDS: &[CommandSpec] = &[CommandSpec {
    name: "fleet",
    usage: "[--follow]",
    summary: "Show every agent and mission, and which need you",
    needs: Needs::Nothing,
}];

pub struct FleetCommand {
    pub state_dir: PathBuf,
}

#[async_trait]
impl Command for FleetCommand {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        if !arguments.words.is_empty() {
            return Err(CommandError::Arguments);
        }
        let (fleet, events) = (Fleet::open(&self.state_dir, None)?, &host.conversation().events);
        let mut board = views::board(&fleet)?;
        while arguments.has("--follow") && !board.is_final {
            board = Board { is_final: host.cancel().is_cancelled(), ..views::board(&fleet)? };
            events.emit(Event::Board(Box::new(board.clone()))).await;
            host.cancel().run_until_cancelled(tokio::time::sleep(FRAME)).await;
        }
        let overview = views::overview(&board);
        // The last board stays on the screen.
        Ok(if board.is_final { Report::text("Stopped following.", overview.data) } else { overview })
    }
}
