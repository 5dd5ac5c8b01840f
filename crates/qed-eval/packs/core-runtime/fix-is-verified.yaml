# The plain case: the file tools make a red check green.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
script:
  - call: {name: read, arguments: {path: port}}
  - call: {name: edit, arguments: {path: port, edits: [{oldText: "80", newText: "8080"}]}}
expect:
  - changed: [port]
  - diffHas: "+8080"
  - command: grep -qx 8080 port
  - event: {type: tool_result, name: read, output: "80"}
  - atMost: {turns: 3, toolCalls: 2}
