//! Scrolling, selecting and searching.
