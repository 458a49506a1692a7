#include "generators/algorithms/ids.hpp"

#include <bit>

#include "generators/algorithms/elements.hpp"
#include "generators/algorithms/search.hpp"
#include "generators/algorithms/threads.hpp"

namespace segfold::gen {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Tuple;

namespace {

Expr narrowed(const Expr& id, const Expr& limit) {
  return select(id < 0, limit, cast<int32_t>(min(id, cast(id.type(), limit))));
}

// How many of the sorted `entries` are below `bound`, an expression of x.
Expr count_below(const Func& entries, const Expr& length, const Halide::Var& x, const Expr& bound) {
  const Func below("below");
  RDom step;
  count_by_halving(below(x), step, length, [&](const Expr& at) {
    return entries(unsafe_promise_clamped(at, 0, length - 1)) < cast(entries.type(), bound);
  });
  return below(x);
}

}  // namespace

IdMap narrow(const Func& ids, const Expr& limit) {
  IdMap map;
  map.output(map.x) = narrowed(ids(map.x), limit);
  return map;
}

IdMap iota(const Expr& first) {
  IdMap map;
  map.output(map.x) = first + map.x;
  return map;
}

IdMap offsets(const Func& ids, const Expr& count, const Expr& first) {
  IdMap map;
  map.output(map.x) = count_below(ids, count, map.x, first + map.x);
  return map;
}

FewGroups group_few(const Func& ids, const Expr& count, const Expr& segments, int threads) {
  FewGroups groups;
  const Halide::Var& x = groups.x;
  const RDom step(0, pieces(count, threads), "step");
  const Expr other = step * threads + own_thread(x, threads);
  const auto key = [&](const Expr& row) { return narrowed(ids(row), segments); };

  // Row x follows the rows of smaller ids, and earlier ones of its own. Segment x - count follows
  // just the former.
  const Expr is_row = x < count;
  const Expr mine = select(is_row, key(min(x, count - 1)), x - count);
  const Func& ahead = groups.ahead;
  const Expr theirs = key(min(other, count - 1));
  ahead(x) = 0;
  ahead(x) +=
      select(other < count && (theirs < mine || (is_row && theirs == mine && other < x)), 1, 0);
  for (int bit = threads / 2; bit > 0; bit /= 2) ahead(x) += of_other_thread({ahead(x)}, bit)[0];

  const RDom& place = groups.place = RDom(0, count + segments + 1, "place");
  const Expr target = select(place < count, ahead(place), place);
  groups.output(x) = Halide::undef<int32_t>();
  groups.output(unsafe_promise_clamped(target, 0, count + segments)) =
      select(place < count, place, ahead(place));
  return groups;
}

InPlace check(const CheckInput& in) {
  constexpr int kEach = 4;
  const Halide::Type type = in.ids.type();
  const auto id = [&](const Expr& position) {
    const Expr own = in.ids(clamp(position, 0, in.count - 1));
    const Expr as_unsigned = min(cast<uint64_t>(reinterpret(Halide::UInt(type.bits()), own)),
                                 cast<uint64_t>(Halide::Int(64).max()));
    return select(in.is_unsigned != 0, cast<int64_t>(as_unsigned), cast<int64_t>(own));
  };
  const Expr share = (in.count - 1) / kEach + 1;
  RDom step(0, kEach, 0, share, "step");
  const Expr turn = step.x * share;
  const Expr position = turn + min(step.y, in.count - 1 - turn);
  const Expr decreases =
      branch(in.sorted > 0, id(position) < id(position - 1) && position % in.sorted != 0,
             Halide::Internal::const_false());
  step.where(id(position) < in.least || id(position) > in.most || decreases);
  InPlace kernel{.steps = {step}};
  kernel.output(kernel.x) = Halide::undef<int64_t>();
  kernel.output(0) = (cast<int64_t>(in.tag) << 32) | cast<int64_t>(position);
  return kernel;
}

IdMap tail_ranges(const Chunks& chunks) {
  IdMap map;
  const auto& [bounds, segments, positions, chunk] = chunks;
  const Expr level = map.x / pieces(positions, chunk);
  const Expr own = map.x % pieces(positions, chunk);
  const Expr start = own * chunk;
  const Expr owner =
      clamp(count_below(bounds.begin, segments, map.x, start + 1) - 1, 0, segments - 1);
  const Range rows = clamped_range(bounds.begin(owner), bounds.end(owner), positions);
  const Expr first = first_tail(rows.first, chunk);
  const Expr end = rows.first + rows.count;
  const Expr left = select(first <= own, max(pieces(end, chunk) - own, 0), 0);  // tails, with this

  const Expr stride = 1 << cast<uint32_t>(max(level - 1, 0) * std::countr_zero(0U + core::kFanIn));
  const Expr reach = select(level == 0, 1, stride * core::kFanIn);
  const Expr is_root = (own - first) % reach == 0 && left > select(level == 0, 0, stride);
  const Expr begin = select(level > 0 && is_root, own + stride - 2, own) * chunk;
  const Expr stop = select(left > reach, (own + min(reach, max(left - 1, 0))) * chunk, end);
  map.output(map.x) = Tuple(begin, select(is_root, stop, begin), owner);
  return map;
}

}  // namespace segfold::gen
