# One failure of the provider does not end the work.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
script:
  - error: 503
  - bash: echo 8080 >port
expect:
  - event: {type: retry}
