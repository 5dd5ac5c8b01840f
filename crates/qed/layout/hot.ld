/* Gathers the code that everyday runs execute. The kernel maps 64 KiB to 2 MiB around each page fault, so scattered
   code makes nearly the whole binary resident. It never maps past the end of a segment, and the unwind tables that
   follow .rodata keep this one apart from the cold code in .text. */
SECTIONS {
  .text.hot : ALIGN(CONSTANT(MAXPAGESIZE)) {
    /* What the C runtime runs at start and exit. */
    KEEP(*(.init))
    KEEP(*(.fini))
    *(.plt)
    *crt*.o(.text .text.*)

    /* Which of these run depends on the numbers at hand, so a trace misses some. */
    *(.text.*flt2dec*)
    *libcompiler_builtins*:*(.text .text.*)

    /* Assembly has no section for each function, so a trace cannot name it. */
    *libring*:*sha256*(.text)

    INCLUDE traced.ld

    /* Every hook, and the small crates behind every prompt, go in whole, so that they can change freely. */
    *(.text._ZN3qed3app* .text._ZN3qed5setup* .text._ZN9qed_agent* .text._ZN8qed_exec* .text._ZN9qed_guard*)
    *(.text.*qed_agent..hook..Hook*)

    /* GNU ld would make data executable if it shared a page with this code. */
    . = ALIGN(CONSTANT(MAXPAGESIZE));
  }
} INSERT AFTER .rodata;
