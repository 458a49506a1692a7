"""A function for each of the library's operators, with its signature and its help."""

import inspect
from collections.abc import Callable
from typing import Any

from segfold._calls import call
from segfold._frameworks import plain_class
from segfold._native import run_plain
from segfold._schemas import SCHEMAS, Schema

_SUMMARIES = {
    "min": "The minimum of each segment's rows. An empty one gives the largest finite value.",
    "max": "The maximum of each segment's rows. An empty one gives the lowest finite value.",
    "sum": "The sum of each segment's rows. An empty one gives 0. Integers get 64 bits.",
    "prod": "The product of each segment's rows. An empty one gives 1. Integers get 64 bits.",
    "mean": "The mean of each segment's rows. An empty one gives 0. That of integers is float64.",
    "var": "The variance of each segment's rows. An empty one gives 0.",
    "std": "The standard deviation of each segment's rows. An empty one gives 0.",
    "logsumexp": "log(sum(exp(rows))) of each segment, without overflow. An empty one gives -inf.",
    "first": "The first of each segment's rows. An empty one gives 0.",
    "last": "The last of each segment's rows. An empty one gives 0.",
    "argmin": "The position of each segment's first minimum. An empty one gives -1.",
    "argmax": "The position of each segment's first maximum. An empty one gives -1.",
    "softmax": "The softmax of each row among those of its segment. A dropped row gets 0.",
    "log_softmax": "The logarithm of the softmax within each segment. A dropped row gets -inf.",
    "median": "The median of each segment's rows, as NumPy's. An empty one gives NaN.",
    "quantile": "The quantile q of each segment's rows, as NumPy's. An empty one gives NaN.",
    "cumsum": "Each row's running total within its segment. A dropped row gets 0.",
    "rank": "Each row's place from 0 within its segment: ascending, ties by position, NaN last. A "
    "dropped row gets -1.",
    "segment_sizes": "How many rows each segment has.",
    "gather_segments": "values[ids]: for each row its segment's value, or 0 if the row is dropped.",
    "unique": "Returns the distinct keys in order, and each row's place among them as an int32 id.",
    "group_segments": "Sorts rows by id, stably and with dropped rows last. Returns int32 (order, "
    "offsets). csr_segment_sum(data, offsets, indices=order) and the like then reuse the one sort.",
    "reduce_any": "Whether any element along the axes is non-zero. Of no elements, it is False.",
    "reduce_all": "Whether every element along the axes is non-zero. Of no elements, it is True.",
    "equal_count": "How many elements of a equal those of b, in an array of shape [1]. NaN equals "
    "nothing.",
    "upper_bound": "For each value, how many entries are at or below it: a search on the right.",
    "lower_bound": "For each value, how many entries are below it: a search on the left.",
}

_DROPPED = "One below 0 drops its row. One at or above the number of segments is an error."

# By an argument's name, or by the first input's and that. Any other option has the library's words.
_ARGUMENTS = {
    "data": "The rows.",
    "ids": f"Integers, or a Segments. {_DROPPED}",
    "offsets": "Non-decreasing integers. Segment i is data[offsets[i]:offsets[i + 1]].",
    "num_segments": "The default is the largest id + 1. On CUDA, finding it waits for the stream.",
    "indices": "Take data[indices] without building it. Ids and offsets then count the indices.",
    "weights": "One for each id or index. A mean divides by their sum, and is 0 where that is 0.",
    "axis": "Where the rows lie. The default is right after the batches.",
    "batch_dims": "How many leading axes of every array are batches, whose segments stay apart.",
    "ddof": "Divide by the number of rows less this.",
    "skip_nan": "Ignore NaN, column by column. A segment of NaNs alone is then empty, "
    "and an empty min, max, mean, var, std, first or last of floats is NaN.",
    "drop_large_ids": "Drop the row of an id at or above the number of segments, with no error.",
    "out_type": "int32 or int64 for a count or a position. For a sum, a product or a mean, "
    "the type to accumulate in. It may be a name or a framework's type, and out implies it.",
    "out": "Where to write the result, in place of a new array. It may not overlap an input.",
    "values": "One for each segment.",
    "keys": "[rows], or [rows, k] to compare row by row. NaNs are one key, and the last.",
    "size": "Return exactly this many keys, by leaving out the greatest or by repeating the last. "
    "The ids of those left out are at or above it. jax.jit and vmap need it.",
    "x": "Of any type.",
    "x axis": "One axis or several; negative ones count from the end. None is all, () none.",
    "a": "Of any shape and type.",
    "b": "Of the same shape and type.",
    "sorted": "Ascending along its last axis, with NaN last.",
    "sorted values": "Of any shape if sorted is 1-D, or else with the same leading axes. Another "
    "type than the table's is compared exactly.",
    "options": "validate, deterministic, threads, tuning and variant; see segfold.Options.",
}
_FORMS = {
    "unsorted_segment_": "The shape of ids is a prefix of data's.",
    "segment_": "The ids are 1-D, and do not decrease.",
}
_RESULT = "A new result is in the first argument's framework, on its device and current stream."


def _help(schema: Schema) -> str:
    summary = _SUMMARIES.get(schema.reducer or schema.name, f"The operator {schema.name}.")
    about = {option.name: option.about + "." for option in schema.options} | _ARGUMENTS
    lines = [
        summary,
        "",
        *([_FORMS[schema.form], ""] if schema.reducer and schema.form in _FORMS else []),
    ]
    for name in (*schema.parameters, "options"):
        lines.append(f"{name}: " + (about.get(f"{schema.slots[0]} {name}") or about.get(name, "")))
    return "\n".join([*lines, "", _RESULT])


def _signature(schema: Schema) -> inspect.Signature:
    parameter = inspect.Parameter
    defaults: dict[str, Any] = dict.fromkeys(schema.required, parameter.empty)
    for option in schema.options:
        if option.is_flag:
            defaults[option.name] = False
        elif not (option.is_scalar or option.name in ("num_segments", "axis")):
            defaults[option.name] = 0
    parameters = [
        parameter(
            name,
            parameter.POSITIONAL_OR_KEYWORD
            if name in schema.positional
            else parameter.KEYWORD_ONLY,
            default=defaults.get(name),
        )
        for name in schema.parameters
    ]
    return inspect.Signature([*parameters, parameter("options", parameter.VAR_KEYWORD)])


def _function(schema: Schema) -> Callable[..., Any]:
    number, has_one_result = schema.number, len(schema.outputs) == 1

    def function(*arguments: Any, **keywords: Any) -> Any:
        if arguments and has_one_result:
            result = None
            if hasattr(arguments[0], "__array_function__"):
                result = run_plain(number, arguments, keywords, None)
            # torch.compile, which could not follow run_plain, finds no plain class.
            if result is None and (kind := plain_class(arguments, keywords)) is not None:
                result = run_plain(number, arguments, keywords, kind)
            if result is not None:
                return result
        return call(schema, arguments, keywords)

    # Tracebacks name the code, and torch.compile keeps its graphs there.
    function.__code__ = function.__code__.replace(co_name=schema.name, co_qualname=schema.name)
    function.__name__ = function.__qualname__ = schema.name
    function.__module__, function.__doc__ = "segfold", _help(schema)
    function.__signature__ = _signature(schema)  # type: ignore[attr-defined]
    function.__annotations__ = {}
    return function


OPERATORS = {
    name: _function(schema) for name, schema in SCHEMAS.items() if not name.endswith("_backward")
}
