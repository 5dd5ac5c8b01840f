//! Questions, pickers and settings.
