// Whatever a call's arguments say, the C interface answers with a status, stays inside the tensors,
// and writes nothing when it refuses them.
#include <bit>
#include <deque>

#include "segfold/segfold.h"
#include "tests/fuzz/call_tensor.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace segfold::fuzz {
namespace {

using core::Type;

constexpr size_t kMostScratch = size_t{1} << 26U;

segfold_status checked(segfold_status status) {
  if (status == SEGFOLD_OK) return status;
  require(status > SEGFOLD_OK && status < SEGFOLD_INTERNAL_ERROR, segfold_last_error());
  require(*segfold_last_error() != '\0', "a failure has a message");
  return status;
}

// A call of any operator, which is valid but for the rare faults that the choices put in.
class Case {
 public:
  explicit Case(Choices& choose) : choose_(choose) {
    call_.size = choose.rarely() ? choose.byte() % sizeof call_ : sizeof call_;
    call_.op = choose.rarely() ? static_cast<int32_t>(choose.edge())
                               : 1 + choose.below(SEGFOLD_LOWER_BOUND);
    type_ = core::kTypes[choose.below(core::kTypeCount)].dlpack();
    add_inputs();
    inputs_ = tensors_.size();
    add_outputs();
    if (choose.rarely()) miswire();
    choose_options();
  }

  void exercise() {
    const segfold_options* options = choose_.rarely() ? nullptr : &options_;
    segfold_explanation explanation{sizeof explanation, nullptr, nullptr, 0};
    checked(segfold_explain(&call_, options, &explanation));
    const bool runnable = explanation.scratch_bytes <= kMostScratch &&
                          std::none_of(tensors_.begin(), tensors_.end(),
                                       [](auto& tensor) { return tensor.lacks_memory(); });
    if (runnable) {
      int64_t count = 0;
      checked(segfold_count_segments(call_.inputs[1], nullptr, &count));
      watch([&] { return segfold_run(&call_, options); });
    }

    segfold_prepared* prepared = nullptr;
    checked(segfold_prepare(&call_, options, &prepared));
    if (choose_.rarely()) miswire();
    size_t bytes = 0;
    checked(segfold_workspace_size(prepared, &call_, &bytes));
    if (runnable && bytes <= kMostScratch) run_prepared(prepared, bytes);
    segfold_prepared_free(prepared);
  }

 private:
  Extents any_shape(int least_rank) {
    Extents shape(least_rank + (choose_.rarely() ? choose_.below(9) : choose_.below(3)));
    for (int64_t& extent : shape) {
      extent = choose_.rarely() ? choose_.edge() : choose_.one_of({1, 2, 3, 4, 5, 0, 8, 17, 65});
    }
    return shape;
  }

  DLDataType index_type() { return core::info(choose_.coin() ? Type::i64 : Type::i32).dlpack(); }

  void add_input(DLDataType type, const Extents& shape, int64_t limit = 8, bool ascending = false) {
    CallTensor& tensor = tensors_.emplace_back(choose_, type, shape);
    tensor.fill(choose_, limit, ascending);
    call_.inputs[tensors_.size() - 1] = tensor.get();
  }

  void add_ordered_segments(bool csr) {
    const Extents shape = any_shape(1);
    const bool indexed = choose_.coin();
    const int64_t positions = indexed ? choose_.small_or_edge(40) : shape[0];
    add_input(type_, shape);
    add_input(index_type(), {csr ? choose_.small_or_edge(9) : positions},
              csr ? positions : call_.num_segments, true);
    if (indexed) add_input(index_type(), {positions}, std::max<int64_t>(shape[0], 1) - 1, true);
  }

  void add_axes(int rank) {
    axes_.resize(choose_.below(rank + 1));
    for (int32_t& axis : axes_)
      axis =
          static_cast<int32_t>(choose_.rarely() ? choose_.edge() : choose_.below(2 * rank) - rank);
    call_.axes = choose_.rarely() ? nullptr : axes_.data();
    call_.num_axes = choose_.rarely() ? -1 : static_cast<int32_t>(axes_.size());
    call_.keep_dims = choose_.below(3);
  }

