#include "schedules/table/formula_rows.hpp"

namespace segfold::gen {
namespace {

using core::Strategy;
using formula::Along;
using formula::Setting;
using Kind = core::Recipe::Kind;

constexpr int kCpuChunk = 1024, kGpuChunk = 128;
constexpr int kRequestColumns = 32;   // that fill a GPU's cache line
constexpr int kAccumulators = 8;      // vectors
constexpr int kInFlight = 2;          // vectors of rows, whose long chains of work then overlap
constexpr int kBytesInFlight = 4096;  // of one table
constexpr int64_t kMostUnrolledColumns = 8;
constexpr int64_t kMostUnrolledWork = 1024;  // operations on a row
// A scatter of wide rows saves a sort, which shows only beside so few operations on an element.
constexpr int64_t kMostScatteredWork = 12;

int64_t ceiling(int64_t count, int64_t size) { return (count + size - 1) / size; }

int asked_or(const formula::Stage& stage, Setting setting, int otherwise) {
  return stage.asked.contains(setting) ? stage.asked.at(setting) : otherwise;
}

class CpuRows {
 public:
  CpuRows(const formula::Staged& staged, size_t number, const StageSizes& sizes)
      : stage_(staged.stages[number]),
        launched_(staged.recipe.stages[number]),
        sizes_(sizes),
        width_(width_of(staged, number)),
        least_width_(staged.graph.least_size(stage_.columns)),
        natural_(sizes.vector / sizes.value) {
    if (width_ && stage_.columns.size() > 1)
      period_ = *staged.graph.constant_size({stage_.columns.back()});
  }

  std::vector<VariantSpec> all() && {
    if (launched_.kind == Kind::map ||
        (launched_.kind == Kind::dense && stage_.along == Along::rows)) {
      add_map(stage_.along);
    } else if (stage_.lifts_first) {
      add({.lanes = width_ == 1 ? 8 : 4}, 0);
    } else {
      for (const int64_t tile : tiles()) add_tile(tile);
    }
    if (stage_.may_scatter && asked(Setting::strategy) != formula::kGather) add_scatters();
    return std::move(rows_);
  }

  Knobs map(Along along) && {
    add_map(along);
    return rows_[0].knobs;
  }

 private:
  [[nodiscard]] int asked(Setting setting, int otherwise = 0) const {
    return asked_or(stage_, setting, otherwise);
  }

  [[nodiscard]] int bytes(int64_t columns) const {
    return static_cast<int>(columns * sizes_.value);
  }

  [[nodiscard]] int64_t work() const {
    int64_t operations = 0;
    for (const core::Recipe::Work& each : launched_.work) operations += each.operations;
    return operations;
  }

  // It fetches ahead where each step reads this many bytes.
  void add(Knobs knobs, int64_t step, std::string_view when = "-",
           Strategy strategy = Strategy::gather) {
    if (step > 0)
      knobs.prefetch = static_cast<int>(std::clamp<int64_t>(kBytesInFlight / step, 2, 32));
    if (strategy == Strategy::scatter || asked(Setting::strategy) != formula::kScatter)
      knobs.prefetch = std::max(asked(Setting::prefetch, knobs.prefetch), 0);
    if (launched_.kind != Kind::map) knobs.chunk = asked(Setting::chunk, kCpuChunk);
    rows_.push_back({.strategy = strategy, .knobs = knobs, .when = parse_conditions(when)});
  }

  // The columns in a vector. Where it can, it stays within the last axis, so that a value for each
  // of the others is one load.
  [[nodiscard]] int64_t piece(int64_t most) const {
    if (period_ < 4 || period_ % natural_ == 0) return natural_;
    for (int64_t columns = std::min(period_, most); columns >= 4; --columns) {
      if (period_ % columns == 0) return columns;
    }
    return natural_;
  }

  // Several vectors at once, so that their chains of work overlap, if they divide the last axis.
  [[nodiscard]] int64_t widened(int64_t columns) const {
    const int64_t last = period_ > 0 ? period_ : width_.value_or(1);
    while (columns <= int64_t{2} * natural_ && last % (2 * columns) == 0) columns *= 2;
    return columns;
  }

