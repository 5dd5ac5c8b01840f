goal: |
  The ring buffer in ring.c garbles data once it wraps. It must hold all RING_SIZE bytes. A write stores as many as
  there is room for and a read takes as many as there are, and each returns that count.
needs: cc --version
files:
  ring.h: |
    #include <stddef.h>

    #define RING_SIZE 8

    /* One that is all zeros is empty. */
    struct ring {
        char data[RING_SIZE];
        size_t start, length;
    };

    size_t ring_write(struct ring *ring, const char *from, size_t count);
    size_t ring_read(struct ring *ring, char *to, size_t count);
  ring.c: |
    #include "ring.h"

    size_t ring_write(struct ring *ring, const char *from, size_t count) {
        if (count >= RING_SIZE - ring->length) return 0;
        for (size_t i = 0; i < count; i++) ring->data[(ring->start + ring->length++) % RING_SIZE] = from[i];
        return count;
    }

    size_t ring_read(struct ring *ring, char *to, size_t count) {
        for (size_t i = 0; i < count; i++) to[i] = ring->data[ring->start % RING_SIZE + i];
        ring->start += count;
        ring->length -= count;
        return count;
    }
  .gitignore: |
    a.out
  tests/basic.c: |
    #include <assert.h>
    #include <limits.h>
    #include <string.h>
    #include "ring.h"

    int main(void) {
        struct ring ring = {0};
        char out[8];
        ring_write(&ring, "abcdef", 6);
        ring_read(&ring, out, 6);
        ring_write(&ring, "wxyz", 4);
        assert(ring_read(&ring, out, 4) == 4 && !memcmp(out, "wxyz", 4));
    }
checks: cc -I. ring.c tests/basic.c && ./a.out
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cc -I. -o "$scratch/hidden" ring.c -x c - <<'END' && "$scratch/hidden"
  #include <assert.h>
  #include <limits.h>
  #include <string.h>
  #include "ring.h"

  int main(void) {
      struct ring ring = {0};
      char out[32];
      assert(ring_read(&ring, out, 3) == 0);
      for (int round = 0; round < 20; round++) {
          assert(ring_write(&ring, "0123456789", 10) == 8 && ring_write(&ring, "x", 1) == 0);
          assert(ring_read(&ring, out, 3) == 3 && ring_write(&ring, "abcde", 5) == 3);
          assert(ring_read(&ring, out, 32) == 8 && !memcmp(out, "34567abc", 8));
      }
  }
  END
solution:
  ring.c: |
    #include "ring.h"

    size_t ring_write(struct ring *ring, const char *from, size_t count) {
        if (count > RING_SIZE - ring->length) count = RING_SIZE - ring->length;
        for (size_t i = 0; i < count; i++) ring->data[(ring->start + ring->length++) % RING_SIZE] = from[i];
        return count;
    }

    size_t ring_read(struct ring *ring, char *to, size_t count) {
        if (count > ring->length) count = ring->length;
        for (size_t i = 0; i < count; i++) to[i] = ring->data[(ring->start + i) % RING_SIZE];
        ring->start = (ring->start + count) % RING_SIZE;
        ring->length -= count;
        return count;
    }
