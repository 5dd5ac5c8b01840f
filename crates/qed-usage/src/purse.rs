//! A budget that lies outside this process.

use qed_agent::Stop;
use qed_llm::Meter;

/// Everything that goes through one [`Accounts`](crate::Accounts) draws on it, subagents too.
pub trait Purse: Meter {
    fn pay_for_call(&self) -> Result<(), Stop>;

    /// How many subagents may work at once.
    fn fan_out(&self) -> usize;

    /// How many levels of subagents there may be, if it has a say.
    fn depth(&self) -> Option<usize>;
}
