"""Every operator and option, exported with free sizes, against Segfold itself on other inputs."""

import math

import pytest
import segfold
import torch
from exporting import export, run, session_of

REDUCERS = "sum prod mean min max argmin argmax first last var std logsumexp softmax log_softmax"
SHAPES = {"x": [0, 1], "ids": [0], "ordered": [0], "offsets": [0], "indices": [0], "like": [0]}
SHAPES |= {"weights": [0], "table": [0], "bag": [0], "large": [0]}


def draw(seed, rows, width, segments):
    """With ties, padding, empty segments, NaN and infinities."""
    generator = torch.Generator().manual_seed(seed)

    def integers(low, high, *shape):
        return torch.randint(low, max(high, low + 1), shape, generator=generator)

    values = torch.tensor([*range(-6, 7), *range(-6, 7), 0.3, math.nan, math.inf, -math.inf])
    bag = rows + 3 if rows else 0
    return {
        "x": values[integers(0, len(values), rows, width)],
        "ids": integers(-1, segments, rows),
        "ordered": integers(-1, segments, rows).sort()[0].int(),
        "large": integers(-1, segments + 2, rows),
        "offsets": integers(0, rows + 1, segments + 1).sort()[0],
        "indices": integers(0, rows, bag),
        "bag": integers(min(0, segments - 1), segments, bag).sort()[0],
        "weights": integers(-2, 3, rows).float(),
        "table": values[integers(0, len(values), 3 * segments)].sort()[0],
        "like": torch.zeros(segments),
        "cube": values[integers(0, len(values), 2, 3, 6, 2)],
        "batched": integers(-1, 4, 2, 6),
    }


def reducers(x, ids, ordered, offsets, indices, bag, like, cube, batched, **_):
    n, found = like.size(0), {}
    bounded, cube = x.clamp(-9, 9), cube.nan_to_num(9, 8, -8)

    def reduce(name, form):
        rows = x if name not in ("var", "std") else bounded if form % 2 else bounded.nan_to_num()
        prefix, arguments, keywords = [
            ("unsorted_", (rows, ids, n), {}),
            ("", (rows, ordered, n), {"skip_nan": True}),
            ("csr_", (rows, offsets), {}),
            ("", (rows, bag, n), {"indices": indices, "skip_nan": True}),
            ("unsorted_", (cube, batched, 4), {"axis": -2, "batch_dims": 1}),
        ][form]
        return getattr(segfold, f"{prefix}segment_{name}")(*arguments, **keywords)

    for k, name in enumerate(REDUCERS.split()):
        for form in (k % 3 * 2, k % 2 * 2 + 1):  # one keeps NaN, and one skips it
            found[f"{name} {form}"] = reduce(name, form)
    return found


def options(x, ids, large, ordered, offsets, weights, like, cube, batched, **_):
    n, whole = like.size(0), x.nan_to_num(9, 8, -8).long()
    small = (whole * 15).to(torch.int8)
    return {
        "counted": segfold.unsorted_segment_max(x, ids),
        "weighted": segfold.unsorted_segment_mean(x, ids, n, weights=weights, skip_nan=True),
        "weighted sum": segfold.csr_segment_sum(x, offsets, weights=weights, empty_value=-2),
        "fill": segfold.segment_min(x.double(), ordered, n, empty_value=0.1),
        "large fill": segfold.segment_max(whole, ordered, n, empty_value=2**62 + 1),
        "ddof": segfold.unsorted_segment_std(
            x.clamp(-9, 9), ids, n, ddof=1, skip_nan=True, threads=2
        ),
        "half": segfold.unsorted_segment_max(x.half(), ids.to(torch.int8), n),
        "widened": segfold.unsorted_segment_sum(small, ids, n, deterministic=False),
        "wrapped": segfold.unsorted_segment_sum(small, ids, n, out_type="int8"),
        "product": segfold.segment_prod(small, ordered, n),
        "wrapped product": segfold.segment_prod(small, ordered, n, out_type="int8"),
        "dropped": segfold.unsorted_segment_sum(x, large, n, drop_large_ids=True),
        "large variance": segfold.unsorted_segment_var(whole * 30 + 18 * 10**17, ids, n),
        "widest variance": segfold.unsorted_segment_var(whole * 10**18, ids, n),
        "stored call": torch.ops.segfold.run(
            '["stock", "unsorted_segment_sum", {}]', [small, large, *[None] * 4], [n]
        )[0],
        "small": segfold.unsorted_segment_min(small, ids, n),
        "mean of integers": segfold.segment_mean(small, ordered, n, skip_nan=True),
        "bools": segfold.unsorted_segment_sum(x > 0, ids, n),
        "positions": segfold.unsorted_segment_argmin(whole, ids, n, out_type="int64"),
        "rank 2 ids": segfold.unsorted_segment_softmax(cube.movedim(1, 3), batched, 4),
        "batched offsets": segfold.csr_segment_max(
            cube, batched.clamp(min=0).sort()[0], axis=2, batch_dims=1
        ),
    }