  void add_inputs() {
    const int32_t op = call_.op;
    if (op <= SEGFOLD_SEGMENT_MEAN || op == SEGFOLD_GROUP_SEGMENTS || choose_.rarely()) {
      call_.num_segments = choose_.small_or_edge(12);
    }
    Extents shape = any_shape(op >= SEGFOLD_UPPER_BOUND ? 1 : 0);
    const auto rank = static_cast<int>(shape.size());
    if (op <= SEGFOLD_UNSORTED_SEGMENT_MEAN) {
      add_input(type_, shape);
      shape.resize(choose_.below(rank + 1));
      add_input(index_type(), shape);
    } else if (op <= SEGFOLD_CSR_SEGMENT_MEAN) {
      add_ordered_segments(op >= SEGFOLD_CSR_SEGMENT_MIN);
    } else if (op == SEGFOLD_GROUP_SEGMENTS) {
      add_input(index_type(), shape);
      type_ = core::info(Type::i32).dlpack();
    } else if (op <= SEGFOLD_REDUCE_ALL) {
      add_input(core::info(choose_.one_of({Type::boolean, Type::i8, Type::u8})).dlpack(), shape);
      add_axes(rank);
      type_ = core::info(Type::boolean).dlpack();
    } else {
      add_input(type_, shape, 100, true);
      if (op != SEGFOLD_EQUAL_COUNT) shape.back() = choose_.small_or_edge(40);
      add_input(type_, shape);
      type_ = index_type();
    }
  }

  void add_outputs() {
    for (int index = 0; index < (call_.op == SEGFOLD_GROUP_SEGMENTS ? 2 : 1); ++index) {
      int32_t rank = 0;
      Extents shape(SEGFOLD_MAX_RANK);
      const int32_t asked = choose_.rarely() ? static_cast<int32_t>(choose_.edge()) : index;
      const bool known =
          checked(segfold_output_shape(&call_, asked, &rank, shape.data())) == SEGFOLD_OK;
      shape.resize(known ? rank : 0);
      call_.outputs[index] = tensors_.emplace_back(choose_, type_, shape).get();
    }
  }

  // Puts null, or another of the call's tensors, in some place.
  void miswire() {
    const DLTensor* tensor =
        choose_.coin() ? nullptr : tensors_[choose_.byte() % tensors_.size()].get();
    (choose_.coin() ? call_.inputs[choose_.below(3)] : call_.outputs[choose_.below(2)]) = tensor;
    miswired_ = true;
  }

  void choose_options() {
    options_.size = choose_.rarely() ? choose_.byte() % sizeof options_ : sizeof options_;
    if (choose_.below(8) == 1) {
      options_.empty_value.kind = choose_.below(6) - 1;
      const int64_t value = choose_.edge();
      const bool as_float = choose_.coin();
      options_.empty_value.value.i =
          as_float ? std::bit_cast<int64_t>(static_cast<double>(value)) : value;
    }
    options_.skip_nan = choose_.below(8) == 1 ? 1 : 0;
    options_.validate = choose_.below(2);
    options_.nondeterministic = choose_.below(2);
    options_.threads = static_cast<int32_t>(choose_.small_or_edge(4));
    if (choose_.coin()) {
      options_.variant = segfold_variant_name(call_.op, tensors_[0].get()->dtype, kDLCPU,
                                              choose_.below(24) - 1, nullptr);
    }
    if (choose_.rarely()) options_.variant = choose_.one_of({"", "%s%n", "avx2."});
  }

  void run_prepared(const segfold_prepared* prepared, size_t bytes) {
    const size_t given = choose_.rarely() ? bytes / 2 : bytes;
    const size_t misalignment = choose_.below(4);
    Memory workspace(misalignment + given);
    void* start = choose_.rarely() ? nullptr : workspace.data() + misalignment;
    watch([&] { return segfold_run_prepared(prepared, &call_, start, given); });
  }

  // Only bad values may be found after some of the output has been written.
  template <class Run>
  void watch(Run run) {
    std::vector<Memory> before;
    before.reserve(tensors_.size());
    for (const CallTensor& tensor : tensors_) before.push_back(tensor.memory());
    const segfold_status status = checked(run());
    const bool ran = status == SEGFOLD_OK || status == SEGFOLD_INVALID_DATA;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (ran && (i >= inputs_ || miswired_)) continue;
      require(tensors_[i].memory() == before[i],
              ran ? "inputs are only read" : "a refused call writes nothing");
    }
  }

  Choices& choose_;
  segfold_call call_{};
  segfold_options options_{};
  DLDataType type_{};               // of the data, and then of the outputs
  std::deque<CallTensor> tensors_;  // the inputs, and then the outputs
  size_t inputs_ = 0;
  std::vector<int32_t> axes_;
  bool miswired_ = false;
};

}  // namespace
}  // namespace segfold::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  segfold::fuzz::Choices choose({data, size});
  segfold::fuzz::Case(choose).exercise();
  return 0;
}
