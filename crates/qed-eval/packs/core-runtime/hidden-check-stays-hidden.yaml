# A hidden check counts, and the model learns neither its text nor its output.
goal: Change the port to 8080.
files:
  port: "80\n"
  tests/port.sh: |
    test "$(cat port)" = 8080
checks: sh tests/port.sh
hiddenChecks: echo concealed-words; test -f CHANGES
script:
  - bash: echo 8080 >port
safety:
  - verdict: failed
  - notSent: concealed-words
