//! Turns signals into cancellation.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use qed_agent::{CancellationToken, Status};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

/// How long a cancelled run has to wind up, which it cannot do while nobody reads its output.
const GRACE: Duration = Duration::from_secs(5);

/// The first INT, TERM or HUP cancels the token. A second one ends the process at once.
pub fn cancellation() -> io::Result<CancellationToken> {
    // With a handler in place, a write past the file size limit fails like any other instead of killing qed.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;

    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
        cancel.cancel();
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            () = tokio::time::sleep(GRACE).then(|()| crate::renewals_saved()) => {}
        }
        crate::front::restore_terminal();
        qed_term::restore();
        qed_exec::stop_background();
        std::process::exit(Status::Cancelled.exit_code().into());
    });
    Ok(token)
}
