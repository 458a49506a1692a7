// The C interface: questions about the library and about a call, and the thread count.
#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "runtime/api/stock.hpp"
#include "runtime/exec/launch.hpp"
#include "runtime/exec/threads.hpp"
#include "runtime/ids/host_ids.hpp"

using namespace segfold;
using api::required;

namespace {

// Whether the variant needs something that the operator alone rules out.
bool never_serves(const core::Variant& variant, const core::Operator& op) {
  const bool unsorted = op.keys() == core::Role::ids;
  return std::ranges::any_of(std::span(variant.needs.items, variant.needs.count),
                             [&](const core::Condition& need) {
                               switch (need.cause) {
                                 case core::Cause::unsorted: return !unsorted && need.least > 0;
                                 case core::Cause::indexed: return unsorted && need.most == 0;
                                 case core::Cause::counted:
                                   return (op.mode & core::kMean) != 0 && need.most == 0;
                                 default: return false;
                               }
                             });
}

}  // namespace

const char* segfold_last_error() { return core::last_error(); }

const char* segfold_version() { return SEGFOLD_VERSION; }

const char* segfold_operator_name(int32_t op) {
  const core::Operator* found = core::find_operator(op);
  return found != nullptr ? found->name : nullptr;
}

segfold_status segfold_output_shape(const segfold_call* call, int32_t index, int32_t* rank,
                                    int64_t* shape) {
  return api::guard_call(call, [&](const segfold_call& raw) {
    const core::Operator& op = core::operator_of(raw);
    if (index < 0 || index >= core::kTensors - core::kInputs || !op.has(core::kInputs + index)) {
      core::fail(SEGFOLD_INVALID_ARGUMENT, "there is no output number ", index);
    }
    core::Call inputs;
    const core::Shape found =
        core::read_inputs(op, core::read_signature(op, raw, core::kInputs), raw, inputs)[index];
    std::copy_n(found.extents.begin(), found.rank, &required(shape, "shape"));
    required(rank, "rank") = found.rank;
  });
}

segfold_status segfold_count_segments(const DLTensor* ids, void* stream, int64_t* num_segments) {
  return core::guard("num_segments", [&] {
    const core::Type type = core::type_of(required(ids, "ids"), "ids", core::kIntegerTypes);
    core::Tensor tensor;
    core::read_tensor(*ids, type, "ids", tensor);
    if (tensor.count > 0) required(static_cast<char*>(ids->data), "the data pointer of ids");
    if (tensor.count > core::kMaxExtent) {
      core::fail(SEGFOLD_LIMIT_EXCEEDED, "the number of ids is ", tensor.count, "; the limit is ",
                 core::kMaxExtent);
    }

    const DLDevice device = core::device_of(*ids, "ids");
    std::vector<std::byte> copy;
    if (core::Gpu* gpu = api::stock_catalog().gpu(device.device_type);
        gpu != nullptr && tensor.count > 0) {
      const core::OnDevice current(gpu, device.device_id);
      const uintptr_t before = reinterpret_cast<uintptr_t>(tensor.data) - tensor.span.first;
      copy.resize(tensor.span.end - tensor.span.first);
      gpu->read({device.device_id, stream}, copy.data(), tensor.data - before, copy.size());
      tensor.data = copy.data() + before;
    }
    const std::optional<uint64_t> largest = core::largest_id(tensor);
    if (largest >= uint64_t{core::kMaxExtent}) {
      core::fail(SEGFOLD_LIMIT_EXCEEDED, "the largest of ids, ", *largest,
                 ", needs more segments than the limit, ", core::kMaxExtent);
    }
    required(num_segments, "num_segments") = largest ? static_cast<int64_t>(*largest) + 1 : 0;
  });
}

segfold_status segfold_check(void* stream) {
  return core::guard("check", [&] {
    if (const auto cuda = core::stock_registry().cuda) cuda().check(stream);
  });
}

segfold_status segfold_set_threads(int32_t threads) {
  return core::guard("segfold_set_threads", [&] { core::set_default_threads(threads); });
}

int32_t segfold_get_threads() {
  int threads = 1;  // if SEGFOLD_THREADS is no number, which the next call reports
  core::guard("segfold_get_threads", [&] { threads = core::default_threads(); });
  return threads;
}

const char* segfold_variant_name(int32_t op, DLDataType type, int32_t device_type, int32_t index,
                                 const char** description) {
  const core::Operator* found = core::find_operator(op);
  const std::optional<core::Type> known = core::find_type(type);
  if (found == nullptr || !known || index < 0) return nullptr;
  if ((found->types_of(0, *known) & core::info(*known).bit()) == 0) return nullptr;
  const core::Route route(*found, *known);
  const uint32_t types = core::info(*known).bit() | core::info(route.working).bit();
  std::set<std::string_view> seen;  // a formula's variant may be there for both types
  for (const core::Variant* variant : route.variants(api::stock_catalog(), *found, device_type)) {
    if (variant->formula != nullptr && (variant->types & types) == 0) continue;
    if (never_serves(*variant, *found) || !seen.insert(variant->name).second) continue;
    if (index-- > 0) continue;
    if (description != nullptr) *description = variant->description;
    return variant->name;
  }
  return nullptr;
}