  void add_map(Along along) {
    const int64_t width = width_.value_or(core::kWholeRow), most = int64_t{4} * natural_;
    switch (along) {
      case Along::items:
        return add({.lanes = std::min(natural_ * kInFlight, core::kMostLanes),
                    .across = 1,
                    .vector = bytes(1)},
                   0);
      case Along::rows: return add({.vector = bytes(1)}, 0);
      case Along::nested:
        return add({.unroll = width <= kMostUnrolledColumns ? static_cast<int>(width) : 1,
                    .vector = bytes(1)},
                   256);
      case Along::columns: break;
    }
    if (width < natural_ && natural_ % width == 0) {
      return add({.lanes = static_cast<int>(int64_t{natural_} * kInFlight / width),
                  .across = 1,
                  .vector = bytes(width)},
                 0);
    }
    const int64_t columns =
        width_ && period_ == 0 && width <= most ? width : widened(std::min(piece(most), width));
    const int64_t steps = ceiling(width, columns);
    add({.unroll = width_ && width * work() <= kMostUnrolledWork ? static_cast<int>(steps) : 1,
         .vector = bytes(columns)},
        bytes(width));
  }

  // Many passes over wide rows would read each in scraps, so their state stays in the cache.
  [[nodiscard]] bool is_cached(int64_t columns) const { return columns > 16 * int64_t{natural_}; }

  // The columns that a fold keeps, from the fastest to one that serves any width.
  [[nodiscard]] std::vector<int64_t> tiles() const {
    const int room = asked(Setting::accumulators, kAccumulators) * sizes_.vector;
    const int64_t most =
        std::max(room / std::max(sizes_.state, 4) / natural_, 1) * int64_t{natural_};
    if (is_cached(least_width_)) return {core::kWholeRow};
    if (width_) {
      // As few passes as can be, and then as little overlap.
      const int64_t unit = piece(most);
      const int64_t passes = ceiling(*width_, most / unit * unit);
      return {std::min(ceiling(*width_, passes * unit) * unit, *width_)};
    }
    if (least_width_ >= most) return {most};
    if (most < 4 * int64_t{natural_}) return {natural_, 1};
    return {most / 2, natural_, 1};
  }

  void add_tile(int64_t tile) {
    const bool in_cache = tile == core::kWholeRow;
    const int64_t columns = stage_.along == Along::nested ? 1
                            : in_cache                    ? piece(int64_t{4} * natural_)
                            : tile % piece(tile) == 0     ? piece(tile)
                                                          : tile;
    add({.tile = bytes(tile), .in_cache = in_cache ? 1 : 0, .vector = bytes(columns)},
        stage_.along == Along::nested ? 256 : bytes(std::min(tile, width_.value_or(tile))),
        in_cache || width_ ? "-" : "width>=" + std::to_string(tile));
  }

  // Ids that come grouped need no sort, but their order makes each read a jump.
  void add_scatters() {
    const bool always = asked(Setting::strategy) == formula::kScatter;
    const auto both = [&](const Knobs& knobs, const std::string& when, const char* unsorted) {
      add(knobs, 0, when + (always ? "unsorted=1" : unsorted), Strategy::scatter);
      if (always || (width_ <= formula::kLine && width_))
        add(knobs, 0, when + (always ? "indexed=1" : "indexed=1,length>=8,l3<=12"),
            Strategy::scatter);
    };
    if (stage_.along == Along::items)
      return both({.lanes = 128,
                   .prefetch = 32,
                   .unroll = 4,
                   .vector = bytes(int64_t{natural_} * kInFlight)},
                  "", "unsorted=1");
    if (least_width_ > core::kWholeRow ||
        (!always && work() > kMostScatteredWork && !(width_ && width_ <= formula::kLine)))
      return;
    const auto in_tiles = [&](int64_t tile) {
      both({.tile = bytes(tile), .overlap = 1, .prefetch = 8},
           "width>=" + std::to_string(tile) + ",width<=1024,", "unsorted=1,l3<=12,length>=2");
    };
    const int64_t tile = std::min<int64_t>(width_.value_or(natural_), piece(natural_));
    if (!width_) in_tiles(4 * tile);
    in_tiles(widened(tile));
    if (!width_)
      add({}, 0, "width<=" + std::to_string(tile - 1) + ",unsorted=1", Strategy::scatter);
  }

