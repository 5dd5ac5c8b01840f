//! The official ACP client.
