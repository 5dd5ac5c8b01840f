goal: |
  A `once` listener in emitter.mjs makes the next listener miss the event. An emit must call just the listeners that
  were registered when it began. `off` must remove a `once` listener too, and ignore one that is not registered. Any
  string can name an event.
needs: node --version
files:
  emitter.mjs: |
    export class Emitter {
      #listeners = {};

      on(name, listener) {
        (this.#listeners[name] ??= []).push(listener);
      }

      once(name, listener) {
        const wrapper = (...values) => {
          listener(...values);
          this.off(name, wrapper);
        };
        this.on(name, wrapper);
      }

      off(name, listener) {
        const list = this.#listeners[name];
        list.splice(list.indexOf(listener), 1);
      }

      emit(name, ...values) {
        for (const listener of this.#listeners[name] ?? []) listener(...values);
      }
    }
  emitter.test.mjs: |
    import assert from "node:assert/strict";
    import test from "node:test";
    import { Emitter } from "./emitter.mjs";

    test("emitter", async () => {
      const [emitter, seen] = [new Emitter(), []];
      emitter.once("x", () => seen.push(1));
      emitter.on("x", () => seen.push(2));
      emitter.emit("x");
      assert.deepEqual(seen, [1, 2]);
    });
checks: node --test
hiddenChecks: |
  node --input-type=module <<'END'
  import assert from "node:assert/strict";
  import { Emitter } from "./emitter.mjs";

  const [emitter, seen] = [new Emitter(), []];
  const note = (value) => seen.push(value);
  emitter.off("none", note);
  emitter.once("x", note);
  emitter.off("x", note);
  emitter.emit("x", "removed");
  emitter.on("constructor", note);
  emitter.off("constructor", () => {});
  emitter.emit("constructor", "kept");
  emitter.once("y", () => emitter.on("y", note));
  emitter.emit("y", "early");
  emitter.emit("y", "late");
  assert.deepEqual(seen, ["kept", "late"]);
  END
solution:
  emitter.mjs: |
    export class Emitter {
      #listeners = Object.create(null);

      on(name, listener) {
        (this.#listeners[name] ??= []).push(listener);
      }

      once(name, listener) {
        const wrapper = (...values) => {
          this.off(name, wrapper);
          listener(...values);
        };
        wrapper.original = listener;
        this.on(name, wrapper);
      }

      off(name, listener) {
        const list = this.#listeners[name] ?? [];
        const index = list.findIndex((it) => it === listener || it.original === listener);
        if (index >= 0) list.splice(index, 1);
      }

      emit(name, ...values) {
        for (const listener of [...(this.#listeners[name] ?? [])]) listener(...values);
      }
    }
