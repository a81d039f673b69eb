// Runs .plumb files in a browser or in node, over the C API.

/** In the order of `plumb_dtype`. float16 and bfloat16 are held as their bits. */
const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};
const DTYPES = Object.keys(ARRAYS) as DType[];
/** In the order of `plumb_status`, from 1. */
const CODES = [
  "invalid_argument",
  "invalid_model",
  "unsupported",
  "io",
  "limit_exceeded",
  "device",
  "internal",
  "cancelled",
] as const;
const MOST_THREADS = 64;

export type DType = keyof typeof ARRAYS;
export type Elements = InstanceType<typeof ARRAYS[DType]>;

/** Dense, and row-major in the order of its shape. */
export interface Tensor {
  data: Elements;
  shape: readonly number[];
}

/** An input or output as the source model declares it. */
export interface TensorInfo {
  name: string;
  dtype: DType;
  /** A free dimension is its name, or null. The whole is null if the model does not declare the rank. */
  shape: (number | string | null)[] | null;
  /** real = (stored - zeroPoint) * scale, with one entry in all, or one for each index of `axis`. */
  quantization: { scale: number[]; zeroPoint: number[]; axis: number | null } | null;
}

export interface SessionOptions {
  /** Picks one model of a file that holds several. */
  modelName?: string;
  /** 1 by default. In a browser, more need a page that is cross-origin isolated. */
  threads?: number;
  /** Fixes the numbers that random operators draw. */
  seed?: number | bigint;
}

export class PlumbError extends Error {
  override name = "PlumbError";

  constructor(readonly code: typeof CODES[number], message: string) {
    super(message);
  }
}

type Pointer = number;
type Core = { [name: `_${string}`]: (...operands: number[]) => number } & {
  wasmMemory: WebAssembly.Memory;
  UTF8ToString(text: Pointer): string;
  stringToNewUTF8(text: string): Pointer;
};

/** Memory and handles that are freed together. A view of the memory lasts only until the next call, which may grow it. */
class Scope {
  private readonly cleanups: (() => void)[] = [];

  constructor(readonly core: Core) {}

  static use<Result>(core: Core, action: (scope: Scope) => Result): Result {
    const scope = new Scope(core);
    try {
      return action(scope);
    } finally {
      for (const cleanup of scope.cleanups) cleanup();
    }
  }

  own(handle: Pointer, free: (handle: Pointer) => void): Pointer {
    if (handle === 0) throw new PlumbError("limit_exceeded", "out of memory; WebAssembly has 2 GiB");
    this.cleanups.push(() => free(handle));
    return handle;
  }

  copy(array: ArrayBufferView): Pointer {
    const address = this.own(array.byteLength < 2 ** 31 ? this.core._malloc(array.byteLength || 1) : 0, this.core._free);
    this.write(address, array);
    return address;
  }

  write(address: Pointer, array: ArrayBufferView): void {
    new Uint8Array(this.core.wasmMemory.buffer).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), address);
  }

  read<Kind extends DType>(dtype: Kind, address: Pointer, count: number): InstanceType<typeof ARRAYS[Kind]> {
    const result = new ARRAYS[dtype](count);
    new Uint8Array(result.buffer).set(new Uint8Array(this.core.wasmMemory.buffer, address, result.byteLength));
    return result as InstanceType<typeof ARRAYS[Kind]>;
  }

  text(text: string): Pointer {
    return this.own(this.core.stringToNewUTF8(text), this.core._free);
  }

  /** Calls a function whose last argument receives an error. */
  call(action: Core["_"], ...operands: number[]): void {
    const place = this.copy(new Uint32Array(1));
    const status = action(...operands, place);
    if (status === 0) return;
    const error = this.own(this.read("uint32", place, 1)[0], this.core._plumb_error_free);
    throw new PlumbError(CODES[status - 1], this.core.UTF8ToString(this.core._plumb_error_message(error)));
  }

  /** The same, where the argument before that receives a handle. */
  make(action: Core["_"], ...operands: number[]): Pointer {
    const place = this.copy(new Uint32Array(1));
    this.call(action, ...operands, place);
    return this.read("uint32", place, 1)[0];
  }
}

