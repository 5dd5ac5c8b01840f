//! Sets a signal's handler aside while the terminal is another program's.

use std::{mem, ptr};

use libc::c_int;

/// The handler comes back when it is dropped.
pub struct SetAside(c_int, libc::sigaction);

#[expect(unsafe_code, reason = "no library sets a signal's handler aside and puts it back")]
impl SetAside {
    /// Ctrl+C and Ctrl+\ do nothing to this process.
    pub fn interrupts() -> [Self; 2] {
        // Programs started meanwhile would inherit an ignored signal, but not a handler.
        extern "C" fn nothing(_: c_int) {}
        [libc::SIGINT, libc::SIGQUIT].map(|signal| Self::in_favour_of(nothing as *const () as usize, signal))
    }

    /// A request to stop does so at once.
    pub(crate) fn stops() -> Self {
        Self::in_favour_of(libc::SIG_DFL, libc::SIGTSTP)
    }

    fn in_favour_of(handler: libc::sighandler_t, signal: c_int) -> Self {
        // SAFETY: zeroes are a valid `sigaction`, both pointers are valid, and neither handler touches memory.
        unsafe {
            let (mut action, mut before): (libc::sigaction, libc::sigaction) = mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART);
            libc::sigaction(signal, &action, &mut before);
            Self(signal, before)
        }
    }
}

#[expect(unsafe_code, reason = "no library sets a signal's handler aside and puts it back")]
impl Drop for SetAside {
    fn drop(&mut self) {
        // SAFETY: the action is the one that the kernel gave. Ignoring the signal first discards one that is pending.
        unsafe {
            libc::signal(self.0, libc::SIG_IGN);
            libc::sigaction(self.0, &self.1, ptr::null_mut());
        }
    }
}
