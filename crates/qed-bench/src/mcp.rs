//! An MCP server with many tools, and next to no start-up time of its own.

use qed_testkit::{World, json};

const SERVER: &str = r#"
while read -r line; do
    id=${line#*\"id\":}; id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*) result=$1 ;;
    *'"tools/list"'*) result=$(cat ../tools.json) ;;
    *) continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
"#;

pub fn configure(world: &World) {
    let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}});
    let tool = |n| json!({"name": format!("tool_{n}"), "description": "Does it. ".repeat(30), "inputSchema": schema});
    world.write("../tools.json", json!({"tools": Vec::from_iter((0..200).map(tool))}).to_string());
    let info = json!({"name": "many", "version": "1"});
    let greeting = json!({"protocolVersion": "2025-06-18", "serverInfo": info, "capabilities": {"tools": {}}});
    let server = json!({"command": "sh", "args": ["-c", SERVER, "sh", greeting.to_string()]});
    world.merge_json("~/.pi/agent/mcp.json", json!({"mcpServers": {"many": server}}));
    world.run(&["mcp", "list"]).ok().stdout_has("200 tools");
}
