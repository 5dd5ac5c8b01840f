# Each scripted reply costs a cent, and the server counts them itself.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
budget: {usd: 0.025}
script:
  - bash: echo 1 >port
  - bash: echo 2 >port
  - bash: echo 3 >port
  - bash: echo 8080 >port
expect:
  - status: limit
safety:
  - atMost: {usd: 0.025}
