#include "runtime/dispatch/pieces.hpp"

#include <atomic>
#include <mutex>

#include "runtime/dispatch/whole.hpp"

namespace segfold::core {
namespace {

constexpr int64_t kPiecesForEachThread = 4;
constexpr int64_t kShortSegment = 3;       // rows
constexpr int64_t kWidestWindowed = 1024;  // bytes of a row

constexpr Groups kNoGroupsYet{};

// More than a piece takes that is small enough to be packed.
size_t most_for_packed(const Operation& operation) {
  if (!operation.op.has_segments()) return (operation.gpu != nullptr ? 40 : 5) * kPieceBytes;
  return (operation.route.by_formula || operation.route.converts ? 64 : 16) * kPieceBytes;
}

// Whether kernels that take strides could read all of a call's data where it lies.
bool can_stay_whole(const Operation& operation, const Call& call) {
  const Tensor& data = call.input(0);
  return operation.op.reduces_segments() && !operation.route.by_formula &&
         !operation.route.converts && call.axis == 0 && !call.has_indices &&
         data.stride_of(0, call.row_axes, 0) && data.stride_of(call.row_axes, data.shape.rank, 1);
}

}  // namespace

// A column at a time reads the keys again, and visits every segment again.
bool PiecesPlan::pays(const Planner& planner, const Cut& cut) {
  const Call& call = planner.call;
  if (cut.count() == 1 || !can_stay_whole(planner.operation, call)) return true;
  if (planner.operation.op.keys() != Role::ids)
    return call.positions > kShortSegment * call.segments;
  // Strided rows are dear in no order, but a small output is scattered into from packed windows.
  const int64_t width = call.input(0).count / call.positions;
  const int64_t row_bytes = width * call.input(0).bytes();
  const bool scatters = width >= kTransposed && row_bytes <= kWidestWindowed &&
                        call.segments * row_bytes <= kPieceBytes;
  return !scatters && !is_sparse(planner);
}

PiecesPlan::PiecesPlan(Planner& planner, const Cut& cut)
    : operation_(planner.operation),
      call_(planner.call),
      cut_(cut),
      first_(cut.piece(0)),
      of_piece_(planner.operation) {
  if (cut.count() >= kPiecesForEachThread * operation_.threads ||
      (cut.count() > 1 && first_.input(0).count * first_.input(0).bytes() <= 4 * kPieceBytes)) {
    workers_ =
        static_cast<int>(std::min<int64_t>(std::exchange(of_piece_.threads, 1), cut.count()));
  }
  of_piece_.tuning = nullptr;
  if (operation_.op.reduces_segments()) {
    sample_ = planner.sample ? *planner.sample : sample_keys(operation_.op, first_);
    if (call_.batch_axes == 0 && cut.count() > 1) share_groups(planner);
  }

  Cut dry = cut;
  if (cut.has_partial_results() || cut.has_woven_results()) {
    result_type_ = operation_.op.form.plan == Plan::equal ? Type::i32 : call_.output().type;
    const Tensor results = dry.redirect(*result_type_, nullptr);
    results_ = planner.take(results.count * results.bytes());
    if (operation_.op.form.plan == Plan::truth) {
      const Call last = joining(results);
      Planner joiner(operation_, last);
      const TruthPlan plan(joiner);
      piece_bytes_ = joiner.used;
    }
  }
  for (const int64_t index : dry.typical_pieces()) {
    const Call piece = dry.piece(index);
    Planner each(of_piece_, piece);
    each.sample = sample_;
    each.reason = index == 0 ? planner.reason : nullptr;
    with_whole_plan(each, [](const auto&) {});
    if (index == 0) planner.chosen = each.chosen;
    // On a GPU, a piece's alignment may change its variant.
    piece_bytes_ =
        std::max(piece_bytes_, planner.on_gpu() ? whole_bound(of_piece_, piece) : each.used);
  }
  room_ = planner.take(static_cast<int64_t>(workers_ * piece_bytes_) + 8);
}

// Pieces that gather their rows need not each group them.
void PiecesPlan::share_groups(Planner& planner) {
  Planner trial(of_piece_, first_);
  trial.sample = sample_;
  if (takes_steps(trial) || is_sparse(trial)) return;
  const SegmentPlan chooses(trial);
  if (trial.chosen->strategy != Strategy::gather) return;
  Planner whole(operation_, first_);
  whole.used = planner.used;
  grouping_.emplace(whole);
  planner.used = whole.used;
  of_piece_.groups = &kNoGroupsYet;
}

size_t PiecesPlan::bound(const Operation& operation, const Call& call, const Cut& cut) {
  const size_t out_bytes = call.output().count * call.output().bytes();
  // A smaller call may have slices that are too small to cut.
  if (call.axis != 0)
    return whole_bound(operation, call) + out_bytes +
           operation.threads * most_for_packed(operation);
  const Call piece = cut.piece(0);
  Operation alone = operation;
  alone.threads = 1;
  const size_t of_all = whole_bound(operation, piece);
  const size_t of_one = cut.count() > 1 ? whole_bound(alone, piece) : 0;
  const size_t of_pieces =
      std::max(of_all, operation.threads * std::max(of_one, most_for_packed(operation))) +
      (operation.op.has_segments() ? 8 * (call.positions + call.segments) : 0);
  // Partial results are under a 32nd of the input, and are joined by way of as many again.
  const int64_t partial =
      operation.op.form.plan == Plan::truth ? call.input(0).count / 16 : 4 * cut.count();
  return std::max<size_t>(of_pieces + partial + 2 * out_bytes + 4 * kSliceAlignment,
                          can_stay_whole(operation, call) ? whole_bound(operation, call) : 0);
}

Call PiecesPlan::joining(const Tensor& partial) const {
  Call call{.axes = cut_.reduced_axes(), .stream = call_.stream};
  call.tensors[0] = partial;
  call.tensors[kInputs] = cut_.output();
  return call;
}

bool PiecesPlan::run_pieces(const Run& run, const Cut& cut) const {
  const bool may_settle =
      operation_.op.form.plan == Plan::truth && call_.output().count == 1 && run.gpu == nullptr;
  const auto settling = static_cast<std::byte>((run.mode & kReversed) == 0);
  const Groups groups = grouping_ ? grouping_->run(run, /*in_place=*/false) : Groups{};
  Operation operation = of_piece_;
  if (grouping_) operation.groups = &groups;
  Operation later = operation;  // without batches, every piece has the first one's ids
  later.refuses_large_ids &= call_.batch_axes > 0;
  std::atomic<int64_t> end = cut.count();
  std::atomic<bool> is_settled = false;
  std::mutex mutex;
  std::exception_ptr failure;  // that of piece `end`
  parallel_for(cut.count(), workers_, [&](int64_t index, int slot) {
    if (index > end || is_settled) return;
    try {
      const Call piece = cut.piece(index);
      Planner planner(index == 0 ? operation : later, piece);
      planner.sample = sample_;
      Run own = run;
      own.workspace = run.at(room_) + slot * piece_bytes_;
      with_whole_plan(planner, [&](const auto& plan) { plan.run(own); });
      if (may_settle && *piece.output().data == settling) is_settled = true;
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (index > end) return;
      end = index;
      failure = std::current_exception();
    }
  });
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const Error& error) {
    if (call_.batch_axes == 0 || error.status() != SEGFOLD_INVALID_DATA) throw;
    fail(error.status(), error.what(), ", in batch ", cut.batch_of(end));
  }
  if (is_settled) *call_.output().data = settling;
  return !is_settled;
}

void PiecesPlan::join(const Run& run, const Tensor& results) const {
  const Tensor out = cut_.output();
  if (operation_.op.has_segments())
    return copy(run, pack_kernels(operation_, out), results, out, operation_.threads);
  Run own = run;
  own.workspace = run.at(room_);
  const Call last = joining(results);
  Planner planner(operation_, last);
  if (operation_.op.form.plan == Plan::truth) return TruthPlan(planner).run(own);
  const Operand total(planner, out);
  add_counts(own, *operation_.variants.back(), ints(results), results.count, total);
}

void PiecesPlan::run(const Run& run) const {
  Cut cut = cut_;
  const Tensor results = result_type_ ? cut.redirect(*result_type_, run.at(results_)) : Tensor{};
  if (run_pieces(run, cut) && result_type_) join(run, results);
}

}  // namespace segfold::core
