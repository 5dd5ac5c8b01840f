//! Google's formats.

use super::Wire;
use crate::Api;

pub(super) fn open(_: Api) -> Box<dyn Wire> {
    Box::<super::completions::Completions>::default()
}
