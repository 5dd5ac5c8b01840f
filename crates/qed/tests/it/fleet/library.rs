//! The fleet from a program.

use qed::fleet::{Fleet, FleetError, Happening, Letter, NewAgent, Order, Since, State, Update};
use qed::{Answer, Decision, Status};
use qed_testkit::Reply;

use crate::sdk::embed;

#[test]
fn a_program_has_every_command_and_typed_errors() {
    let replies = [Reply::bash("touch made"), Reply::text("Made.")];
    let program = async {
        let fleet = Fleet::builder().program(env!("CARGO_BIN_EXE_qed")).open().unwrap();
        let agent = fleet.create(NewAgent::named("a").flags(["--command-safety", "all"])).await.unwrap();
        assert!(matches!(fleet.create(NewAgent::named("a")).await, Err(FleetError::NameTaken(_))));
        assert!(matches!(agent.send(" ").await, Err(FleetError::Invalid(_))));

        let mut events = agent.receive(Since::Now).unwrap();
        let sent = agent.send(Letter::new("make it").key("k")).await.unwrap();
        assert!(matches!(agent.send(Letter::new("other").key("k")).await, Err(FleetError::KeyReused(_))));
        assert_eq!(agent.answer(sent.message_id).await.unwrap().status, Status::InputRequired);
        assert_eq!(fleet.list().unwrap()[0].state, State::NeedsInput);

        let mut link = agent.attach().await.unwrap();
        while let Some(update) = link.updates.recv().await {
            match update {
                Update::Question { id, .. } => {
                    assert!(
                        link.orders.send(Order::Answer { id, answer: Some(Answer::Decided(Decision::Once)) }).is_ok()
                    );
                }
                Update::Finished(_) => break,
                _ => {}
            }
        }
        drop(link);
        assert_eq!(agent.wait().await.unwrap().text, "Made.");
        assert!(!agent.cancel().await.unwrap());
        let first = events.next().await.unwrap().unwrap();
        assert!(matches!(first.happening, Happening::RunStarted { message_id } if message_id == Some(sent.message_id)));

        agent.destroy().await.unwrap();
        let namesake = fleet.create(NewAgent::named("a")).await.unwrap();
        assert!(matches!(agent.status(), Err(FleetError::NotFound(_))));
        assert!(matches!(namesake.receive(Since::After(first.cursor)), Err(FleetError::InvalidCursor(_))));
        while !matches!(events.next().await.unwrap().unwrap().happening, Happening::Destroyed) {}
        assert!(events.next().await.unwrap().is_none());
    };
    assert!(embed(|world| _ = world.server.script(replies), program).exists("made"));
}
