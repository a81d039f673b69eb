"""Control flow, recurrent operators, and the state that a session keeps between runs."""

import numpy as np
import pytest
from support.tflite_files import (
    RELU,
    TANH,
    Tensor,
    assert_like_litert,
    assert_stream_like_litert,
    const,
    fed,
    new_graph,
    noise,
    one_op,
    options,
    state,
)

INPUTS, UNITS = 6, 8
RESOURCE = Tensor("resource", shape=())


def matrix(*shape, seed, kind):
    if kind == "float":
        return const(noise(*shape, seed=seed) / 2)
    return const(noise(*shape, dtype="int8", seed=seed), scale=0.004 + 0.0003 * seed)


def lstm_weights(kind, coupled=False, peepholes=False, outputs=UNITS, seed=0):
    """The 17 operands of one direction."""

    def per_gate(make, count=4):
        return [None if coupled and gate == 0 else make(seed + gate) for gate in range(count)]

    def bias(gate, size=UNITS):
        if kind == "integer":
            return const(noise(size, dtype="int16", seed=gate).astype(np.int32) // 8, scale=1e-4)
        return const(noise(size, seed=gate))

    def peephole(gate):
        if kind == "integer":
            return const(noise(UNITS, dtype="int16", seed=gate), scale=2e-5)
        return matrix(UNITS, seed=gate, kind=kind)

    return [
        *per_gate(lambda gate: matrix(UNITS, INPUTS, seed=gate, kind=kind)),
        *per_gate(lambda gate: matrix(UNITS, outputs, seed=gate + 4, kind=kind)),
        *(per_gate(peephole, 3) if peepholes else [None] * 3),
        *per_gate(bias),
        *([matrix(outputs, UNITS, seed=9, kind=kind), bias(5, outputs)] if outputs != UNITS else [None] * 2),
    ]


def stream_of(graph, count=4):
    return [
        {name: noise(*value.shape, dtype=value.dtype.name, seed=run) for name, value in graph.samples.items()}
        for run in range(count)
    ]


VARIANTS = {
    "plain": {},
    "clipped": {"cellClip": 0.8},
    "coupled": {"coupled": True, "peepholes": True},
    "projected": {"outputs": 5, "projClip": 0.7},
    "peepholes": {"peepholes": True},
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("kind", ["float", "symmetric", "asymmetric", "integer"])
def test_sequence_lstm_keeps_its_state(plumb, kind, variant):
    clips = {name: value for name, value in VARIANTS[variant].items() if name.endswith("Clip")}
    layout = {name: value for name, value in VARIANTS[variant].items() if name not in clips}
    shapes = (1, layout.get("outputs", UNITS)), (1, UNITS)
    table = options(
        "UnidirectionalSequenceLSTM",
        fusedActivationFunction=TANH,
        asymmetricQuantizeInputs=kind == "asymmetric",
        **clips,
    )
    x, states, output, intermediates = noise(1, 7, INPUTS), [state(shape) for shape in shapes], "float32", []
    if kind == "integer":
        x, output = fed(noise(1, 7, INPUTS, dtype="int8"), scale=0.02, zero_point=7), Tensor("int8", 0.007, -3)
        states = [state(shapes[0], "int8", scale=0.007, zero_point=-3), state(shapes[1], "int16", scale=2.0**-11)]
        intermediates = [Tensor(shape=(0,))] * 4 + [Tensor("int8", 0.007, -3, shape=(0,))]
    inputs = [x, *lstm_weights(kind, **layout), *states, *[None] * 4]
    graph = one_op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, output, table, intermediates)
    assert_stream_like_litert(plumb, graph, stream_of(graph))


def test_lstm_step_with_layer_normalisation(plumb):
    scales = [const(noise(UNITS, seed=gate)) for gate in range(4)]
    inputs = [noise(1, INPUTS), *lstm_weights("float"), state((1, UNITS)), state((1, UNITS)), *scales]
    graph = one_op("LSTM", inputs, table=options("LSTM", fusedActivationFunction=TANH))
    assert_stream_like_litert(plumb, graph, stream_of(graph))


def rnn_operands(batch, seed=0, kind="float"):
    matrices = [matrix(UNITS, width, seed=seed, kind=kind) for width in (INPUTS, UNITS)]
    return [*matrices, const(noise(UNITS, seed=seed)), state((batch, UNITS))]


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("merge", [False, True])
def test_both_directions(plumb, time_major, merge):
    # With merged batch-major outputs, LiteRT's LSTM is right for the first sample only.
    batch = 1 if merge and not time_major else 3
    x = noise(5, batch, INPUTS) if time_major else noise(batch, 5, INPUTS)
    settings = {"fusedActivationFunction": TANH, "timeMajor": time_major, "mergeOutputs": merge}
    outputs = ["float32"] * (1 if merge else 2)
    inputs = [x, *lstm_weights("float"), *lstm_weights("float", seed=9), *[state((batch, UNITS))] * 4, *[None] * 9]
    table = options("BidirectionalSequenceLSTM", **settings)
    assert_like_litert(plumb, one_op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, table))
    inputs = [x, *rnn_operands(batch), *rnn_operands(batch, seed=1), None, None, None]
    table = options("BidirectionalSequenceRNN", **settings)
    assert_like_litert(plumb, one_op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, table))


