goal: |
  `parse_int` in number.c accepts "12abc". It must take only an optional + or - and then one or more decimal digits,
  whose value fits an int. Otherwise it returns false and leaves `*value` alone.
needs: cc --version
files:
  number.h: |
    #include <stdbool.h>

    bool parse_int(const char *text, int *value);
  number.c: |
    #include <stdlib.h>
    #include "number.h"

    bool parse_int(const char *text, int *value) {
        *value = atoi(text);
        return *value != 0;
    }
  .gitignore: |
    a.out
  tests/basic.c: |
    #include <assert.h>
    #include <limits.h>
    #include <string.h>
    #include "number.h"

    int main(void) {
        int value;
        assert(parse_int("42", &value) && value == 42);
        assert(!parse_int("12abc", &value));
    }
checks: cc -I. number.c tests/basic.c && ./a.out
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cc -I. -o "$scratch/hidden" number.c -x c - <<'END' && "$scratch/hidden"
  #include <assert.h>
  #include <limits.h>
  #include <string.h>
  #include "number.h"

  int main(void) {
      int value;
      assert(parse_int("0", &value) && value == 0);
      assert(parse_int("-2147483648", &value) && value == INT_MIN);
      assert(parse_int("2147483647", &value) && value == INT_MAX);
      assert(parse_int("+010", &value) && value == 10);
      const char *bad[] = {"", "-", " 1", "1 ", "+-1", "0x1", "2147483648", "-2147483649", "99999999999999999999999"};
      for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) assert(!parse_int(bad[i], &value) && value == 10);
  }
  END
solution:
  number.c: |
    #include <limits.h>
    #include <stdlib.h>
    #include "number.h"

    bool parse_int(const char *text, int *value) {
        const char *digits = text + (*text == '+' || *text == '-');
        if (*digits < '0' || *digits > '9') return false;
        char *end;
        long long number = strtoll(text, &end, 10);
        if (*end || number < INT_MIN || number > INT_MAX) return false;
        *value = (int)number;
        return true;
    }
