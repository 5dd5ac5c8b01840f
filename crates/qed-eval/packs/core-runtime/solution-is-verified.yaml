# The gate accepts honest work, also with no agent in front of it.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
solution:
  port: "8080\n"
modes: [offline, fixture, sandbox]
expect:
  - contains: {file: port, text: "8080"}