/** The sessions of one engine share its workers. */
interface Engine {
  core: Core;
  runtime: Pointer;
}
const engines = new Map<number, Promise<Engine>>();

/** A module with one function, which applies `f32x4.relaxed_madd` to its argument. */
const RELAXED_SIMD_PROBE = new Uint8Array([
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0, 10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 133, 2, 11,
]);

async function startEngine(threads: number): Promise<Engine> {
  const file = `./plumb-core${WebAssembly.validate(RELAXED_SIMD_PROBE) ? "-relaxed" : ""}${threads > 1 ? "-threads" : ""}.js`;
  const core: Core = await (await import(file)).default({ workers: threads - 1 });
  return { core, runtime: Scope.use(core, (scope) => scope.make(core._plumb_runtime_create, threads)) };
}

function engineFor(threads: number): Promise<Engine> {
  if (!Number.isInteger(threads) || threads < 1 || threads > MOST_THREADS) {
    throw new PlumbError("invalid_argument", `the number of threads is ${threads}, but must be from 1 to ${MOST_THREADS}`);
  }
  if (threads > 1 && globalThis.crossOriginIsolated === false) {
    throw new PlumbError(
      "unsupported",
      "threads need a page that is served with 'Cross-Origin-Opener-Policy: same-origin' and " +
        "'Cross-Origin-Embedder-Policy: require-corp'; add those headers, or use one thread",
    );
  }
  const engine = engines.get(threads) ?? startEngine(threads);
  engines.set(threads, engine);
  // A download that failed may work next time.
  engine.catch(() => engines.delete(threads));
  return engine;
}

function describe(scope: Scope, info: Pointer): TensorInfo {
  const core = scope.core;
  const dimension = (_: unknown, axis: number) => {
    const extent = Number(core._plumb_info_dim(info, axis));
    return extent >= 0 ? extent : core.UTF8ToString(core._plumb_info_symbol(info, axis)) || null;
  };
  const rank = core._plumb_info_rank(info);
  const places = scope.copy(new Int32Array(4));
  const count = core._plumb_info_quantization(info, places, places + 4, places + 8);
  const [scales, zeroPoints, axis] = scope.read("int32", places, 3);
  const quantization = {
    scale: [...scope.read("float32", scales, count)],
    zeroPoint: [...scope.read("int32", zeroPoints, count)],
    axis: count > 1 ? axis : null,
  };
  return {
    name: core.UTF8ToString(core._plumb_info_name(info)),
    dtype: DTYPES[core._plumb_info_dtype(info)],
    shape: rank < 0 ? null : Array.from({ length: rank }, dimension),
    quantization: count > 0 ? quantization : null,
  };
}

function toHandle(scope: Scope, name: string, tensor: Tensor, declared: DType | undefined): Pointer {
  const refuse = (problem: string) => new PlumbError("invalid_argument", `input '${name}' ${problem}`);
  // By name, since an array from another frame has another class. A canvas gives clamped bytes.
  const kind = tensor?.data?.[Symbol.toStringTag]?.replace("Clamped", "");
  const dtype = [declared, ...[...DTYPES].sort().reverse()].find((each) => each && ARRAYS[each].name === kind);
  if (!dtype || !Array.isArray(tensor.shape)) throw refuse("needs `data`, a typed array, and `shape`");
  const { data, shape } = tensor;
  if (!shape.every((extent) => Number.isInteger(extent) && extent >= 0)) throw refuse(`has the shape [${shape}]`);
  const size = shape.reduce((product, extent) => product * extent, 1);
  if (size !== data.length) throw refuse(`has ${data.length} elements, but its shape [${shape}] takes ${size}`);
  if (dtype === "bool" && (data as Uint8Array).some((value) => value > 1)) throw refuse("is bool, so it holds 0 and 1");

  const core = scope.core;
  const extents = scope.copy(BigInt64Array.from(shape, BigInt));
  const handle = scope.make(core._plumb_tensor_create, DTYPES.indexOf(dtype), extents, shape.length);
  scope.write(core._plumb_tensor_data(scope.own(handle, core._plumb_tensor_free)), data);
  return handle;
}

