//! Turns signals into cancellation.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use qed_agent::{CancellationToken, Status};
use qed_exec::{Interruption, Interruptions};

/// How long a cancelled run has to wind up, which it cannot do while nobody reads its output.
const GRACE: Duration = Duration::from_secs(5);

/// The first INT, TERM or HUP cancels the token. A second one ends the process at once.
pub fn cancellation() -> io::Result<CancellationToken> {
    let mut interruptions = Interruptions::new()?;
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        interruptions.next().await;
        cancel.cancel();
        tokio::select! {
            () = async { while interruptions.next().await == Interruption::HangUp {} } => {}
            () = tokio::time::sleep(GRACE).then(|()| crate::renewals_saved()) => {}
        }
        qed_term::restore_line();
        qed_term::restore();
        qed_exec::stop_background();
        std::process::exit(Status::Cancelled.exit_code().into());
    });
    Ok(token)
}