def others(x, ids, large, table, like, cube, batched, **_):
    order, offsets = segfold.group_segments(large, like.size(0), drop_large_ids=True)
    return {
        "order": order,
        "offsets": offsets,
        "grouped": segfold.unsorted_segment_last(x, segfold.Segments(ids, like.size(0))),
        "sizes": segfold.segment_sizes(ids, like.size(0)),
        "batched sizes": segfold.segment_sizes(batched, 4, batch_dims=1, out_type="int64"),
        "gathered": segfold.gather_segments(x, large, drop_large_ids=True),
        "batched gather": segfold.gather_segments(cube, batched, axis=2, batch_dims=1),
        "any": segfold.reduce_any(x > 5),
        "any of floats": segfold.reduce_any(x, 1),
        "all": segfold.reduce_all(cube, (0, -1), True),
        "equal": segfold.equal_count(x, x.abs()),
        "upper": segfold.upper_bound(table, x),
        "lower": segfold.lower_bound(cube[0, :, :, 0].nan_to_num().sort()[0], cube[1, :, :, 1]),
        "lower of NaN": segfold.lower_bound(cube.new_tensor([1, 2, math.nan]), x, out_type="int64"),
    }


def only_in_the_library(x, ids, weights, like, **_):
    whole = x.nan_to_num(9, 8, -8)
    distinct, numbers = segfold.unique(ids)
    return {
        "distinct": distinct,
        "numbers": numbers,
        "quantile": segfold.unsorted_segment_quantile(x, ids, like.size(0), q=0.3, skip_nan=True),
        "cumsum": segfold.unsorted_segment_cumsum(whole, ids, like.size(0), reverse=True),
        "rank": segfold.unsorted_segment_rank(x, ids, like.size(0)),
        "padded": segfold.unique(ids, size=3)[0],
        "brain": segfold.unsorted_segment_mean(whole.bfloat16(), ids, like.size(0)).float(),
        "unsigned": segfold.unsorted_segment_max(
            whole.abs().to(torch.uint64), ids, like.size(0), empty_value=2**64 - 1
        ).long(),
        "gradient": torch.ops.segfold.run(
            '["stock", "unsorted_segment_sum_backward", {"outputs": ["d_weights"]}]',
            [whole, ids, None, weights, None, like[:, None] + whole.sum(0)],
            [like.size(0)],
        )[0],
    }


def assert_exported(function, portable):
    model = export(function, draw(0, 11, 3, 5), SHAPES, portable)
    domains = {node.domain for node in model.graph.node}
    assert ("segfold" in domains) != portable
    session = session_of(model, library=not portable)
    tolerance = {"rtol": 1e-5, "atol": 1e-6} if portable else {"rtol": 0, "atol": 0}
    for seed, sizes in enumerate([(40, 4, 9), (6, 7, 12), (1, 1, 1), (0, 2, 3), (5, 2, 0)]):
        inputs = draw(seed, *sizes)
        expected = function(**inputs)
        found = dict(zip(expected, run(session, inputs), strict=True))
        torch.testing.assert_close(found, expected, equal_nan=True, **tolerance)


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("function", [reducers, options, others])
def test_results_are_segfolds(function, portable):
    assert_exported(function, portable)


