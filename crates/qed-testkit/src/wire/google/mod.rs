pub(super) use super::vacant::{Vacant as Gemini, Vacant as Interactions, Vacant as Vertex};
