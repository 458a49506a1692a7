#include "runtime/python/call.hpp"

#include "runtime/python/shutdown.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::python {
namespace {

// These references are never given back: static destructors run after the interpreter has gone.
struct NumPy {
  nb::handle ndarray;
  nb::handle empty;
  std::array<nb::handle, core::kTypeCount> dtypes;
};

// All null until the program has imported NumPy, which Segfold never does for it.
const NumPy& numpy() {
  static NumPy found;
  if (found.ndarray.is_valid()) return found;
  const nb::object module = nb::borrow<nb::dict>(PyImport_GetModuleDict()).get("numpy", nb::none());
  if (!nb::hasattr(module, "ndarray") || !nb::hasattr(module, "empty")) return found;
  for (const core::TypeInfo& type : core::kTypes) {
    if (type.type == core::Type::bf16) continue;  // it has no buffer format
    found.dtypes[static_cast<size_t>(type.type)] =
        module.attr("dtype")(nb::str(type.name.data(), type.name.size())).release();
  }
  found.empty = nb::getattr(module, "empty").release();
  found.ndarray = nb::getattr(module, "ndarray").release();
  return found;
}

bool is_empty_sequence(nb::handle value) {
  return (nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value)) &&
         nb::len(value) == 0;
}

}  // namespace

Call::Call(int32_t op) : op_(operator_numbered(op)), settings_(op_) { settings_.call.op = op; }

bool Call::bind_plain(const nb::tuple& arguments, const nb::dict& keywords, nb::handle kind) {
  const auto is_plain = [&](int slot) {
    return kind.is_none() ? borrow_from_numpy(slot) : arrays_[slot].type().is(kind);
  };
  size_t next = 0;
  for (int slot = 0; op_.has(slot) && !op_.tensor(slot).optional; ++slot) {
    if (next == arguments.size()) return false;
    arrays_[slot] = arguments[next++];
    if (!is_plain(slot)) return false;
  }
  const int required = static_cast<int>(next);
  for (const core::Option& option : core::kOptions) {
    if (next == arguments.size()) break;
    if (!is_positional(option) || !op_.takes(option)) continue;
    const nb::handle value = arguments[next++];
    if (is_empty_sequence(value)) return false;
    if (!keywords.empty() && keywords.contains(keyword_of(option))) return false;
    settings_.set(keyword_of(option), value);
  }
  if (next < arguments.size()) return false;
  for (const auto [key, value] : keywords) {
    const std::string_view keyword = nb::cast<const char*>(key);
    if (keyword == op_.tensor(0).name || (required > 1 && keyword == op_.tensor(1).name) ||
        is_empty_sequence(value) || (keyword == "out_type" && !nb::isinstance<nb::str>(value))) {
      return false;
    }
    set(keyword, value);
  }
  for (int slot = required; slot < core::kTensors; ++slot) {
    if (has(slot) && !is_plain(slot)) return false;
  }
  if (!kind.is_none()) borrow_from_exchange();
  return has_plain_types();
}

bool Call::has_plain_types() const {
  const DLDataType first = borrowed_[0].tensor().dtype;
  if (first.code == kDLComplex) return false;
  for (const int slot : {1, core::kWeights}) {
    if (!has(slot) || op_.tensor(slot).role != core::Role::values) continue;
    const DLDataType type = borrowed_[slot].tensor().dtype;
    if (type.code != first.code || type.bits != first.bits) return false;
    if (slot == core::kWeights && type.code != kDLFloat && type.code != kDLBfloat) return false;
  }
  return true;
}

void Call::bind(const nb::dict& given) {
  for (const auto [key, value] : given) set(nb::cast<const char*>(key), value);
  for (int slot = 0; slot < core::kTensors; ++slot) {
    if (has(slot) && !borrow_from_numpy(slot)) return borrow_from_exchange();
  }
}

