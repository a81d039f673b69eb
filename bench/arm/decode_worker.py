"""What decode_runner.cc does, in ONNX Runtime: `decode_worker MODEL.onnx LOGITS.npy TOKEN...`.

The past is updated in place, as under GenAI.
"""

import gc
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import telemetry


def last_logits(model: Path, tokens: list[int]) -> Any:
    telemetry.switch_off()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    sizes = json.loads(model.with_name("genai_config.json").read_text())["model"]["decoder"]
    shape = 1, sizes["num_key_value_heads"], len(tokens), sizes["head_size"]
    pasts = {
        it.name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))
        for it in session.get_inputs()
        if it.name.startswith("past")
    }
    gc.disable()
    for first, end in (0, len(tokens) - 2), (len(tokens) - 2, len(tokens) - 1), (len(tokens) - 1, len(tokens)):
        binding, feed = session.io_binding(), {"input_ids": np.array([tokens[first:end]])}
        feed["attention_mask"] = np.ones((1, end), np.int64)
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for name, past in pasts.items():
            binding.bind_ortvalue_input(name, past)
            binding.bind_ortvalue_output(name.replace("past_key_values", "present"), past)
        mark = os.getppid if end == len(tokens) else int
        mark()
        session.run_with_iobinding(binding)
        mark()
    return binding.get_outputs()[0].numpy().ravel()


if __name__ == "__main__":
    np.save(sys.argv[2], last_logits(Path(sys.argv[1]), list(map(int, sys.argv[3:]))))
