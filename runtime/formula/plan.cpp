#include "runtime/formula/plan.hpp"

#include <set>

#include "runtime/ids/find.hpp"

namespace segfold::core {
namespace {

// The first of the ids that is `range` or more, as its position and value.
template <class Id>
std::optional<std::pair<int64_t, std::string>> first_past(const void* data, int64_t count,
                                                          int64_t range, int threads) {
  const auto* ids = static_cast<const Id*>(data);
  if (std::cmp_greater(range, std::numeric_limits<Id>::max())) return {};
  const int64_t at =
      find_first(0, count, threads,
                 [ids, limit = static_cast<Id>(range)](int64_t i) { return ids[i] >= limit; });
  if (at == count) return {};
  return {{at, std::to_string(ids[at])}};
}

// In the order of Type, from int8.
constexpr std::array kFirstPast = {first_past<int8_t>,   first_past<int16_t>, first_past<int32_t>,
                                   first_past<int64_t>,  first_past<uint8_t>, first_past<uint16_t>,
                                   first_past<uint32_t>, first_past<uint64_t>};

void check_given(const Run& run, std::string_view name, const IdOperand& ids, Groups groups,
                 int64_t segments) {
  const auto copy_of = [&](const int32_t* values, int64_t count) {
    std::vector<int32_t> copy(count);
    run.read(copy.data(), values, 4 * copy.size());
    return copy;
  };
  // Even a CPU copies the offsets, so that they hold still.
  const std::vector<int32_t> offsets = copy_of(groups.offsets, segments + 1);
  const std::vector<int32_t> order =
      copy_of(groups.index, run.gpu != nullptr && groups.index != nullptr ? ids.count() : 0);
  std::vector<int64_t> copy;
  check_groups(name, ids.on_host(run, copy), offsets, order.empty() ? groups.index : order.data());
}

}  // namespace

FormulaPlan::FormulaPlan(Planner& planner, const Recipe& recipe, const FormulaArguments& arguments)
    : recipe_(recipe),
      arguments_(arguments),
      operation_(planner.operation),
      call_(planner.call),
      extents_(arguments.extents) {
  nests_.reserve(recipe.nests.size());
  for (std::span stages = recipe.stages; const Recipe::Nest& nest : recipe.nests) {
    nests_.emplace_back(planner, recipe, nest, stages.first(nest.stages), extents_);
    stages = stages.subspan(nest.stages);
  }
  place_tensors(planner);
  place_scratch(planner);
  int64_t room = 0;
  for (const NestPlan& plan : nests_) {
    room = std::max(room, plan.room_bytes());
    if (plan.key() >= 0 && !keys_.contains(plan.key()))
      plan_key(planner, plan.key(), plan.segments());
  }
  room_ = planner.take(room);
}

int64_t FormulaPlan::bytes_of(int tensor) const {
  const int64_t count = places_[tensor].rows * places_[tensor].width;
  if (count > int64_t{1} << 48) {
    fail(SEGFOLD_LIMIT_EXCEEDED, recipe_.tensors[tensor].name,
         " would have more than the limit, 2^48 elements");
  }
  return count * info(recipe_.tensors[tensor].type).bytes;
}

// A kernel reads before it knows that it may. So an empty range, or an empty key, has one element
// of scratch, whose value counts for nothing.
void FormulaPlan::place_tensors(Planner& planner) {
  std::set<int> read_anyway;
  for (const Recipe::Tensor& tensor : recipe_.tensors) read_anyway.insert(tensor.range);
  for (const Recipe::Stage& stage : recipe_.stages) {
    if (stage.key >= 0) read_anyway.insert(stage.rows.begin(), stage.rows.end());
  }
  const auto size = [&](std::span<const int> shape) {
    std::vector<int> kept;
    for (const int extent : shape) {
      if (extents_[extent] > 0 || !read_anyway.contains(extent)) kept.push_back(extent);
    }
    return extents_.product(kept);
  };
  for (int number = 0; number < std::ssize(recipe_.tensors); ++number) {
    const std::span shape = recipe_.tensors[number].shape;
    const size_t rows = recipe_.tensors[number].row_axes;
    Place& place = places_.emplace_back(Place{size(shape.first(rows)), size(shape.subspan(rows))});
    if (number >= std::ssize(arguments_.tensors)) continue;
    if (arguments_.tensors[number].count > 0) {
      place.given.emplace(planner, arguments_.tensors[number]);
      // In a smaller call it may be empty.
      if (planner.bounding()) planner.take(place.width * arguments_.tensors[number].bytes());
    } else {
      place.slice = planner.take(bytes_of(number));
    }
  }
}

// A tensor takes the place of one that no later nest reads.
void FormulaPlan::place_scratch(Planner& planner) {
  struct Held {
    Slice slice;
    int64_t bytes;
    size_t until;
  };
  std::vector<size_t> last_read(places_.size());
  for (size_t n = 0; n < nests_.size(); ++n) {
    for (const Recipe::Stage& stage : nests_[n].stages) {
      last_read[stage.tensor] = n;
      for (const int tensor : stage.reads) last_read[tensor] = n;
    }
  }
  std::vector<Held> held;
  for (size_t n = 0; n < nests_.size(); ++n) {
    for (const Recipe::Stage& stage : nests_[n].stages) {
      if (stage.tensor < std::ssize(arguments_.tensors)) continue;
      const bool is_kept = recipe_.tensors[stage.tensor].hold == Recipe::Hold::kept;
      const int64_t bytes = bytes_of(stage.tensor) * (is_kept ? nests_[n].slots() : 1);
      Held* best = nullptr;
      for (Held& other : held) {
        if (other.until < n && other.bytes >= bytes &&
            (best == nullptr || other.bytes < best->bytes))
          best = &other;
      }
      if (best == nullptr || planner.bounding())
        best = &held.emplace_back(Held{planner.take(bytes), bytes, 0});
      best->until = last_read[stage.tensor];
      places_[stage.tensor].slice = best->slice;
    }
  }
}

Tensor FormulaPlan::flat(int tensor, const void* data) const {
  const Recipe::Tensor& known = recipe_.tensors[tensor];
  const int64_t count = extents_.product(known.shape);
  return {.data = static_cast<std::byte*>(const_cast<void*>(data)),
          .type = known.type,
          .count = count,
          .shape = {1, {count}},
          .strides = {1}};
}

void FormulaPlan::plan_key(Planner& planner, int tensor, int64_t segments) {
  Key& key = keys_[tensor] = {segments};
  if (tensor < recipe_.inputs && arguments_.groups[tensor].offsets) {
    const auto& [order, offsets] = arguments_.groups[tensor];
    key.offsets.emplace(planner, *offsets);
    if (order) key.order.emplace(planner, *order);
    return;
  }
  const Tensor ids = flat(tensor, nullptr);
  key.sorter = Sorter(planner, IdOperand(planner, ids), segments);
  key.made = planner.take(4 * (ids.count + segments + 1));
}

Groups FormulaPlan::group(const Bound& bound, int tensor) const {
  const Key& key = keys_.at(tensor);
  const auto loaded = [&](const Operand& operand) {
    operand.load(bound.run);
    return reinterpret_cast<const int32_t*>(operand.at(bound.run));
  };
  const Tensor values = flat(tensor, bound.tensors[tensor].data);
  Planner unused(operation_, call_);  // dense ids take no room
  if (key.offsets) {
    const Groups given{loaded(*key.offsets), key.order ? loaded(*key.order) : nullptr};
    if (arguments_.checks_groups && operation_.checks_values())
      check_given(bound.run, recipe_.tensors[tensor].name, IdOperand(unused, values), given,
                  key.segments);
    return given;
  }
  const IdOperand ids(unused, values);
  auto* order = bound.run.at<int32_t>(key.made);
  int32_t* offsets = order + values.count;
  if (bound.run.gpu == nullptr && is_sorted(ids.on_cpu(bound.run))) {
    offsets_of_sorted(ids.on_cpu(bound.run), key.segments, offsets);
    return {offsets, nullptr};
  }
  key.sorter.run(bound.run, ids, order, offsets);
  return {offsets, order};
}

void FormulaPlan::check_range(const Bound& bound, int tensor) const {
  const Recipe::Tensor& id = recipe_.tensors[tensor];
  if (id.range < 0 || id.has_parts || !arguments_.checks_ranges || !operation_.refuses_large_ids)
    return;
  const bool is_grouped = tensor < recipe_.inputs && arguments_.groups[tensor].offsets;
  if (is_grouped && !arguments_.checks_groups) return;
  const Tensor values = flat(tensor, bound.tensors[tensor].data);
  std::vector<int64_t> copy(bound.run.gpu != nullptr ? pieces(values.count * values.bytes(), 8)
                                                     : 0);
  if (!copy.empty()) bound.run.read(copy.data(), values.data, values.count * values.bytes());
  const int64_t range = extents_[id.range];
  const auto past = kFirstPast.at(static_cast<size_t>(id.type) - static_cast<size_t>(Type::i8))(
      copy.empty() ? static_cast<void*>(values.data) : copy.data(), values.count, range,
      operation_.threads);
  if (!past) return;
  fail(SEGFOLD_INVALID_DATA, id.name, " must be below ", range, ", but position ", past->first,
       " holds ", past->second, kDropHint);
}

void FormulaPlan::run(const Run& run, std::span<const Kernel> kernels) const {
  Bound bound{.run = run, .kernels = kernels, .room = run.at(room_)};
  for (int extent = 0; extent < std::ssize(recipe_.extents); ++extent) {
    bound.extents.push_back(extents_.knows(extent) ? static_cast<int32_t>(extents_[extent]) : 0);
  }
  for (int number = 0; number < std::ssize(places_); ++number) {
    const auto& [rows, width, given, slice] = places_[number];
    bound.tensors.push_back({given ? given->at(run) : run.at(slice),
                             info(recipe_.tensors[number].type).bytes,
                             {{width}, {rows, width}}});
    if (number >= recipe_.inputs || !given) continue;
    given->load(run);
    check_range(bound, number);
  }
  std::map<int, Groups> groups = {{-1, {}}};
  for (const NestPlan& plan : nests_) {
    if (!groups.contains(plan.key())) groups[plan.key()] = group(bound, plan.key());
    plan.run(bound, groups[plan.key()]);
    for (const Recipe::Stage& stage : plan.stages) check_range(bound, stage.tensor);
  }
  for (const Place& place : std::span(places_).subspan(recipe_.inputs, recipe_.results)) {
    if (place.given) place.given->store(run);
  }
}

std::string FormulaPlan::explain(const Recipe::Stage& stage) const {
  constexpr std::array kKinds = {"a map", "a dense reduction", "a segment reduction"};
  const Recipe::Tensor& tensor = recipe_.tensors[stage.tensor];
  std::string shape;
  for (const int extent : tensor.shape)
    shape += concat(shape.empty() ? "" : ", ", extents_[extent]);
  int64_t bytes = 0;
  for (int number = 0; number < std::ssize(places_); ++number) {
    const bool is_touched = number == stage.tensor || std::ranges::count(stage.reads, number) > 0;
    if (is_touched && recipe_.tensors[number].hold != Recipe::Hold::kept) bytes += bytes_of(number);
  }
  const double operations = operations_of(stage, [&](int extent) { return extents_[extent]; });
  return concat("stage ", &stage - recipe_.stages.data() + 1, ", ",
                kKinds.at(static_cast<size_t>(stage.kind)), ": ", stage.text,
                tensor.hold == Recipe::Hold::kept ? "\n  keeps " : "\n  stores ", tensor.name, ", ",
                info(tensor.type).name, "[", shape, "]",
                stage.tensor < std::ssize(arguments_.tensors)
                    ? ", a result"
                    : concat(", in ", bytes_of(stage.tensor), " bytes of scratch"),
                "; ", static_cast<int64_t>(std::min(operations, 0x1p62)), " operations on ", bytes,
                " bytes of memory",
                tensor.hold == Recipe::Hold::forced
                    ? "; it is large, but stored as computing it again would cost more\n"
                    : "\n");
}

std::string FormulaPlan::explain() const {
  std::string text;
  for (const NestPlan& plan : nests_) {
    if (const Recipe::Nest& nest = plan.nest; nest.block >= 0) {
      const int64_t first = plan.stages.data() - recipe_.stages.data();
      text += concat("stages ", first + 1, " to ", first + nest.stages, " are a nest, which takes ",
                     recipe_.extents[nest.rows[0]].name,
                     nest.key >= 0 ? " in the order of " + recipe_.tensors[nest.key].name : "",
                     ", up to ", extents_[nest.block], " rows at a time\n");
    }
    for (const Recipe::Stage& stage : plan.stages) text += explain(stage);
  }
  for (const auto& [tensor, key] : keys_) {
    text += concat(recipe_.tensors[tensor].name,
                   key.offsets ? " comes grouped\n" : " is grouped in each call\n");
  }
  return text;
}

}  // namespace segfold::core
