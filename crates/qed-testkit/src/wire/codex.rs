pub(super) use super::vacant::{Vacant as Azure, Vacant as Codex};