void Call::set(std::string_view keyword, nb::handle value) {
  for (int slot = 0; slot < core::kInputs; ++slot) {
    if (!op_.has(slot) || keyword != op_.tensor(slot).name) continue;
    arrays_[slot] = value;
    return;
  }
  if (keyword != "out") return settings_.set(keyword, value);
  if (!op_.has(core::kInputs + 1)) {
    arrays_[core::kInputs] = value;
  } else if (!value.is_none()) {
    if (!(nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value)) ||
        nb::len(value) != 2) {
      nb::raise_type_error("%s: out must be a pair of arrays, (%s, %s)", op_.name,
                           op_.tensor(core::kInputs).name, op_.tensor(core::kInputs + 1).name);
    }
    for (const int index : {0, 1}) arrays_[core::kInputs + index] = pair_[index] = value[index];
  }
}

bool Call::has(int slot) const { return arrays_[slot].is_valid() && !arrays_[slot].is_none(); }

bool Call::borrow_from_numpy(int slot) {
  core::tensor_at(settings_.call, slot) = &borrowed_[slot].tensor();
  return arrays_[slot].type().is(numpy().ndarray) &&
         borrowed_[slot].try_buffer(arrays_[slot], slot >= core::kInputs);
}

void Call::borrow_from_exchange() {
  exchange_.emplace(op_.name, nb::str(op_.tensor(0).name), has(0) ? arrays_[0] : nb::none());
  settings_.call.stream = exchange_->stream();
  for (int slot = 0; slot < core::kTensors; ++slot) {
    if (!has(slot)) continue;
    exchange_->lend(borrowed_[slot], nb::str(op_.tensor(slot).name), arrays_[slot],
                    slot >= core::kInputs);
    core::tensor_at(settings_.call, slot) = &borrowed_[slot].tensor();
  }
}

int64_t Call::num_segments() {
  if (settings_.counts_segments) {
    check([&] {
      const WithoutGil released;
      return count_segments(op_, settings_.call);
    }());
  }
  return settings_.call.num_segments;
}

void Call::provide_output(int slot) {
  segfold_call& raw = settings_.call;
  if (has(slot)) {
    // int32, being the default, gives way to an int64 out.
    const core::Type asked = settings_.out_type.value_or(core::Type::i32);
    if (!settings_.out_type || core::find_type(borrowed_[slot].tensor().dtype) == asked) return;
    if (asked == core::Type::i32 && op_.tensor(slot).types == core::kIndexTypes) return;
    nb::raise_type_error("%s: out must be %s, as out_type is", op_.name,
                         std::string(core::info(asked).name).c_str());
  }
  const int index = slot - core::kInputs;
  int32_t rank = 0;
  std::array<int64_t, SEGFOLD_MAX_RANK> shape{};
  check(segfold_output_shape(&raw, index, &rank, shape.data()));
  const core::TypeInfo& type = core::info(settings_.type_of_output(raw, slot));
  const std::span extents = std::span(shape).first(rank);
  if (exchange_) {
    allocated_[index] =
        exchange_->allocate(borrowed_[slot], extents, nb::str(type.name.data(), type.name.size()));
  } else {
    allocated_[index] =
        numpy().empty(tuple_of(extents), numpy().dtypes[static_cast<size_t>(type.type)]);
    borrowed_[slot].try_buffer(allocated_[index], true);
  }
  core::tensor_at(raw, slot) = &borrowed_[slot].tensor();
}

void Call::run() {
  num_segments();
  for (int slot = core::kInputs; slot < core::kTensors; ++slot) {
    if (settings_.gives(slot)) provide_output(slot);
  }
  const Threads threads = threads_for(exchange_ && exchange_->has_tensors());
  settings_.options.pool = threads.pool;
  if (settings_.options.threads == 0) settings_.options.threads = threads.count;
  const auto work = [&] { return segfold_run(&settings_.call, &settings_.options); };
  if (exchange_) return exchange_->run(work);
  check([&] {
    const WithoutGil released;
    return work();
  }());
}

nb::object Call::result(int slot) const {
  const nb::object& allocated = allocated_[slot - core::kInputs];
  if (!allocated.is_valid()) return nb::borrow(arrays_[slot]);
  return exchange_ ? exchange_->finish(allocated) : allocated;
}

nb::list Call::results() const {
  nb::list results;
  for (int slot = core::kInputs; slot < core::kTensors; ++slot) {
    if (settings_.gives(slot)) results.append(result(slot));
  }
  return results;
}

}  // namespace segfold::python
