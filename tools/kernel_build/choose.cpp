#include "tools/kernel_build/choose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "runtime/schema/names.hpp"
#include "schedules/table/strategies.hpp"
#include "schedules/table/text.hpp"

namespace segfold::build {
namespace {

using core::Causes;
using core::Family;
using core::Strategy;
using gen::VariantSpec;

// A whole row of up to this many bytes of accumulators stays in registers.
constexpr int64_t kRowInRegisters = 256;

Rows stock_rows(core::Backend backend, Family family, uint32_t types) {
  return gen::read_table(gen::stock_table(), {backend, family, types});
}

bool same_kernels(const VariantSpec& a, const VariantSpec& b) {
  return a.strategy == b.strategy && a.knobs == b.knobs;
}

}  // namespace

VariantSpec parse_variant(std::string_view text, const gen::Selection& selection) {
  const Rows rows = gen::read_table(gen::stock_table(), selection);
  const size_t end = std::min(text.find_first_of(":, "), text.size());
  const std::string knobs(text.substr(std::min(end + 1, text.size())));
  std::string_view word = text.substr(0, end);
  word.remove_prefix(word.find('.') + 1);  // "avx2.tile64", as `segfold list` has it

  const auto stock = std::ranges::find(rows, word, &VariantSpec::name);
  const std::optional<Strategy> strategy = core::find_name<Strategy>(word);
  VariantSpec row = stock != rows.end() ? *stock : rows.back();
  if (strategy && (stock == rows.end() || !knobs.empty())) {
    row.name = word;
    row.strategy = *strategy;
    row.knobs = gen::parse_knobs(knobs);
    // These two cannot do without one.
    if (row.knobs.chunk == 0 && (*strategy == Strategy::gather || row.family == Family::equal)) {
      row.knobs.chunk = rows.back().knobs.chunk;
    }
  } else if (stock == rows.end()) {
    gen::refuse("for this operator, type and device there is no strategy or variant", word);
  } else if (!knobs.empty()) {
    gen::refuse("knobs go with a strategy, such as gather, and not with the variant", word);
  }
  row.when.clear();
  gen::check_knobs(row);
  return row;
}

Chooser::Chooser(const Spec& spec, core::Backend backend, Outline outline)
    : spec_(spec),
      backend_(backend),
      outline_(std::move(outline)),
      all_(Calls::all(spec)),
      usual_(Calls::usual(spec)),
      stock_(stock_rows(backend, spec.op->family, core::info(spec.type).bit())) {}

Holds Chooser::serves(const VariantSpec& row, const Calls& calls) const {
  const core::Variant variant = outline_(row);
  return calls.holds(gen::needs_of(row, core::bytes_of(variant.state)), variant);
}

// The stock tiles suit any width. One that is exactly the row takes a single pass, with no overlap
// and no remainder.
void Chooser::fit(VariantSpec& row) const {
  gen::Knobs& knobs = row.knobs;
  if (core::is_gpu(backend_) || !spec_.op->reduces_segments() || knobs.lanes > 1) return;
  const core::Variant variant = outline_(row);
  const int bytes =
      core::bytes_of(row.strategy == Strategy::scatter ? variant.copy : variant.state);
  const int64_t width = all_.only(&Causes::width).value_or(0);
  // A vector of an odd number of elements is loaded in pieces, which loses what the pass saves.
  const bool fits = width > 0 && width % 2 == 0 && width * bytes <= kRowInRegisters;
  if (fits && knobs.in_cache == 0 && knobs.overlap == 0) {
    if (knobs.tile != width * bytes) row.name += fmt::format("-row{}", width);
    knobs.tile = static_cast<int>(width) * bytes;
  } else if (knobs.tile >= bytes && !std::has_single_bit<unsigned>(bytes)) {
    knobs.tile = static_cast<int>(std::bit_floor<unsigned>(knobs.tile / bytes)) * bytes;
  }
}

Rows Chooser::by_default() const {
  Rows rows;
  const auto add = [&](VariantSpec row) {
    fit(row);
    // A row is never reached if an earlier one, with no `when`, has the same needs.
    const auto hides = [&](const VariantSpec& earlier) {
      return earlier.when.empty() && same_kernels(earlier, row);
    };
    if (std::ranges::none_of(rows, hides)) rows.push_back(std::move(row));
  };
  const auto chosen = [&](const VariantSpec& row, const Calls& calls) {
    return std::min(serves(row, calls), calls.holds(row.when, outline_(row)));
  };
  for (const VariantSpec& row : stock_) {
    if (chosen(row, usual_) != Holds::never) add(row);
    if (chosen(row, all_) == Holds::always) return rows;
    if (chosen(row, usual_) == Holds::always) break;
  }
  add(stock_.back());  // the table's last row serves every call
  return rows;
}

VariantSpec Chooser::parse(std::string_view text) const {
  VariantSpec row = parse_variant(text, {backend_, spec_.op->family, spec_.types[0]});
  if (serves(row, all_) == Holds::never) {
    const int bytes = core::bytes_of(outline_(row).state);
    gen::refuse("no call of this kernel meets the variant's needs,",
                gen::to_string(gen::needs_of(row, bytes)));
  }
  return row;
}

Rows Chooser::preferring(const VariantSpec& first) const {
  if (serves(first, all_) == Holds::always) return {first};
  Rows rows = serves(first, usual_) == Holds::always ? Rows{stock_.back()} : by_default();
  rows.insert(rows.begin(), first);
  return rows;
}

Rows support_rows(const Spec& spec, core::Backend backend) {
  uint32_t packed = spec.takes_steps ? core::kAllTypes : 0;
  uint32_t ids = spec.takes_steps ? core::kIndexTypes : 0;
  for (const uint32_t types : spec.types) packed |= types;
  if (spec.op->has_segments()) ids |= spec.types[spec.op->key_slot()];
  for (const Formula& each : spec.formulas) {
    ids |= core::info(core::Type::i32).bit();                                  // as orders are
    if (std::ranges::count(spec.grouped, true) > 0) ids |= core::kIndexTypes;  // as offsets may be
    for (const formula::Tensor& tensor : each.program.tensors) {
      packed |= core::info(tensor.type).bit();
      if (tensor.range >= 0) ids |= core::info(tensor.type).bit();
    }
  }
  // Unaligned elements are packed as bytes.
  Rows rows = stock_rows(backend, Family::pack, packed | ids | core::info(core::Type::i8).bit());
  if (ids == 0) return rows;
  std::ranges::move(stock_rows(backend, Family::ids, ids | core::info(core::Type::i32).bit()),
                    std::back_inserter(rows));
  return rows;
}

}  // namespace segfold::build
