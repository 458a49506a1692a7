"""The operators as type checkers see them. Only they import this.

The keywords of a form are those of all its reducers. A call refuses one that its own lacks.
"""

from typing import Any, Protocol, Unpack

from segfold._options import Array, Options


class _Out(Options, total=False):
    out: Array | None


class _OfIds(_Out, total=False):
    drop_large_ids: bool


class _Typed(_Out, total=False):
    out_type: Any


class _Rows(_OfIds, total=False):
    axis: int | None
    batch_dims: int


class _Reducing(_Rows, _Typed, total=False):
    weights: Array | None
    ddof: int
    q: float
    exclusive: bool
    reverse: bool
    empty_value: Any
    skip_nan: bool


class _Gathering(_Reducing, total=False):
    indices: Array | None


class _Unsorted(Protocol):
    def __call__(
        self,
        data: Array,
        ids: Array,
        num_segments: int | None = None,
        **keywords: Unpack[_Reducing],
    ) -> Array: ...


class _Sorted(Protocol):
    def __call__(
        self,
        data: Array,
        ids: Array,
        num_segments: int | None = None,
        **keywords: Unpack[_Gathering],
    ) -> Array: ...


class _Csr(Protocol):
    def __call__(self, data: Array, offsets: Array, **keywords: Unpack[_Gathering]) -> Array: ...


class _Sizes(Protocol):
    def __call__(
        self,
        ids: Array,
        num_segments: int | None = None,
        *,
        batch_dims: int = 0,
        drop_large_ids: bool = False,
        **keywords: Unpack[_Typed],
    ) -> Array: ...


class _Gather(Protocol):
    def __call__(self, values: Array, ids: Array, **keywords: Unpack[_Rows]) -> Array: ...


class _Group(Protocol):
    def __call__(
        self, ids: Array, num_segments: int | None = None, **keywords: Unpack[_OfIds]
    ) -> tuple[Array, Array]: ...


class _Unique(Protocol):
    def __call__(
        self, keys: Array, *, size: int | None = None, **keywords: Unpack[Options]
    ) -> tuple[Array, Array]: ...


class _Truth(Protocol):
    def __call__(
        self,
        x: Array,
        axis: int | tuple[int, ...] | list[int] | None = None,
        keepdims: bool = False,
        **keywords: Unpack[_Out],
    ) -> Array: ...


class _Equal(Protocol):
    def __call__(self, a: Array, b: Array, **keywords: Unpack[_Typed]) -> Array: ...


class _Search(Protocol):
    def __call__(self, sorted: Array, values: Array, **keywords: Unpack[_Typed]) -> Array: ...


unsorted_segment_min: _Unsorted
unsorted_segment_max: _Unsorted
unsorted_segment_sum: _Unsorted
unsorted_segment_prod: _Unsorted
unsorted_segment_mean: _Unsorted
unsorted_segment_var: _Unsorted
unsorted_segment_std: _Unsorted
unsorted_segment_logsumexp: _Unsorted
unsorted_segment_first: _Unsorted
unsorted_segment_last: _Unsorted
unsorted_segment_argmin: _Unsorted
unsorted_segment_argmax: _Unsorted
unsorted_segment_softmax: _Unsorted
unsorted_segment_log_softmax: _Unsorted
unsorted_segment_median: _Unsorted
unsorted_segment_quantile: _Unsorted
unsorted_segment_cumsum: _Unsorted
unsorted_segment_rank: _Unsorted

segment_min: _Sorted
segment_max: _Sorted
segment_sum: _Sorted
segment_prod: _Sorted
segment_mean: _Sorted
segment_var: _Sorted
segment_std: _Sorted
segment_logsumexp: _Sorted
segment_first: _Sorted
segment_last: _Sorted
segment_argmin: _Sorted
segment_argmax: _Sorted
segment_softmax: _Sorted
segment_log_softmax: _Sorted
segment_median: _Sorted
segment_quantile: _Sorted
segment_cumsum: _Sorted
segment_rank: _Sorted

csr_segment_min: _Csr
csr_segment_max: _Csr
csr_segment_sum: _Csr
csr_segment_prod: _Csr
csr_segment_mean: _Csr
csr_segment_var: _Csr
csr_segment_std: _Csr
csr_segment_logsumexp: _Csr
csr_segment_first: _Csr
csr_segment_last: _Csr
csr_segment_argmin: _Csr
csr_segment_argmax: _Csr
csr_segment_softmax: _Csr
csr_segment_log_softmax: _Csr
csr_segment_median: _Csr
csr_segment_quantile: _Csr
csr_segment_cumsum: _Csr
csr_segment_rank: _Csr

segment_sizes: _Sizes
gather_segments: _Gather
group_segments: _Group
unique: _Unique
reduce_any: _Truth
reduce_all: _Truth
equal_count: _Equal
upper_bound: _Search
lower_bound: _Search