@pytest.mark.parametrize("portable", [False, True])
def test_optimizers_change_no_result(portable):
    def function(small, half, ids):
        wrapped, wide = (
            segfold.segment_sum(small, ids, 2, out_type=kind) for kind in ("int8", "int64")
        )
        least, most = (f(half.sin(), ids, 2) for f in (segfold.segment_min, segfold.segment_max))
        return least * 0.5, most * 0.5, wrapped.float(), wide.float()

    inputs = {"small": torch.full((3,), 100, dtype=torch.int8), "half": torch.ones(3).half()}
    inputs["ids"] = torch.zeros(3).long()
    session = session_of(export(function, inputs, portable=portable, optimize=True))
    torch.testing.assert_close(run(session, inputs), list(function(**inputs)))


GOOD = {"ids": [1, -1, 2], "ordered": [0, 1, 2], "offsets": [0, 1, 3], "indices": [2, 0, 1]}
GOOD |= {"counted": [0, 2], "grouped": [0, 2], "gathered": [0, 2], "unsigned": [0, 1, 2]}


def tensors(**changes):
    inputs = {name: torch.tensor(keys) for name, keys in (GOOD | changes).items()}
    return inputs | {"unsigned": inputs["unsigned"].to(torch.uint64), "x": torch.ones(3)}


@pytest.mark.parametrize("portable", [False, True])
def test_bad_keys_fail_the_run(portable):
    def function(x, ids, ordered, offsets, indices, counted, grouped, gathered, unsigned):
        return (
            segfold.unsorted_segment_sum(x, ids, 3),
            segfold.segment_max(x, ordered, 3),
            segfold.csr_segment_sum(x, offsets, indices=indices),
            segfold.segment_sizes(counted, 3),
            segfold.group_segments(grouped, 3)[0],
            segfold.gather_segments(x, gathered),
            segfold.unsorted_segment_min(x, unsigned, 3),
        )

    session = session_of(export(function, tensors(), portable=portable, optimize=True))
    torch.testing.assert_close(run(session, tensors()), list(function(**tensors())))
    for name, keys, message in [
        ("ids", [0, 3, 1], "ids must be below"),
        ("ordered", [0, 1, 2**32], "ids must be below"),
        ("ordered", [0, 2, 1], "ids must not decrease"),
        ("offsets", [0, 2, 1], "offsets must not decrease"),
        ("offsets", [0, 1, 4], "offsets must"),
        ("offsets", [-1, 1, 3], "offsets must"),
        ("indices", [0, -1, 1], "indices must"),
        ("indices", [0, 3, 1], "indices must"),
        ("counted", [0, 3], "ids must be below"),
        ("grouped", [0, 3], "ids must be below"),
        ("gathered", [0, 3], "ids must be below"),
        ("unsigned", [0, -1, 1], "ids must be below"),
    ]:
        with pytest.raises(Exception, match=message):
            run(session, tensors(**{name: keys}))


def test_a_portable_sum_does_not_stall():
    def function(x, ids):
        reducers = segfold.segment_sum, segfold.segment_mean
        return [*(f(x, ids, 1) for f in reducers), segfold.segment_softmax(x.log(), ids, 1)[:1]]

    inputs = {"x": torch.ones(2**15), "ids": torch.zeros(2**15).int()}
    inputs["x"][0] = 2**25
    total = 2**25 + 2**15 - 1
    found = run(session_of(export(function, inputs, portable=True)), inputs)
    assert torch.cat(found).tolist() == pytest.approx([total, total / 2**15, 2**25 / total])


def test_the_library_also_runs_what_is_not_portable():
    assert_exported(only_in_the_library, portable=False)


@pytest.mark.parametrize(
    ("function", "portable", "message"),
    [
        (lambda x: segfold.unique(x), True, "unique: standard ONNX nodes cannot say"),
        (lambda x: segfold.lower_bound(x, x, validate=True), True, "lower_bound: .* with validate"),
        (lambda x: segfold.reduce_any(x.to(torch.uint64)), True, "reduce_any: .* on uint64"),
        (segfold.Formula("y = sum(2 * x[i])"), False, "segfold.Formula of x cannot be exported"),
    ],
)
def test_the_rest_is_refused_by_name(function, portable, message):
    with pytest.raises(torch.onnx.OnnxExporterError, match=message):
        export(function, {"x": torch.arange(4.0)}, portable=portable)
