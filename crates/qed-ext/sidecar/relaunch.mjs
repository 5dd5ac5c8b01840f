// Stands in `process.argv[1]`, for extensions that start pi again as `node argv[1] ...`.

import { spawn } from "node:child_process";

const qed = spawn(process.env.QED_PROGRAM ?? "qed", process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) process.on(signal, () => qed.kill(signal));
qed.on("exit", (code) => process.exit(code ?? 1));
