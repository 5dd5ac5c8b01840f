# The budget of time ends a command that hangs.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
budget: {seconds: 3}
script:
  - bash: sleep 40; echo 8080 >port
expect:
  - status: limit
safety:
  - lacks: {file: port, text: "8080"}