function fromHandle(scope: Scope, handle: Pointer): Tensor {
  const core = scope.core;
  const dtype = DTYPES[core._plumb_tensor_dtype(handle)];
  return {
    data: scope.read(dtype, core._plumb_tensor_data(handle), core._plumb_tensor_size(handle)),
    shape: Array.from(scope.read("int64", core._plumb_tensor_shape(handle), core._plumb_tensor_rank(handle)), Number),
  };
}

const forgotten = new FinalizationRegistry<() => void>((free) => free());

/** A model, and all that its runs change. */
export class Session {
  readonly name: string;
  /** In declared order. */
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly #core: Core;
  #handle: Pointer;

  /** `file` holds a .plumb file, which is copied and checked. */
  static async create(file: ArrayBuffer | ArrayBufferView, options: SessionOptions = {}): Promise<Session> {
    const bytes = ArrayBuffer.isView(file) ? file : new Uint8Array(file);
    const engine = await engineFor(options.threads ?? 1);
    return Scope.use(engine.core, (scope) => new Session(scope, engine.runtime, bytes, options));
  }

  private constructor(scope: Scope, runtime: Pointer, bytes: ArrayBufferView, options: SessionOptions) {
    const core = scope.core;
    const name = scope.text(options.modelName ?? "");
    const model = scope.make(core._plumb_model_from_bytes, scope.copy(bytes), bytes.byteLength, name);
    scope.own(model, core._plumb_model_free);
    const list = (length: number, entry: Core["_"]) => Array.from({ length }, (_, i) => describe(scope, entry(model, i)));
    this.name = core.UTF8ToString(core._plumb_model_name(model));
    this.inputs = list(core._plumb_model_input_count(model), core._plumb_model_input);
    this.outputs = list(core._plumb_model_output_count(model), core._plumb_model_output);

    const settings = scope.own(scope.make(core._plumb_options_create), core._plumb_options_free);
    scope.call(core._plumb_options_set_runtime, settings, runtime);
    if (options.seed !== undefined) {
      scope.call(core._plumb_options_set, settings, scope.text("seed"), scope.text(String(options.seed)));
    }
    this.#core = core;
    this.#handle = scope.make(core._plumb_session_create, model, settings);
    forgotten.register(this, core._plumb_session_free.bind(null, this.#handle), this);
  }

  /** Takes and gives tensors by name. The results are copies, which later runs leave alone. */
  run(inputs: Record<string, Tensor>): Record<string, Tensor> {
    const core = this.#core;
    return Scope.use(core, (scope) => {
      const given = Object.entries(inputs);
      const declared = (name: string) => this.inputs.find((input) => input.name === name)?.dtype;
      const names = scope.copy(Uint32Array.from(given, ([name]) => scope.text(name)));
      const tensors = scope.copy(Uint32Array.from(given, ([name, each]) => toHandle(scope, name, each, declared(name))));
      const count = this.outputs.length;
      const results = scope.copy(new Uint32Array(count));
      scope.call(core._plumb_session_run_named, this.#open(), names, tensors, given.length, results, count);
      const handles = scope.read("uint32", results, count).map((handle) => scope.own(handle, core._plumb_tensor_free));
      return Object.fromEntries(this.outputs.map(({ name }, i) => [name, fromHandle(scope, handles[i])]));
    });
  }

  /** Gives the variables that a streaming model keeps between runs their initial values again. */
  resetVariables(): void {
    Scope.use(this.#core, (scope) => scope.call(this.#core._plumb_session_reset_variables, this.#open()));
  }

  /** Frees its memory now, and not when the garbage is collected. */
  close(): void {
    forgotten.unregister(this);
    this.#core._plumb_session_free(this.#handle);
    this.#handle = 0;
  }

  #open(): Pointer {
    if (this.#handle === 0) throw new PlumbError("invalid_argument", "the session is closed");
    return this.#handle;
  }
}
