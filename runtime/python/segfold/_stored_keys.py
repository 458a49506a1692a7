"""The keys in stored graphs, such as torch.export's, as today's."""

import functools
import json
import sys

from segfold._operations import FLOATS
from segfold._schemas import SCHEMAS
from segfold._stock_operation import VERSION

_LARGEST = {
    "float16": (2 - 2**-10) * 2**15,
    "bfloat16": (2 - 2**-7) * 2**127,
    "float32": (2 - 2**-23) * 2**127,
    "float64": sys.float_info.max,
}


@functools.lru_cache(maxsize=256)
def upgraded(key: str, first_type: str) -> str:
    """An operator's key with no version had other defaults, which become its options. Some depend
    on the type of the call's first array."""
    kind, *arguments = json.loads(key)
    if kind != "stock" or len(arguments) > 2:
        return key
    name, options = arguments
    schema = SCHEMAS[name]
    defaults: dict[str, object] = {}
    if "drop_large_ids" in schema.keywords and not options.get("validate"):
        defaults["drop_large_ids"] = True
    if schema.reducer in ("sum", "prod") and "int" in first_type:
        defaults["out_type"] = first_type
    if options.get("skip_nan"):
        fills = dict.fromkeys(("mean", "var", "std", "first", "last"), 0.0)
        if first_type in FLOATS:
            fills |= {"min": _LARGEST[first_type], "max": -_LARGEST[first_type]}
        if schema.reducer in fills:
            defaults["empty_value"] = fills[schema.reducer]
    return json.dumps([kind, name, defaults | options, VERSION], sort_keys=True)
