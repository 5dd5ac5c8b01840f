//! A client of Model Context Protocol servers.
