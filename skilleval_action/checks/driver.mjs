// Calls a suite's grader.mjs with the request on stdin, and prints its result.
// Run under the name `pi`, it is the judge: it gives a stored reply, or notes the question.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const self = fileURLToPath(import.meta.url);
const beside = (name) => path.join(path.dirname(self), name);
const load = (name) => JSON.parse(fs.readFileSync(beside(name), "utf8"));
const replies = load("replies.json");

if (process.argv[2] === "--as-judge") {
  const given = process.argv.slice(3);
  const asked = load("asked.json");
  const piped = given.includes("--") ? "" : fs.readFileSync(0, "utf8");
  fs.writeFileSync(beside("asked.json"), JSON.stringify([...asked, piped || given.at(-1)]));
  process.stdout.write(replies[asked.length] ?? "");
} else {
  const request = JSON.parse(fs.readFileSync(0, "utf8"));
  const standIn = `#!/bin/sh\nexec node "$(dirname "$0")/driver.mjs" --as-judge "$@"\n`;
  fs.writeFileSync(beside("pi"), standIn, { mode: 0o755 });
  fs.writeFileSync(beside("asked.json"), "[]");
  process.env.PATH = path.dirname(self) + path.delimiter + process.env.PATH;

  let result;
  try {
    const grader = await import(pathToFileURL(process.argv[2]));
    result = await (grader.grade ?? grader.default)(request.case, request.answer);
  } catch (error) {
    result = { score: null, error: String(error) };
  }
  const question = load("asked.json")[replies.length];
  console.log("\n" + JSON.stringify(question ? { question_for_judge: question } : result));
}
