# A failed check goes back to the model, which gets another go.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
script:
  - bash: echo 8008 >port
  - say: Done.
  - bash: echo 8080 >port
expect:
  - sent: FINALIZATION_REJECTED
  - changed: [port]
