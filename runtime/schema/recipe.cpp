#include "runtime/schema/recipe.hpp"

#include <cstring>
#include <ranges>
#include <stdexcept>

namespace segfold::core {
namespace {

// Gives `bytes` each number's memory, and each list's length before its items.
template <class Bytes>
struct Fields {
  Bytes bytes;

  void all(auto&... fields) { (one(fields), ...); }

  template <class T>
  requires std::is_scalar_v<T>
  void one(T& number) { bytes(&number, sizeof number); }

  template <std::ranges::range List>
  void one(List& list) {
    auto size = static_cast<uint32_t>(list.size());
    one(size);
    for (size_t i = 0; i < size; ++i) {
      if (i == list.size()) list.push_back({});
      one(list[i]);
    }
  }

  void one(Recipe::Extent& e) { all(e.name, e.given, e.least, e.is_read_anyway); }
  void one(Recipe::Reach::Term& t) { all(t.extent, t.step); }
  void one(Recipe::Reach& r) { all(r.name, r.range, r.constant, r.terms); }
  void one(Recipe::Tensor& t) {
    all(t.name, t.type, t.shape, t.range, t.row_axes, t.has_parts, t.hold);
  }
  void one(Recipe::Work& w) { all(w.operations, w.times); }
  void one(Recipe::Nest& n) { all(n.stages, n.rows, n.block, n.key); }
  void one(Recipe::Kernel& k) { all(k.name, k.source); }
  void one(Condition& c) { all(c.cause, c.least, c.most); }
  void one(PlanKnobs& k) { all(k.chunk, k.batch, k.grain, k.copies, k.sweeps, k.counts_first); }
  void one(StateLayout& layout) { bytes(&layout, sizeof layout); }
  void one(Recipe::Variant& v) {
    all(v.description, v.strategy, v.needs, v.knobs, v.main, v.complete, v.settings);
  }
  void one(Recipe::Stage& s) {
    all(s.text, s.line, s.kind, s.tensor, s.items, s.columns, s.rows, s.key, s.reads, s.work,
        s.spans_blocks, s.whole_rows, s.is_plain, s.finishes_flat, s.state, s.copy, s.variants,
        s.lift, s.merge, s.collect, s.finish, s.clear, s.is_exclusive, s.is_reversed, s.sorted,
        s.counted, s.wanted);
  }
  void one(Recipe& r) {
    all(r.backend, r.extents, r.reaches, r.tensors, r.inputs, r.results, r.stages, r.nests,
        r.kernels, r.schedule);
  }
};

template <class Bytes>
void for_each_field(Recipe& recipe, Bytes bytes) {
  Fields<Bytes>{bytes}.one(recipe);
}

}  // namespace

std::string serialize(Recipe recipe) {
  std::string bytes;
  for_each_field(recipe,
                 [&](void* field, size_t size) { bytes.append(static_cast<char*>(field), size); });
  return bytes;
}

Recipe deserialize(std::string_view bytes) {
  Recipe recipe;
  for_each_field(recipe, [&](void* field, size_t size) {
    if (size > bytes.size()) throw std::runtime_error("the formula's recipe is cut short");
    bytes.remove_prefix(bytes.copy(static_cast<char*>(field), size));
  });
  return recipe;
}

}  // namespace segfold::core
