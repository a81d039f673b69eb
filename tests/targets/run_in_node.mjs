// run_in_node.mjs MODULE MODEL THREADS SIMD: runs the tensors of stdin, and prints the results. Elements are in base64.
// SIMD is "relaxed", or "plain" to play an engine without that.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const [module, model, threads, simd] = process.argv.slice(2);
const { validate } = WebAssembly;
WebAssembly.validate = (probe) => {
  assert(simd === "plain" || validate(probe), "this node has no relaxed SIMD");
  return simd === "relaxed";
};
const { Session } = await import(module);
const session = await Session.create(readFileSync(model), { threads: Number(threads) });
const inputs = JSON.parse(readFileSync(0)).map(({ name, array, shape, bytes }) => {
  const data = new globalThis[array](Uint8Array.from(Buffer.from(bytes, "base64")).buffer);
  return [name, { data, shape }];
});
const results = session.run(Object.fromEntries(inputs));
const encode = ({ name, dtype }) => {
  const { data, shape } = results[name];
  return { name, dtype, shape, bytes: Buffer.from(data.buffer).toString("base64") };
};
console.log(JSON.stringify(session.outputs.map(encode)));
