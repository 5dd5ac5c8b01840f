//! The reference MCP servers, over each transport that they offer.

use std::net::{TcpListener, TcpStream};

use qed_testkit::{Process, Reply, Value, World, eventually, json};

use super::{node, protocol_package};
use crate::world;

fn configure(world: &World, mut server: Value) {
    server["exposure"] = "direct".into();
    world.merge_json("~/.pi/agent/mcp.json", json!({"mcpServers": {"s": server}}));
}

fn call(tool: &str, arguments: Value) -> Reply {
    Reply::tool(&format!("mcp__s__{tool}"), arguments)
}

/// Starts the server `everything` on a free port, and configures it under `path`.
fn listening(world: &World, transport: &str, path: &str) -> Process {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let launch = world.program(node(), &[]).arg(protocol_package(".bin/mcp-server-everything")).arg(transport);
    let server = launch.env("PORT", port.to_string()).start();
    eventually("the server to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    configure(world, json!({"url": format!("http://127.0.0.1:{port}/{path}")}));
    server
}

fn everything_works(world: &World) {
    world.model(json!({"input": ["text", "image"]}));
    let document = json!({"server": "s", "uri": "demo://resource/dynamic/text/1"});
    let (calls, expected): (Vec<_>, Vec<_>) = [
        (call("echo", json!({"message": "round trip"})), "Echo: round trip"),
        (call("get_structured_content", json!({"location": "Chicago"})), "temperature"),
        (call("get_resource_links", json!({"count": 1})), "read_mcp_resource"),
        (call("trigger_long_running_operation", json!({"duration": 0.4, "steps": 2})), "completed"),
        (call("get_roots_list", json!({})), "file://"),
        (call("trigger_elicitation_request", json!({})), "declined"),
        (Reply::tool("list_mcp_resources", json!({})), "demo://resource/static"),
        (Reply::tool("list_mcp_resource_templates", json!({})), "uriTemplate"),
        (Reply::tool("read_mcp_resource", document), "Resource 1"),
        (call("get_tiny_image", json!({})), "image"),
    ]
    .into_iter()
    .unzip();
    world.play(calls.into_iter().chain([Reply::text("Done.")]), &["--mode", "json"]).ok().stdout_has("1 of 2");
    let request = world.server.last_request();
    assert_eq!(request.results().len(), expected.len());
    for (result, part) in request.results().iter().zip(expected) {
        assert!(result.contains(part), "no {part:?} in {result}");
    }
    assert!(request.body.to_string().contains("data:image/png"));
    world.server.script([Reply::text("Sunny.")]);
    world.run(&["/mcp-prompt s args-prompt city=New York"]).ok();
    assert!(world.server.last_request().user_text().contains("weather in New York"));
}

#[test]
#[ignore = "needs the reference MCP servers"]
fn everything_works_over_stdio() {
    let world = world();
    configure(&world, json!({"command": node(), "args": [protocol_package(".bin/mcp-server-everything")]}));
    everything_works(&world);
}

#[test]
#[ignore = "needs the reference MCP servers"]
fn everything_works_over_streamable_http() {
    let world = world();
    let _server = listening(&world, "streamableHttp", "mcp");
    everything_works(&world);
}

#[test]
#[ignore = "needs the reference MCP servers"]
fn the_old_sse_transport_is_refused_by_name() {
    let world = world();
    let _server = listening(&world, "sse", "sse");
    world.play([Reply::text("Done.")], &[]).ok().stderr_has("the old SSE transport is not supported");
}

#[test]
#[ignore = "needs the reference MCP servers"]
fn the_filesystem_server_reads_freely_and_overwrites_only_on_a_yes() {
    let world = world();
    configure(&world, json!({"command": node(), "args": [protocol_package(".bin/mcp-server-filesystem"), "."]}));
    let path = world.write("a.txt", "apple").path("a.txt");
    let write = || call("write_file", json!({"path": path, "content": "pear"}));
    world.play([call("read_text_file", json!({"path": path})), write()], &[]).exits(3);
    assert_eq!((world.server.last_request().results(), world.read("a.txt")), (vec!["apple".into()], "apple".into()));
    world.play([write(), Reply::text("Done.")], &["--command-safety", "none"]).ok();
    assert_eq!(world.read("a.txt"), "pear");
}
