import numpy as np
import onnxruntime
import pytest

import neuromata as nm


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("name", ["login", "parity"])
def test_minus_one_pads_as_in_run_batch(name, dense, tmp_path):
    network = nm.compile_machine(nm.named_machine(name))
    nm.export_onnx(network.dense() if dense else network, tmp_path / "n.onnx", streaming=True)
    session = onnxruntime.InferenceSession(tmp_path / "n.onnx")

    def run(words):
        state = np.tile(network.initial_state, (len(words), 1))
        return session.run(["scores", "next_state"], {"symbols": np.int64(words), "state": state})

    words = [[1, 0, 1], [1, -1, -1], [-1, -1, -1]]
    (scores, states), batch = run(words), network.process(words)
    assert np.where(scores.any(2), scores.argmax(2), -1).tolist() == batch.outputs.tolist()
    assert states == pytest.approx(network.hidden(batch.states), abs=1e-5)
    for bad in ([[-1, 0]], [[0, -2]], [[0, 9]]):
        with pytest.raises(Exception, match="out of data bounds"):
            run(bad)
