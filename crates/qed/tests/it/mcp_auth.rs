//! `qed mcp`, and logins to servers.
