#include "runtime/formula/arguments.hpp"

#include "runtime/dispatch/check.hpp"

namespace segfold::core {

FormulaArguments::FormulaArguments(const Recipe& recipe, DLDevice device, const FormulaCall& call)
    : extents(recipe),
      tensors(recipe.inputs + recipe.results),
      groups(recipe.inputs),
      refusals(recipe.inputs),
      checks_groups(call.checks_groups),
      recipe_(recipe),
      device_(device) {
  for (int extent = 0; extent < std::ssize(call.extents); ++extent) {
    if (call.extents[extent] != -1) extents.give(extent, call.extents[extent], "the extents");
  }
  for (int number = 0; number < std::ssize(tensors); ++number) {
    const bool is_input = number < recipe.inputs;
    const Recipe::Tensor& wanted = recipe.tensors[number];
    if (is_input && call.inputs[number] == nullptr && number < std::ssize(call.groups) &&
        wanted.range >= 0 && call.groups[number].offsets != nullptr &&
        call.groups[number].order == nullptr) {
      if (wanted.type != Type::i32)
        fail(SEGFOLD_INVALID_ARGUMENT, "offsets alone stand only for int32 ids, which ",
             wanted.name, " are not");
      groups[number].lacks_ids = true;
      read_groups(number, call.groups[number]);
      continue;
    }
    read(is_input ? call.inputs[number] : call.results[number - recipe.inputs], wanted.name,
         wanted.type, tensors[number], !is_input);
    extents.read(number,
                 std::span(tensors[number].shape.extents).first(tensors[number].shape.rank));
    if (number < std::ssize(call.groups)) read_groups(number, call.groups[number]);
  }
}

void FormulaArguments::read(const DLTensor* from, const std::string& name, Type type,
                            Tensor& tensor, bool is_written) {
  if (from == nullptr) fail(SEGFOLD_INVALID_ARGUMENT, name, " is null");
  type_of(*from, name.c_str(), info(type).bit());
  const DLDevice device = device_of(*from, name.c_str());
  if (device.device_type != device_.device_type || device.device_id != device_.device_id) {
    fail(SEGFOLD_INVALID_ARGUMENT, name, " must be on ", describe(device_), ", but is on ",
         describe(device));
  }
  read_tensor(*from, type, name.c_str(), tensor);
  given_.push_back({name, &tensor, from->data == nullptr, is_written});
}

void FormulaArguments::read_groups(int input, const GivenGroups& given) {
  const Recipe::Tensor& id = recipe_.tensors[input];
  if (given.offsets == nullptr || id.range < 0) {
    if (given.order != nullptr && id.range >= 0)
      fail(SEGFOLD_INVALID_ARGUMENT, "the order of ", id.name, " needs its offsets");
    return;
  }
  Tensor& offsets = groups[input].offsets.emplace();
  const std::string name = "the offsets of " + id.name;
  const uint32_t types = kIndexTypes | info(Type::u32).bit() | info(Type::u64).bit();
  read(given.offsets, name, type_of(*given.offsets, name.c_str(), types), offsets, false);
  offsets.type =
      offsets.bytes() == 4 ? Type::i32 : Type::i64;  // one that turns negative is too large
  if (offsets.shape.rank != 1 || offsets.count == 0) {
    fail(SEGFOLD_INVALID_ARGUMENT, "the offsets of ", id.name,
         " must have shape [segments + 1], but have ", offsets.shape);
  }
  extents.give(id.range, offsets.count - 1, id.name.c_str());
  if (given.order == nullptr) return;
  Tensor& order = groups[input].order.emplace();
  read(given.order, "the order of " + id.name, Type::i32, order, false);
  if (order.shape.rank != 1 || order.count != tensors[input].count) {
    fail(SEGFOLD_INVALID_ARGUMENT, "the order of ", id.name, " must have shape [",
         tensors[input].count, "], but has ", order.shape);
  }
}

void FormulaArguments::check_memory(Span workspace) const {
  for (const auto& [name, tensor, is_null, is_written] : given_) {
    if (tensor->count == 0) continue;
    check_own_memory(*tensor, name.c_str(), is_null, is_written, workspace);
    for (const Given& other : given_) {
      if (!is_written || other.tensor == tensor || !tensor->span.overlaps(other.tensor->span))
        continue;
      fail(SEGFOLD_INVALID_ARGUMENT, name, " overlaps ", other.name);
    }
  }
}

}  // namespace segfold::core
