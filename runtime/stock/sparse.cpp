// A reduction into far more segments than it has rows. It reduces only those that have any, and one
// that is empty. The output is filled with the latter's result, and the others are put in place.
#include <cstring>

#include "runtime/ids/grouping.hpp"
#include "runtime/ids/ranks.hpp"
#include "runtime/stock/plan.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kTaskBytes = 256 << 10;
constexpr int64_t kBlockBytes = 16 << 10;
// Numbering a few rows is repaid by so many segments, or by so many elements of the output.
constexpr int64_t kLeastSegments = 2048;
constexpr int64_t kLeastWideOutput = 1 << 16;
constexpr int64_t kLeastRatio = 4;

// The segments for each row beyond which numbering pays. An empty one costs a tuned kernel only its
// bytes.
int64_t sparse_ratio(const Operation& operation, const Call& call) {
  const Tensor& data = call.input(0);
  if (operation.route.by_formula || data.shape.rank > call.row_axes) return kLeastRatio;
  return std::min<int64_t>(48 / call.output().bytes(), 16);
}

// A copy of a constant size is no call.
void with_size(int64_t bytes, const auto& use) {
  switch (bytes) {
    case 1: return use(std::integral_constant<int64_t, 1>());
    case 2: return use(std::integral_constant<int64_t, 2>());
    case 4: return use(std::integral_constant<int64_t, 4>());
    case 8: return use(std::integral_constant<int64_t, 8>());
    default: return use(bytes);
  }
}

// Row k of `results` is that of segment used[k], and the next row is that of all others.
void spread(const Run& run, const std::byte* results, std::span<const int32_t> used,
            const Operand& out, int threads) {
  const int64_t bytes = out.width() * out.bytes();
  if (bytes == 0) return;
  const std::byte* empty = results + used.size() * bytes;
  const bool is_one_byte = std::count(empty, empty + bytes, *empty) == bytes;
  const int64_t block = out.stride() == out.width() ? pieces(kBlockBytes, bytes) : 1;
  std::byte* const base = out.at(run);
  const int64_t apart = out.stride() * out.bytes();
  const Split tasks(out.rows(), pieces(kTaskBytes, bytes));
  parallel_for(tasks.parts(), threads, [&](int64_t task, int) {
    const auto [first, count] = tasks[task];
    // The first block grows by doubling, and is the pattern for the others.
    std::byte* pattern = base + first * apart;
    std::memcpy(pattern, empty, bytes);
    for (int64_t done = 1, rows = 0; done < count; done += rows) {
      rows = std::min({done, block, count - done});
      std::byte* to = pattern + done * apart;
      is_one_byte ? std::memset(to, static_cast<int>(*empty), rows * bytes)
                  : std::memcpy(to, pattern, rows * bytes);
    }
    const auto end = std::ranges::lower_bound(used, first + count);
    with_size(bytes, [&, start = std::ranges::lower_bound(used, first)](auto size) {
      for (auto id = start; id < end; ++id)
        std::memcpy(base + *id * apart, results + (id - used.begin()) * size, size);
    });
  });
}

}  // namespace

int64_t most_plain_segments(const Operation& operation, const Call& call) {
  return sparse_ratio(operation, call) * call.positions + kLeastSegments;
}

bool can_compact(const Operation& operation, const Call& call) {
  const Operator& op = operation.op;
  return op.takes("num_segments") && op.tensor(kInputs).shape == Rule::segments &&
         operation.gpu == nullptr && call.axis == 0 &&
         (call.segments > kLeastSegments || call.output().count >= kLeastWideOutput) &&
         operation.may_reshape(call);
}

bool is_sparse(const Planner& planner) {
  const Call& call = planner.call;
  if (call.segments <= kLeastRatio * call.positions || !can_compact(planner.operation, call))
    return false;
  const int64_t slack = call.output().count >= kLeastWideOutput ? kLeastSegments : 0;
  return call.segments + slack > most_plain_segments(planner.operation, call);
}

void compact(Steps& steps) {
  const Operation& operation = steps.planner.operation;
  const Call& given = steps.planner.call;
  const int slot = operation.op.key_slot();
  const bool is_sorted = operation.op.keys() == Role::sorted_ids;
  // Only a bound is asked of a call that has more.
  const int64_t most = std::min(given.positions, given.segments / kLeastRatio);

  const Tensor keys = steps.dense(steps.as_index(given.input(slot)));
  const Tensor ranks = steps.make(Type::i32, shape_of(most));
  const Tensor used = steps.make(Type::i32, shape_of(most));
  int64_t count = 0;
  steps.briefly([&] {
    const Tensor room = steps.make(Type::u64, shape_of(is_sorted ? 0 : 2 * most));
    steps.when_running([&](const Run& run) {
      const HostIds ids = IdOperand(steps.planner, keys).on_cpu(run);
      if (is_sorted) check_ids_sorted(ids);
      if (operation.refuses_large_ids) check_ids_below(ids, given.segments, is_sorted);
      count = rank_ids(ids, given.segments, is_sorted, reinterpret_cast<uint64_t*>(room.data),
                       ints(ranks), ints(used));
    });
  });

  Call call = given;
  call.segments = most + 1;
  call.tensors[slot] = dense_like(keys, ranks.data);
  call.tensors[slot].type = Type::i32;
  Shape shape = given.output().shape;
  shape.extents[0] = call.segments;
  call.tensors[kInputs] = steps.make(given.output().type, shape);
  Signature signature = operation.signature;
  signature.types[slot] = Type::i32;
  segfold_options options = operation.options;
  options.threads = operation.threads;
  Operation inner(operation.catalog, operation.op, signature, &options);
  inner.refuses_large_ids = false;  // that is done
  Call least = call;
  set_segments(least, count + 1);
  steps.nested(inner, call, least, as_given);

  const Operand out(steps.planner, given.output(), 1);
  const int threads = steps.planner.threads_for(given.output().count * out.bytes(), 256);
  steps.when_running([&](const Run& run) {
    spread(run, call.output().data, {ints(used), static_cast<size_t>(count)}, out, threads);
    out.store(run);
  });
}

}  // namespace segfold::core
