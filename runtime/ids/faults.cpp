#include "runtime/ids/faults.hpp"

#include "runtime/exec/error.hpp"

namespace segfold::core {

void watch_ids(const Run& run, const Operation& operation, const Tensor& ids, const IdRule& rule) {
  uint64_t* const word = run.gpu->fault_word(run.queue.ordinal);
  if (word == nullptr) return;
  const int32_t tag = fault_tag(concat(operation.subject, " on this GPU failed: ", rule.words));
  const bool is_unsigned = info(ids.type).dlpack().code == kDLUInt;
  for (int64_t first = 0; first < ids.count; first += kMaxExtent) {
    const int64_t count = std::min(kMaxExtent, ids.count - first);
    launch<parameters::Check>(run, operation.support(Family::pack, ids.type).stage(Stage::check),
                              {.ids = {ids.data + first * ids.bytes(), ids.bytes(), {{count}}},
                               .least = rule.least,
                               .most = rule.most,
                               .sorted = rule.sorted,
                               .is_unsigned = is_unsigned,
                               .tag = tag},
                              Buffer<1>(word, sizeof *word, {{1}}));
  }
}

}  // namespace segfold::core
