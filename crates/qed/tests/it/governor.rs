//! Small windows.
