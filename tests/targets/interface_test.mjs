// interface_test.mjs MODULE MODEL: the module's interface and errors, on the example network.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const { Session } = await import(process.argv[2]);
const file = readFileSync(process.argv[3]);
const session = await Session.create(file);
const image = (batch) => ({ data: new Float32Array(batch * 784).fill(0.5), shape: [batch, 1, 28, 28] });
assert.deepEqual(session.inputs, [{ name: "image", dtype: "float32", shape: ["batch", 1, 28, 28], quantization: null }]);

const first = session.run({ image: image(1) }).probabilities;
const kept = [...first.data];
// This makes the memory grow.
assert.deepEqual(session.run({ image: image(1000) }).probabilities.shape, [1000, 10]);
assert.deepEqual([...first.data], kept);

for (const [inputs, message] of [
  [{}, /image/],
  [{ picture: image(1) }, /picture/],
  [{ image: [1, 2] }, /typed array/],
  [{ image: { ...image(1), shape: [2, 1, 28, 28] } }, /784 elements/],
  [{ image: { ...image(1), data: new Uint8Array(784) } }, /uint8/],
]) {
  assert.throws(() => session.run(inputs), { name: "PlumbError", code: "invalid_argument", message });
}
assert.deepEqual([...session.run({ image: image(1) }).probabilities.data], kept);

session.close();
session.close();
assert.throws(() => session.run({ image: image(1) }), /closed/);
await assert.rejects(Session.create(file.subarray(0, 5000)), { code: "invalid_model", message: /truncated/ });
await assert.rejects(Session.create(new ArrayBuffer(0)), { code: "invalid_model" });
await assert.rejects(Session.create(file, { modelName: "other" }), /no model named 'other'/);
await assert.rejects(Session.create(file, { threads: 0 }), /from 1/);
