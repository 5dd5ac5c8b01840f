goal: |
  Teach `parse` in csv.mjs about quoted fields, which can hold commas, line breaks and doubled quotes. Rows end in LF
  or CRLF, the last line break is optional, and empty text has no rows. A quote that is never closed throws.
needs: node --version
files:
  csv.mjs: |
    export function parse(text) {
      return text.trim().split("\n").map((line) => line.split(","));
    }
  csv.test.mjs: |
    import assert from "node:assert/strict";
    import test from "node:test";
    import { parse } from "./csv.mjs";

    test("csv", async () => {
      assert.deepEqual(parse('a,"b,c"\n'), [["a", "b,c"]]);
    });
checks: node --test
hiddenChecks: |
  node --input-type=module <<'END'
  import assert from "node:assert/strict";
  import { parse } from "./csv.mjs";

  assert.deepEqual(parse('"a ""b""","c\r\nd"\r\n e,\r\n'), [['a "b"', "c\r\nd"], [" e", ""]]);
  assert.deepEqual(parse('a,b\n"",'), [["a", "b"], ["", ""]]);
  assert.deepEqual(parse('""'), [[""]]);
  assert.deepEqual(parse(""), []);
  assert.throws(() => parse('a,"b'));
  END
solution:
  csv.mjs: |
    export function parse(text) {
      const field = /(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r?\n|$)/y;
      const rows = [];
      let row = [];
      while (field.lastIndex < text.length || row.length > 0) {
        const match = field.exec(text);
        if (!match) throw new SyntaxError("a quote is out of place");
        row.push(match[2] ?? match[1].replaceAll('""', '"'));
        if (match[3] !== ",") {
          rows.push(row);
          row = [];
        }
      }
      return rows;
    }
