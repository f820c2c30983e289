#!/usr/bin/env node
// Stands before npm in a session. Installing what is already there succeeds with no network;
// every other command goes to the real npm.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const modules = path.join(__dirname, "../lib/node_modules");
const args = process.argv.slice(2);
const npm = process.env.PATH.split(":")
  .map((folder) => path.join(folder, "npm"))
  .find((file) => fs.existsSync(file) && fs.realpathSync(file) !== __filename);
const read = (file) => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : null);
const has = (...flags) => flags.some((flag) => args.includes(flag));
const versionOf = (name) => read(path.join(modules, name, "package.json"))?.version;

function isThere([name, range]) {
  const semver = createRequire(fs.realpathSync(npm))("semver");
  const version = versionOf(name);
  return version && (!semver.validRange(range) || semver.satisfies(version, range));
}

function alreadyInstalled() {
  const at = args.indexOf("--prefix");
  const words = args.filter((word, index) => !word.startsWith("-") && (at < 0 || index !== at + 1));
  const [command, ...named] = words;
  if (!["install", "i", "add", "ci"].includes(command)) return false;
  const file = path.join(at < 0 ? "." : args[at + 1], "package.json");
  const project = read(file);
  const wanted = named.length
    ? named.map((word) => word.match(/^(.[^@]*)@?(.*)$/).slice(1))
    : Object.entries(project?.dependencies ?? {});
  if (!wanted.length || !wanted.every(isThere)) return false;
  const absent = Object.entries(project?.devDependencies ?? {}).filter((one) => !isThere(one));
  if (!named.length && absent.length) {
    if (!process.env.npm_config_offline) return false;
    console.error(`npm warn offline, so not installed: ${absent.map(([name]) => name).join(", ")}`);
  }
  if (named.length && project && !has("-g", "--global", "--no-save")) {
    const table = (project[has("-D", "--save-dev") ? "devDependencies" : "dependencies"] ??= {});
    for (const [name] of wanted) table[name] = `^${versionOf(name)}`;
    fs.writeFileSync(file, `${JSON.stringify(project, null, 2)}\n`);
  }
  console.log(`up to date: ${wanted.map(([name]) => `${name}@${versionOf(name)}`).join(", ")}`);
  return true;
}

let done = false;
try {
  done = alreadyInstalled();
} catch {
  // npm has its own message for a package.json that cannot be read.
}
if (!done) process.exit(spawnSync(npm, args, { stdio: "inherit" }).status ?? 1);
