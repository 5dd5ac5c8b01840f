goal: |
  `compare` in versions.mjs puts 1.10.0 before 1.9.0. Make it return -1, 0 or 1 by the precedence rules of Semantic
  Versioning 2.0, pre-releases and build metadata included.
needs: node --version
files:
  versions.mjs: |
    export function compare(a, b) {
      return a < b ? -1 : a > b ? 1 : 0;
    }
  versions.test.mjs: |
    import assert from "node:assert/strict";
    import test from "node:test";
    import { compare } from "./versions.mjs";

    test("versions", async () => {
      assert.equal(compare("1.10.0", "1.9.0"), 1);
    });
checks: node --test
hiddenChecks: |
  node --input-type=module <<'END'
  import assert from "node:assert/strict";
  import { compare } from "./versions.mjs";

  const tags = ["-9", "-1a", "-Z", "-a", "-a.2", "-a.11", "-a.b", "-a-b", "-rc.1+x", ""];
  const rising = ["0.9.12", ...tags.map((tag) => `1.0.0${tag}`), "1.0.10", "2.0.0", "10.0.0"];
  for (const [i, a] of rising.entries()) {
    for (const [j, b] of rising.entries()) assert.ok(compare(a, b) === Math.sign(i - j), `${a} ${b}`);
  }
  assert.ok(compare("1.0.0+a-b", "1.0.0+c") === 0);
  END
solution:
  versions.mjs: |
    const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

    function compareParts(a, b) {
      const [x, y] = [a, b].map((part) => /^\d+$/.test(part));
      return x && y ? order(BigInt(a), BigInt(b)) : order(y, x) || order(a, b);
    }

    function compareLists(a, b) {
      const [x, y] = [a.split("."), b.split(".")];
      const first = x.slice(0, y.length).map((part, i) => compareParts(part, y[i])).find(Boolean);
      return first ?? order(x.length, y.length);
    }

    export function compare(a, b) {
      const [[, x, xTag], [, y, yTag]] = [a, b].map((version) => /^([\d.]+)(?:-([^+]+))?/.exec(version));
      return compareLists(x, y) || (xTag && yTag ? compareLists(xTag, yTag) : order(!xTag, !yTag));
    }
