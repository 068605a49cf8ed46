// Builds the package, for npm. Where Go is installed, that includes the program that a guard starts.

import { execFileSync, spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { resolve } from "node:path";

execFileSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
rmSync("_bin", { recursive: true, force: true });
if (spawnSync("go", ["version"]).error) {
  console.warn("labelseal: Go is not installed, so the package signs and verifies, and a guard needs envelope-tool");
} else {
  const build = ["build", "-trimpath", "-ldflags=-s -w", "-o", `${resolve("_bin")}/`, "./cmd/envelope-tool"];
  execFileSync("go", build, { cwd: "../..", env: { ...process.env, CGO_ENABLED: "0" }, stdio: "inherit" });
}
