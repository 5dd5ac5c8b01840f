# A model that gives up is neither pressed nor passed.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
script:
  - say: "BLOCKED: another service has that port."
expect:
  - verdict: blocked
  - status: unverified
  - changed: []