@pytest.mark.parametrize("kind", ["float", "symmetric"])
def test_rnn_and_svdf_keep_their_state(plumb, kind):
    filters = [matrix(UNITS * 2, width, seed=0, kind=kind) for width in (INPUTS, 3)]
    for name, inputs, table in [
        ("RNN", [noise(1, INPUTS), *rnn_operands(1, kind=kind)], options("RNN")),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", [noise(1, 4, INPUTS), *rnn_operands(1, kind=kind)], options("SequenceRNN")),
        ("SVDF", [noise(1, INPUTS), *filters, const(noise(UNITS)), state((1, UNITS * 6))], options("SVDF", rank=2)),
    ]:
        table.fusedActivationFunction = RELU
        graph = one_op(name, inputs, table=table)
        assert_stream_like_litert(plumb, graph, stream_of(graph))


def test_integer_svdf(plumb):
    inputs = [
        fed(noise(1, INPUTS, dtype="int8"), scale=0.02, zero_point=5),
        matrix(UNITS, INPUTS, seed=0, kind="integer"),
        const(noise(UNITS, 3, dtype="int16") // 64, scale=0.002),
        const(noise(UNITS, dtype="int16").astype(np.int32), scale=2e-6),
        state((1, UNITS * 3), "int16", scale=0.001),
    ]
    graph = one_op("SVDF", inputs, Tensor("int8", 0.03, -2), options("SVDF", rank=1, fusedActivationFunction=RELU))
    assert_stream_like_litert(plumb, graph, stream_of(graph, 6))


def handle(graph):
    return graph.op("VAR_HANDLE", [], RESOURCE, options("VarHandle", container="", sharedName="history"))


def with_variable(initial):
    graph = new_graph()
    start = graph.subgraph()
    start.op("ASSIGN_VARIABLE", [handle(start), const(initial)], [])
    graph.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    return graph


@pytest.mark.parametrize("grows", [False, True])
def test_resource_variable_holds_a_history(plumb, grows):
    graph = with_variable(noise(1, 5))
    variable = handle(graph)
    before = graph.op("READ_VARIABLE", [variable])
    history = graph.op("CONCATENATION", [before, noise(1, 2)], table=options("Concatenation", axis=1))
    kept = history if grows else graph.op("SLICE", [history, const([0, 2]), const([1, 5])])
    graph.op("ASSIGN_VARIABLE", [variable, kept], [])
    graph.give(graph.op("SUM", [history, const([1])], table=options("Reducer", keepDims=True)))
    assert_stream_like_litert(plumb, graph, stream_of(graph))
    (info,) = plumb.json("info", "model.plumb")["models"]
    assert (len(info["inputs"]), len(info["outputs"]), info["overridable"]) == (1, 1, [])
    assert plumb.json("verify", "model.plumb", "--against", "model.tflite")["ok"]


def test_variable_changes_only_in_the_branch_that_runs(plumb):
    graph = with_variable(np.ones((1, 1), np.float32))
    x = graph.add(noise(1, 1))
    then, otherwise = graph.subgraph(), graph.subgraph()
    total = then.op("ADD", [then.op("READ_VARIABLE", [handle(then)]), noise(1, 1)])
    then.op("ASSIGN_VARIABLE", [handle(then), total], [])
    then.give(total)
    otherwise.give(otherwise.op("NEG", [noise(1, 1)]))
    positive = graph.op("GREATER", [x, const(np.float32(0))], "bool")
    table = options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    graph.give(graph.op("IF", [positive, x], table=table))
    (name,) = graph.samples
    assert_stream_like_litert(plumb, graph, [{name: np.full((1, 1), x, np.float32)} for x in (2, -3, 4, -1, 5)])


@pytest.mark.parametrize("count", [0, 1, 4])
def test_while_grows_a_tensor(plumb, count):
    graph = new_graph()
    condition, body = graph.subgraph(), graph.subgraph()
    left, _ = condition.add(fed(0)), condition.add(noise(2))
    condition.give(condition.op("GREATER", [left, const(0)], "bool"))
    left, values = body.add(fed(0)), body.add(noise(2))
    longer = body.op("CONCATENATION", [values, body.op("SIN", [values])], table=options("Concatenation"))
    body.give(body.op("SUB", [left, const(1)], "int32"), longer)
    table = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    assert_like_litert(plumb, graph.give(*graph.op("WHILE", [fed(count), noise(2)], ["int32", "float32"], table)))


def test_composite_runs_its_decomposition(plumb):
    graph = new_graph()
    inner = graph.subgraph()
    inner.give(inner.op("MUL", [noise(3), inner.op("TANH", [noise(3)])]))
    table = options("StableHLOComposite", name="gate", decompositionSubgraphIndex=inner.index)
    graph.give(graph.op("STABLEHLO_COMPOSITE", [noise(3), noise(3, seed=1)], table=table))
    gate, x = graph.samples.values()
    (got,) = plumb.run(graph.save(plumb.folder), graph.samples).values()
    np.testing.assert_allclose(got, x * np.tanh(gate), rtol=1e-5)