  const formula::Stage& stage_;
  const core::Recipe::Stage& launched_;
  StageSizes sizes_;
  std::optional<int64_t> width_;
  int64_t least_width_;
  int64_t period_ = 0;  // of several axes of constant columns, the extent of the last
  int natural_;
  std::vector<VariantSpec> rows_;
};

// The threads that share an element. Those of a segment follow from its width alone, as they order
// its sum.
int lanes_of(const formula::Staged& staged, size_t number) {
  const formula::Stage& stage = staged.stages[number];
  const Kind kind = staged.recipe.stages[number].kind;
  int lanes = 1;
  if (kind == Kind::segments) {
    const int64_t width = width_of(staged, number).value_or(kRequestColumns);
    while (lanes < formula::kNestedLanes && 2 * lanes * width <= kRequestColumns) lanes *= 2;
  } else if (kind == Kind::map && stage.along == Along::nested) {
    for (const formula::Id id : staged.graph.needed({stage.value}))
      lanes = std::max(lanes, threads_for(staged.graph, staged.graph[id]));
  }
  return lanes;
}

// Neighbouring threads read neighbours. Shuffles and vectors are for CUDA alone.
std::vector<VariantSpec> gpu_rows(const formula::Staged& staged, size_t number, bool is_cuda,
                                  const StageSizes& sizes) {
  const formula::Stage& stage = staged.stages[number];
  const core::Recipe::Stage& launched = staged.recipe.stages[number];
  Knobs knobs{.lanes = is_cuda ? lanes_of(staged, number) : 1};
  knobs.block = asked_or(stage, Setting::block, knobs.block);
  if (launched.kind == Kind::map) {
    knobs.unroll = knobs.lanes > 1 ? 4 : 1;  // items, which repay a thread's start
  } else {
    knobs.unroll = knobs.lanes > 1 ? 1 : 4;
    knobs.chunk = asked_or(stage, Setting::chunk, kGpuChunk * std::min(knobs.lanes, 4));
  }
  const auto is_wide = [&](int tensor) {
    return alignment_of(staged.recipe, tensor) >= core::kWideAccess;
  };
  if (!is_cuda || !(is_wide(launched.tensor) || std::ranges::any_of(launched.reads, is_wide)))
    return {{.knobs = knobs}};
  Knobs wide = knobs;
  const int64_t last = width_of(staged, number) && !stage.columns.empty()
                           ? *staged.graph.constant_size({stage.columns.back()})
                           : 1;
  const int64_t columns = stage.along == Along::nested ? 1 : std::gcd(last, 16 / sizes.value);
  wide.vector = static_cast<int>(columns * sizes.value);
  return {{.knobs = wide, .when = parse_conditions("aligned=1")}, {.knobs = knobs}};
}

}  // namespace

std::optional<int64_t> width_of(const formula::Staged& staged, size_t stage) {
  const std::optional<int64_t> width = staged.graph.constant_size(staged.stages[stage].columns);
  return width > formula::kWidestConstant ? std::nullopt : width;
}

Knobs map_knobs(const formula::Staged& staged, size_t stage, Along along, const StageSizes& sizes) {
  return CpuRows(staged, stage, sizes).map(along);
}

std::vector<VariantSpec> rows_for(const formula::Staged& staged, size_t stage,
                                  core::Backend backend, const StageSizes& sizes) {
  if (const auto& product = staged.stages[stage].product)
    return {{.knobs = {.chunk = product->chunk}}};
  if (!core::is_gpu(backend)) return CpuRows(staged, stage, sizes).all();
  return gpu_rows(staged, stage, backend == core::Backend::cuda, sizes);
}

formula::Settings settings_of(const formula::Staged& staged, size_t stage, const VariantSpec& row) {
  const bool scatters = row.strategy == Strategy::scatter;
  formula::Settings settings = {
      {Setting::strategy, scatters ? formula::kScatter : formula::kGather},
      {Setting::prefetch, row.knobs.prefetch > 0 ? row.knobs.prefetch : -1},
      {Setting::chunk, row.knobs.chunk},
      {Setting::block, row.knobs.block}};
  if (!scatters) {
    settings[Setting::accumulators] =
        asked_or(staged.stages[stage], Setting::accumulators, kAccumulators);
  }
  std::erase_if(settings, [&](const auto& each) {
    return !why_not(staged, stage, each.first, each.second).empty();
  });
  return settings;
}

}  // namespace segfold::gen
