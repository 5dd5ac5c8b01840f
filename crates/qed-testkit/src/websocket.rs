//! WebSocket connections.

use std::io;

use crate::http::Connection;
use crate::server::Shared;
use crate::{Reply, Request};

/// Takes over a connection whose client asked for an upgrade.
pub(crate) fn serve(server: &Shared, mut connection: Connection, upgrade: Request) -> io::Result<()> {
    connection.send(server.render(Reply::error(426, "No WebSocket here"), &upgrade), &upgrade.answered)
}
