pub(super) use super::vacant::Vacant as PiMessages;
