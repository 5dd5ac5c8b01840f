goal: |
  `mapLimited` in pool.mjs returns results in the order that they finish, and one slow item holds up its whole batch.
  Results must be in the items' order, with at most `limit` calls under way and the next started as soon as any ends.
  After a failure it rejects with that error and starts nothing more.
needs: node --version
files:
  pool.mjs: |
    export async function mapLimited(items, limit, work) {
      const results = [];
      for (let start = 0; start < items.length; start += limit) {
        await Promise.all(items.slice(start, start + limit).map(async (item) => results.push(await work(item))));
      }
      return results;
    }
  pool.test.mjs: |
    import assert from "node:assert/strict";
    import test from "node:test";
    import { mapLimited } from "./pool.mjs";

    test("pool", async () => {
      const work = (n) => (n === 1 ? new Promise((resolve) => setImmediate(resolve, n)) : n);
      assert.deepEqual(await mapLimited([1, 2], 2, work), [1, 2]);
    });
checks: node --test
hiddenChecks: |
  node --input-type=module <<'END'
  import assert from "node:assert/strict";
  import { mapLimited } from "./pool.mjs";

  const calls = [];
  const work = () => new Promise((resolve, reject) => calls.push({ resolve, reject }));
  const settle = () => new Promise(setImmediate);
  const ended = mapLimited([0, 1, 2, 3, 4], 2, work).catch((error) => error);
  await settle();
  assert.equal(calls.length, 2);
  calls[1].resolve();
  await settle();
  assert.equal(calls.length, 3);
  calls[2].reject("broken");
  await settle();
  calls[0].resolve();
  await settle();
  assert.equal(calls.length, 3);
  assert.equal(await ended, "broken");
  assert.deepEqual(await mapLimited([], 3, work), []);
  END
solution:
  pool.mjs: |
    export async function mapLimited(items, limit, work) {
      const results = [];
      let next = 0;
      async function worker() {
        try {
          while (next < items.length) {
            const index = next++;
            results[index] = await work(items[index]);
          }
        } catch (error) {
          next = items.length;
          throw error;
        }
      }
      await Promise.all(Array.from({ length: Math.min(limit, items.length) }, worker));
      return results;
    }
