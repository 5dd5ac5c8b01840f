//! The MCP conformance suite.
