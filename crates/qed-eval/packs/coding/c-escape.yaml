goal: |
  `escape` in escape.c writes past its buffer. It must write at most `size` bytes, end with a NUL unless `size` is 0,
  and stop at the first character or entity that does not fit whole. Like snprintf, it returns the length that the
  whole result would have. It must also turn " into &quot;.
needs: cc --version
files:
  escape.h: |
    #include <stddef.h>

    size_t escape(char *out, size_t size, const char *text);
  escape.c: |
    #include <string.h>
    #include "escape.h"

    size_t escape(char *out, size_t size, const char *text) {
        size_t length = 0;
        for (; *text && length < size; text++) {
            const char *entity = *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : *text == '&' ? "&amp;" : NULL;
            size_t width = entity ? strlen(entity) : 1;
            memcpy(out + length, entity ? entity : text, width);
            length += width;
        }
        out[length] = 0;
        return length;
    }
  .gitignore: |
    a.out
  tests/basic.c: |
    #include <assert.h>
    #include <limits.h>
    #include <string.h>
    #include "escape.h"

    int main(void) {
        char out[16] = "###############";
        escape(out, 4, "abcdef");
        assert(!strcmp(out, "abc") && out[4] == '#');
    }
checks: cc -I. escape.c tests/basic.c && ./a.out
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cc -I. -o "$scratch/hidden" escape.c -x c - <<'END' && "$scratch/hidden"
  #include <assert.h>
  #include <limits.h>
  #include <string.h>
  #include "escape.h"

  int main(void) {
      char out[32];
      memset(out, '#', sizeof out);
      assert(escape(out, 0, "a<") == 5 && out[0] == '#');
      assert(escape(out, 5, "a<b") == 6 && !strcmp(out, "a") && out[5] == '#');
      assert(escape(out, 6, "a<") == 5 && !strcmp(out, "a&lt;"));
      assert(escape(out, 32, "\"&>") == 15 && !strcmp(out, "&quot;&amp;&gt;"));
  }
  END
solution:
  escape.c: |
    #include <string.h>
    #include "escape.h"

    size_t escape(char *out, size_t size, const char *text) {
        size_t length = 0, written = 0;
        for (; *text; text++) {
            const char *entity = *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : *text == '&' ? "&amp;" : NULL;
            if (*text == '"') entity = "&quot;";
            size_t width = entity ? strlen(entity) : 1;
            if (length + width < size) {
                memcpy(out + length, entity ? entity : text, width);
                written = length + width;
            }
            length += width;
        }
        if (size) out[written] = 0;
        return length;
    }
