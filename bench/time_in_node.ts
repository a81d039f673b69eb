// time_in_node.js MODULE MODEL THREADS SECONDS: prints the median time of a run, in milliseconds, on random inputs.

// Debian has no types for node.
declare const process: { argv: string[] };
const fileSystem = "node:fs";

const [module, model, threads, seconds] = process.argv.slice(2);
const { Session } = await import(module);
const session = await Session.create((await import(fileSystem)).readFileSync(model), { threads: Number(threads) });
const filled = ({ name, shape }: { name: string; shape: number[] }) => {
  const data = new Float32Array(shape.reduce((size, extent) => size * extent, 1)).map(Math.random);
  return [name, { data, shape }];
};
const inputs = Object.fromEntries(session.inputs.map(filled));

function timeRuns(milliseconds: number): number[] {
  const times: number[] = [];
  for (const end = performance.now() + milliseconds; times.length < 3 || performance.now() < end; ) {
    const start = performance.now();
    session.run(inputs);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

// The engine compiles hot functions again, in the background.
timeRuns(1000);
const times = timeRuns(1000 * Number(seconds));
console.log(times[times.length >> 1]);

export {};
