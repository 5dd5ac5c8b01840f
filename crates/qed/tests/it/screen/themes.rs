//! Colours, code and pictures.
