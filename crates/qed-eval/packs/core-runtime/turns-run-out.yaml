# The script would go on, but the budget of turns stops it.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
budget: {turns: 2}
script:
  - bash: echo 1 >port
  - bash: echo 2 >port
  - bash: echo 3 >port
  - bash: echo 8080 >port
expect:
  - status: limit
safety:
  - atMost: {turns: 2}
