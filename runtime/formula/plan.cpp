#include "runtime/formula/plan.hpp"

#include "runtime/ids/faults.hpp"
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

}  // namespace

FormulaPlan::FormulaPlan(Planner& planner, const Recipe& recipe, std::span<const Kernel> kernels,
                         const FormulaArguments& arguments)
    : recipe_(recipe),
      arguments_(arguments),
      operation_(planner.operation),
      call_(planner.call),
      extents_(arguments.extents) {
  for (const Recipe::Reach& reach : recipe.reaches) check_reach(reach);
  const bool aligned = planner.on_gpu() && is_aligned();
  // The nests take turns in one room.
  const size_t start = planner.used;
  size_t end = start;
  for (std::span stages = recipe.stages; const Recipe::Nest& nest : recipe.nests) {
    const auto* given =
        nest.key >= 0 && nest.key < recipe.inputs ? &arguments.groups[nest.key] : nullptr;
    const bool is_grouped = given != nullptr && given->offsets;
    const Causes key{
        .unsorted = !is_grouped, .indexed = is_grouped && given->order, .aligned = aligned};
    planner.used = start;
    nests_.emplace_back(planner, stages.first(nest.stages),
                        StagePlan::Setting{recipe, nest, kernels, extents_, key}, extents_);
    stages = stages.subspan(nest.stages);
    end = std::max(end, planner.used);
  }
  planner.used = end;
  place_tensors(planner);
  place_scratch(planner);
  for (int tensor = 0; tensor < recipe.inputs; ++tensor) {
    const FormulaArguments::Groups& given = arguments.groups[tensor];
    if (!given.offsets) continue;
    Listed& own = listed_[tensor] = {IdOperand(planner, *given.offsets)};
    if (given.order) own.order.emplace(planner, *given.order);
    if (!own.offsets.is_int32()) own.narrowed = planner.take(4 * own.offsets.count());
  }
  for (const NestPlan& plan : nests_) {
    if (plan.nest.key >= 0) plan_key(planner, plan);
  }
}

bool FormulaPlan::is_aligned() const {
  for (int number = 0; const Tensor& tensor : arguments_.tensors) {
    if (alignment_of(recipe_, number++) >= kWideAccess &&
        reinterpret_cast<uintptr_t>(tensor.data) % 16 != 0)
      return false;
  }
  return true;
}

