import onnxruntime
import segfold.onnx
import torch


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return self.function(**inputs)


def export(function, inputs, shapes=None, portable=False, optimize=False):
    """Of function(**inputs). `shapes` has the free axes of some of the inputs."""
    free = {
        name: dict.fromkeys((shapes or {}).get(name, ()), torch.export.Dim.DYNAMIC)
        for name in inputs
    }
    program = torch.onnx.export(
        Model(function).eval(),
        kwargs={"inputs": inputs},
        dynamo=True,
        input_names=list(inputs),
        dynamic_shapes=(free,),
        custom_translation_table=segfold.onnx.translations(portable=portable),
        optimize=optimize,
        verbose=False,
    )
    return program.model_proto


def session_of(model, library=True, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    if library:
        options.register_custom_ops_library(segfold.onnx.library_path())
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(session, inputs):
    given = {wanted.name: inputs[wanted.name].numpy() for wanted in session.get_inputs()}
    return [torch.from_numpy(result) for result in session.run(None, given)]
