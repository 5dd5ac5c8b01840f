//! Responses over a WebSocket. A socket remembers its last exchange, and nothing else does.
//!
//! Each message is judged and recorded as the whole request that it stands for, with the headers of the upgrade.
//! The header `items-sent` tells how many items of its input really came.

use std::error::Error;
use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::http::{Connection, Response};
use crate::reply::Interruption;
use crate::server::Shared;
use crate::wire::{list, string};
use crate::{Reply, Request, Wire};

/// An error means that the connection is over.
type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Takes over a connection whose client asked for an upgrade.
pub(crate) fn serve(server: &Shared, mut connection: Connection, upgrade: Request) -> io::Result<()> {
    let proper = Wire::serving(upgrade.route()) == Some(Wire::Codex)
        && upgrade.header("sec-websocket-version") == Some("13")
        && upgrade.header("openai-beta").is_some_and(|beta| beta.contains("responses_websockets="));
    let Some(key) = upgrade.header("sec-websocket-key").filter(|_| proper) else {
        return connection.send(server.render(Reply::error(426, "No WebSocket here"), &upgrade), &upgrade.answered);
    };
    let proof = digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11").as_bytes());
    let mut stream = connection.stream.into_inner();
    let head = "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket";
    stream
        .write_all(format!("{head}\r\nsec-websocket-accept: {}\r\n\r\n", BASE64_STANDARD.encode(proof)).as_bytes())?;
    converse(server, WebSocket::from_raw_socket(stream, Role::Server, None), &upgrade).map_err(io::Error::other)
}

fn converse(server: &Shared, mut socket: WebSocket<TcpStream>, upgrade: &Request) -> Outcome<()> {
    let (mut last_id, mut held) = (Value::Null, Vec::new());
    loop {
        let Message::Text(text) = socket.read()? else { continue };
        let mut body: serde_json::Map<String, Value> = serde_json::from_str(&text)?;
        body.shift_remove("type").filter(|kind| kind == "response.create").ok_or("an unknown event")?;
        match body.shift_remove("previous_response_id") {
            None => held.clear(),
            Some(id) if id == last_id => {}
            Some(id) => {
                let error = json!({"code": "previous_response_not_found", "message": format!("{id} was not found.")});
                socket.send(Message::text(json!({"type": "error", "status": 400, "error": error}).to_string()))?;
                continue;
            }
        }
        let input = body.entry("input").or_insert(Value::Null);
        let added = [("content-type", "application/json".into()), ("items-sent", list(input).len().to_string())];
        held.extend_from_slice(list(input));
        *input = held.clone().into();
        let headers = upgrade.headers.iter().cloned().chain(added.map(|(name, value)| (name.into(), value))).collect();
        let bytes = Value::from(body).to_string().into_bytes();
        let request = Arc::new(Request::new("POST", &upgrade.path, headers, bytes, upgrade.connection));
        let response = server.answer(&request);
        request.answered.get_or_init(Instant::now);
        socket.send(Message::Ping("still there?".into()))?;
        let mut last = send(&mut socket, response)?;
        last_id = last["response"]["id"].take();
        held.extend(list(&last["response"]["output"]).iter().map(as_input));
    }
}

/// The server does not find fault with what its own model wrote.
fn as_input(item: &Value) -> Value {
    let mut item = item.clone();
    if let Some(arguments) = item.get_mut("arguments")
        && !serde_json::from_str(string(arguments)).is_ok_and(|parsed: Value| parsed.is_object())
    {
        *arguments = "{}".into();
    }
    item
}

/// Gives the last event. A refusal is one too, and holds its status and headers.
fn send(socket: &mut WebSocket<TcpStream>, response: Response) -> Outcome<Value> {
    let mut last = Value::Null;
    for (bytes, interruption) in &response.stretches {
        if response.status != 200 {
            let (body, headers): (Value, _) = (serde_json::from_slice(bytes)?, Value::from_iter(response.headers));
            let error = body.get("error").cloned().unwrap_or_else(|| json!({"message": body["detail"]}));
            let event = json!({"type": "error", "status": response.status, "error": error, "headers": headers});
            return Ok(socket.send(Message::text(event.to_string())).map(|()| event)?);
        }
        for data in String::from_utf8_lossy(bytes).lines().filter_map(|line| line.strip_prefix("data: ")) {
            socket.send(Message::text(data))?;
            last = serde_json::from_str(data).unwrap_or_default();
        }
        match interruption {
            None => continue,
            Some(Interruption::Hold(gate)) if gate.pass() => continue,
            Some(Interruption::Stall) => while socket.read().is_ok() {},
            Some(Interruption::Hold(_) | Interruption::Cut) => {}
        }
        return Err("the script cut the connection".into());
    }
    if !matches!(string(&last["type"]), "response.completed" | "response.incomplete" | "response.failed" | "error") {
        socket.close(None)?;
    }
    Ok(last)
}