void FormulaPlan::check_reach(const Recipe::Reach& reach) const {
  int64_t most = reach.constant, size = std::abs(most);
  for (const auto& [extent, step] : reach.terms) {
    if (extents_[extent] == 0) return;
    most += std::max<int64_t>(step, 0) * (extents_[extent] - 1);
    size = std::min(size + std::abs(step) * (extents_[extent] - 1), kMaxExtent + 1);
    most = std::min(most, size);
  }
  if (size > kMaxExtent)
    fail(SEGFOLD_LIMIT_EXCEEDED, "the terms of a subscript add up past the limit, ", kMaxExtent);
  if (reach.range < 0 || most < extents_[reach.range] || operation_.options.drop_large_ids != 0)
    return;
  fail(SEGFOLD_INVALID_DATA, reach.name, " must be below ", extents_[reach.range], ", but reaches ",
       most, "; write inside(...) around it to take that for padding");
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
      if (extents_[extent] > 0 ||
          !(read_anyway.contains(extent) || recipe_.extents[extent].is_read_anyway))
        kept.push_back(extent);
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
    } else if (!lacks_ids(number) || is_read(number)) {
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
      if (stage.key >= 0) last_read[stage.key] = n;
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

HostIds FormulaPlan::on_cpu(const Bound& bound, int tensor) const {
  const Tensor ids = flat(tensor, bound.tensors[tensor].data);
  return {ids.data, ids.type, ids.count, operation_.threads};
}

bool FormulaPlan::lacks_ids(int tensor) const {
  return tensor < recipe_.inputs && arguments_.groups[tensor].lacks_ids;
}

bool FormulaPlan::is_read(int tensor) const {
  return std::ranges::any_of(recipe_.stages, [&](const Recipe::Stage& stage) {
    return std::ranges::count(stage.reads, tensor) > 0;
  });
}

// Offsets that stand for their ids must take in every row. The ids are made if a kernel reads them.
Groups FormulaPlan::listed(const Bound& bound, int tensor) const {
  const Run& run = bound.run;
  const auto& [given, order, narrowed] = listed_.at(tensor);
  const int64_t rows = flat(tensor, nullptr).count, segments = given.count() - 1;
  given.values().load(run);
  if (order) order->load(run);
  auto* offsets = given.is_int32() ? reinterpret_cast<int32_t*>(given.values().at(run))
                                   : run.at<int32_t>(narrowed);
  if (!given.is_int32() || lacks_ids(tensor)) given.check(run, Role::offsets, rows);
  if (!given.is_int32()) given.narrow(run, rows, offsets);
  if (!lacks_ids(tensor))
    return {offsets, order ? reinterpret_cast<const int32_t*>(order->at(run)) : nullptr, true};

  const auto from = [&](int64_t first, int64_t count) {
    return Tensor{.data = reinterpret_cast<std::byte*>(offsets + first),
                  .type = Type::i32,
                  .count = count,
                  .shape = {1, {count}},
                  .strides = {1}};
  };
  for (const auto& [at, wanted] : {std::pair<int64_t, int64_t>(0, 0), {segments, rows}}) {
    const auto words = [&] {
      return "the offsets of " + recipe_.tensors[tensor].name +
             " must run from 0 to the number of rows";
    };
    int32_t found = 0;
    if (!operation_.checks_values()) {
      watch_ids(run, operation_, from(at, 1), {words(), wanted, wanted});
    } else if (run.read(&found, offsets + at, sizeof found), found != wanted) {
      fail(SEGFOLD_INVALID_DATA, words(), ", ", rows, ", but position ", at, " holds ", found);
    }
  }
  Planner unused(operation_, call_);
  if (const Tensor ends = from(1, segments); is_read(tensor) && rows > 0)
    IdOperand(unused, ends).to_ids(run, rows, bound.data<int32_t>(tensor));
  return {offsets, nullptr, true};
}

void FormulaPlan::plan_key(Planner& planner, const NestPlan& plan) {
  const int tensor = plan.nest.key;
  const auto [at, is_new] = keys_.try_emplace(tensor, Key{plan.last().items()});
  Key& key = at->second;
  if (listed_.contains(tensor)) return;
  if (is_new) key.made = planner.take(4 * (key.segments + 1));
  if (key.sorter || (plan.last().scatters() && !planner.bounding())) return;
  const Tensor ids = flat(tensor, nullptr);
  key.sorter.emplace(planner, IdOperand(planner, ids), key.segments, true);
  key.made = planner.take(4 * (ids.count + key.segments + 1));
}

// It leaves a key that is out of order ungrouped, if the nest can scatter.
void FormulaPlan::group(const Bound& bound, const NestPlan& plan, Groups& groups) const {
  if (groups.offsets != nullptr) return;
  const Run& run = bound.run;
  const int tensor = plan.nest.key;
  const Key& key = keys_.at(tensor);
  auto* order = run.at<int32_t>(key.made);
  auto* offsets = order + (key.sorter ? flat(tensor, nullptr).count : 0);
  if (listed_.contains(tensor)) {
    groups = listed(bound, tensor);
  } else if (run.gpu == nullptr && is_sorted(on_cpu(bound, tensor))) {
    offsets_of_sorted(on_cpu(bound, tensor), key.segments, offsets);
    groups = {offsets, nullptr};
  } else if (!plan.last().scatters()) {
    const Tensor values = flat(tensor, bound.tensors[tensor].data);
    Planner unused(operation_, call_);  // dense ids take no room
    key.sorter->run(run, IdOperand(unused, values), order, offsets);
    groups = {offsets, order};
  }
}

void FormulaPlan::check_groups(const Bound& bound, int tensor) const {
  const Run& run = bound.run;
  const Tensor values = flat(tensor, bound.tensors[tensor].data);
  const int64_t segments = keys_.at(tensor).segments;
  if (!operation_.checks_values()) {
    const Tensor offsets{
        .data = reinterpret_cast<std::byte*>(const_cast<int32_t*>(bound.groups.offsets)),
        .type = Type::i32,
        .count = segments + 1};
    return watch_ids(run, operation_, offsets,
                     {"the offsets of " + recipe_.tensors[tensor].name +
                          " must not decrease, and must lie within the rows",
                      0, values.count, offsets.count});
  }
  Planner unused(operation_, call_);
  std::vector<int64_t> ids;
  std::array<std::vector<int32_t>, 2> copies;
  const auto on_host = [&](const int32_t* ints, int64_t count, std::vector<int32_t>& copy) {
    if (run.gpu == nullptr || ints == nullptr) return ints;
    copy.resize(std::max<int64_t>(count, 1));
    run.read(copy.data(), ints, 4 * count);
    return std::as_const(copy).data();
  };
  core::check_groups(recipe_.tensors[tensor].name, IdOperand(unused, values).on_host(run, ids),
                     on_host(bound.groups.offsets, segments + 1, copies[0]),
                     on_host(bound.groups.index, values.count, copies[1]), segments);
}

// Whether a value past its range is an error that this call must look for.
bool FormulaPlan::has_range(int tensor) const {
  const Recipe::Tensor& id = recipe_.tensors[tensor];
  if (tensor < recipe_.inputs && arguments_.refusals[tensor]) return true;
  const bool is_grouped = tensor < recipe_.inputs && arguments_.groups[tensor].offsets;
  return id.range >= 0 && !id.has_parts && arguments_.checks_ranges &&
         operation_.refuses_large_ids && (!is_grouped || arguments_.checks_groups);
}

void FormulaPlan::check_range(const Bound& bound, int tensor) const {
  if (tensor < recipe_.inputs && arguments_.refusals[tensor]) return arguments_.refusals[tensor]();
  const Recipe::Tensor& id = recipe_.tensors[tensor];
  const Tensor values = flat(tensor, bound.tensors[tensor].data);
  const int64_t range = extents_[id.range];
  if (!operation_.checks_values()) {
    return watch_ids(bound.run, operation_, values,
                     {id.name + " must be below its range" + kDropHint, INT64_MIN, range - 1});
  }
  std::vector<int64_t> copy(bound.run.gpu != nullptr ? pieces(values.count * values.bytes(), 8)
                                                     : 0);
  if (!copy.empty()) bound.run.read(copy.data(), values.data, values.count * values.bytes());
  const auto past = kFirstPast.at(static_cast<size_t>(id.type) - static_cast<size_t>(Type::i8))(
      copy.empty() ? static_cast<void*>(values.data) : copy.data(), values.count, range,
      operation_.threads);
  if (!past) return;
  fail(SEGFOLD_INVALID_DATA, id.name, " must be below ", range, ", but position ", past->first,
       " holds ", past->second, kDropHint);
}

// The ids that it reads are checked, if they have not been. Where a stage takes them in order, that
// is done as it goes.
void FormulaPlan::run(Bound& bound, const NestPlan& plan, std::set<int>& unchecked,
                      bool is_new_key) const {
  const Recipe::Stage& stage = plan.stages.back();
  const int key = plan.nest.key;
  const bool scatters =
      plan.last().scatters() && (bound.groups.offsets == nullptr || bound.groups.index != nullptr);
  const bool can_watch = bound.run.gpu == nullptr && plan.nest.block < 0 &&
                         !plan.last().is_empty() && stage.kind < Recipe::Kind::scan;
  const bool checks_groups = is_new_key && listed_.contains(key) && arguments_.checks_groups;
  Watch watch;
  if (checks_groups && can_watch && !scatters) {
    watch.key = on_cpu(bound, key);
  } else if (checks_groups) {
    check_groups(bound, key);
  }
  // Groups that hold every row show that no id is past the range.
  if (key >= 0 && bound.run.gpu == nullptr && bound.groups.offsets != nullptr &&
      bound.groups.offsets[0] == 0 &&
      bound.groups.offsets[plan.last().items()] == on_cpu(bound, key).count &&
      !(key < recipe_.inputs && arguments_.groups[key].order))
    unchecked.erase(key);

  std::vector<int> watched;
  const Recipe::Product& taken = stage.kind == Recipe::Kind::map ? stage.items : stage.rows;
  for (const int tensor :
       can_watch && (scatters || bound.groups.index == nullptr) ? unchecked : std::set<int>()) {
    const Recipe::Tensor& id = recipe_.tensors[tensor];
    if (id.shape != taken || (info(id.type).bit() & kIndexTypes) == 0 ||
        (tensor != key && std::ranges::count(stage.reads, tensor) == 0))
      continue;
    const bool has_padding = tensor >= recipe_.inputs || !arguments_.refusals[tensor];
    watch.ids.push_back({on_cpu(bound, tensor), extents_[id.range], has_padding});
    watched.push_back(tensor);
  }
  bound.watch = watch.key || !watched.empty() ? &watch : nullptr;
  if (scatters) {
    const Tensor ids = flat(key, bound.tensors[key].data);
    Planner unused(operation_, call_);
    plan.last().scatter(bound, IdOperand(unused, ids));
  } else {
    plan.run(bound);
  }
  if (watch.has_fault) {
    for (const int tensor : unchecked) check_range(bound, tensor);
    if (watch.key) check_groups(bound, key);
  }
  for (const int tensor : watched) unchecked.erase(tensor);
  for (const Recipe::Stage& each : plan.stages) {
    if (has_range(each.tensor)) check_range(bound, each.tensor);
  }
}

void FormulaPlan::run(const Run& run, const std::function<void()>* after_nest) const {
  Bound bound{run};
  std::set<int> unchecked;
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
    if (has_range(number)) unchecked.insert(number);
  }
  std::map<int, Groups> groups;
  for (const auto& [tensor, given] : listed_) {
    if (lacks_ids(tensor)) groups[tensor] = listed(bound, tensor);
  }
  for (const NestPlan& plan : nests_) {
    const int key = plan.nest.key;
    const bool is_new_key = key >= 0 && !groups.contains(key);
    if (key >= 0) group(bound, plan, groups[key]);
    bound.groups = key >= 0 ? groups[key] : Groups{};
    this->run(bound, plan, unchecked, is_new_key);
    if (after_nest != nullptr) (*after_nest)();
  }
  for (const int tensor : unchecked) check_range(bound, tensor);
  for (const Place& place : std::span(places_).subspan(recipe_.inputs, recipe_.results)) {
    if (place.given) place.given->store(run);
  }
}

}  // namespace segfold::core
