// The extension host. qed starts it with the folder of pi's packages and a folder for caches.

import module from "node:module";

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
// qed then says what to install.
if (major < 22 || (major === 22 && minor < 19)) process.exit(1);

module.enableCompileCache(`${process.argv[3]}/compiled`);
await import("./host.mjs");
