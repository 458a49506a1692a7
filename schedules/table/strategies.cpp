#include "schedules/table/strategies.hpp"

#include <bit>
#include <limits>

#include "runtime/schema/names.hpp"
#include "schedules/table/text.hpp"

namespace segfold::gen {
namespace {

using core::Cause;
using core::Condition;
using core::Family;
using core::Stage;
using core::Strategy;
using core::Type;

// What one kernel may keep in a GPU block's shared memory, and on a CPU thread's stack.
constexpr int kSharedBytes = 32 * 1024;
constexpr int kStackBytes = 80 * 1024;

Condition at_least(Cause cause, int64_t least) {
  return {cause, least, std::numeric_limits<int64_t>::max()};
}
Condition at_most(Cause cause, int64_t most) { return {cause, 0, most}; }
Condition exactly(Cause cause, int64_t value) { return {cause, value, value}; }

Type signed_type(const core::TypeInfo& type) {
  return *core::find_type(DLDataType{kDLInt, static_cast<uint8_t>(type.bits()), 1});
}

bool is_power_of_two(int value) { return std::has_single_bit(static_cast<unsigned>(value)); }

bool takes(Family family, Strategy strategy) {
  switch (strategy) {
    case Strategy::gather:
    case Strategy::scatter: return reduces_segments(family);
    case Strategy::fold: return family == Family::truth || family == Family::equal;
    case Strategy::bisect:
    case Strategy::compare: return family == Family::search;
    case Strategy::support: return serves_others(family);
    case Strategy::formula: break;
  }
  return false;
}

// Knobs for the later passes over partial results, which are few but may have any shape.
Knobs any_shape_knobs(const VariantSpec& spec) {
  if (core::is_gpu(spec.backend)) return {.lanes = spec.family == Family::equal ? 256 : 1};
  if (spec.family == Family::equal) return {};
  return {.tile = 4096, .in_cache = 1};
}

std::vector<StageSpec> segment_stages(const VariantSpec& spec, Knobs main) {
  const bool gathers = spec.strategy == Strategy::gather;
  std::vector<StageSpec> stages = {{gathers ? Stage::accumulate : Stage::scatter, main},
                                   {Stage::finish, {}}};
  if (gathers && core::is_gpu(spec.backend)) stages.push_back({Stage::complete, main});
  if (gathers || spec.knobs.count_first > 0) stages.push_back({Stage::merge, {}});
  if (!gathers && !core::is_gpu(spec.backend)) {
    stages.push_back({Stage::collect, {.tile = 4096, .in_cache = 1}});
  }
  if (spec.knobs.sweep == 0 && spec.knobs.count_first == 0) return stages;
  main.tile /= 2;  // the same columns, in accumulators half as wide
  stages.push_back(
      {Stage::state_scatter,
       gathers ? Knobs{.tile = 64, .overlap = 1, .stretches = spec.knobs.sweep} : main});
  return stages;
}

std::vector<StageSpec> support_stages(const VariantSpec& spec) {
  if (spec.family == Family::pack) {
    if (spec.backend == core::Backend::cuda) return {{Stage::pack, {}}, {Stage::check, {}}};
    if (core::is_gpu(spec.backend)) return {{Stage::pack, {}}};
    return {{Stage::pack, {}}, {Stage::transpose, {}}};
  }
  std::vector<StageSpec> stages = {{Stage::tail_ranges, {}}};
  if (!core::is_gpu(spec.backend)) return stages;  // runtime/ids/host_ids.cpp does the rest
  for (const Stage stage : {Stage::narrow, Stage::iota, Stage::offsets})
    stages.push_back({stage, {}});
  stages.push_back({Stage::group_few, {.lanes = 32}});
  return stages;
}

void add_cpu_fold_needs(const VariantSpec& spec, int state_bytes, std::vector<Condition>& needs) {
  const Knobs& knobs = spec.knobs;
  if (knobs.length > 0) {
    // The last vector of items overlaps the one before it.
    needs = {exactly(Cause::width, 1), exactly(Cause::dense, 1),
             exactly(Cause::length, knobs.length),
             at_least(Cause::rows, int64_t{64} * knobs.length)};
  } else if (knobs.lanes > 1) {
    needs = {exactly(Cause::width, 1),
             at_least(spec.strategy == Strategy::fold ? Cause::length : Cause::rows, knobs.lanes)};
    if (knobs.chunk == 0 && knobs.stretches > 1) {
      needs.push_back(at_least(Cause::segments, knobs.stretches));
    }
    if (spec.strategy == Strategy::gather) {
      needs.push_back(exactly(Cause::indexed, 0));
      if (knobs.strided == 0) needs.push_back(exactly(Cause::dense, 1));
    }
  } else if (knobs.overlap != 0) {
    needs = {at_least(Cause::width, int64_t{64} * knobs.unroll)};
  } else if (knobs.in_cache == 0 && knobs.tile / state_bytes > 1) {
    needs = {at_least(Cause::width, knobs.tile / state_bytes)};
  }
}

void add_gpu_fold_needs(const VariantSpec& spec, std::vector<Condition>& needs) {
  const Knobs& knobs = spec.knobs;
  if (knobs.lanes > 1) {
    needs.push_back(at_least(spec.strategy == Strategy::fold ? Cause::length : Cause::rows, 1));
  }
  if (knobs.length > 0) {
    needs = {exactly(Cause::width, 1), exactly(Cause::dense, 1),
             exactly(Cause::length, knobs.length)};
  }
  if (knobs.vector == 0) return;
  needs.push_back(exactly(Cause::aligned, 1));
  const bool along_rows = knobs.lanes > 1 && knobs.columns == 1;
  needs.push_back(along_rows ? exactly(Cause::width, 1) : at_least(Cause::width, 2));
}

void check_for_strategy(const VariantSpec& spec, const auto& require) {
  const Knobs& knobs = spec.knobs;
  const bool gpu = core::is_gpu(spec.backend);
  if (spec.strategy == Strategy::gather) {
    // A longer chain of additions would break the bound on a float sum's error.
    require(knobs.chunk >= 32 && knobs.chunk <= 1024 * knobs.lanes,
            "chunk is from 32 to 1024 times lanes");
    require(!gpu || knobs.vector == 0 || knobs.lanes == 1 || knobs.columns > 1,
            "a vector along the rows needs aligned ranges, which segments are not");
  }
  if (spec.strategy == Strategy::fold) {
    const int window = knobs.lanes * (gpu && knobs.columns == 1 ? std::max(1, knobs.vector) : 1);
    require(knobs.chunk > 0 || spec.family == Family::truth, "equal_count needs a chunk");
    require(!counts_in_16_bits(spec) || knobs.chunk <= 32768,
            "chunk is at most 32K for these types");
    require(knobs.chunk == 0 || knobs.chunk >= std::max(32, window),
            "chunk is at least 32, and at least one step of the lanes");
  }
  if (spec.strategy == Strategy::scatter && gpu) {
    const core::TypeInfo& type = core::info(spec.type);
    const bool widens = spec.family == Family::sum && type.is_float();
    require(spec.family != Family::prod && (type.bytes >= 4 || widens),
            "the only native atomics are sums, minima and maxima of 32 or 64 bits");
  }
  if (spec.family == Family::search && gpu) require(knobs.lanes <= 8, "lanes is at most 8");
  if (spec.family == Family::search && !gpu) {
    require(knobs.lanes <= (spec.strategy == Strategy::compare ? 128 : 512),
            "lanes is at most 512, or 128 to compare");
    const int vector = std::max(1, knobs.vector / 4);
    require(spec.strategy == Strategy::compare || knobs.unroll == 1 ||
                knobs.unroll * vector <= knobs.lanes,
            "the unrolled vectors fit in lanes");
  }
}

}  // namespace

std::optional<Type> kernel_type(Family family, Type type) {
  const core::TypeInfo& info = core::info(type);
  const bool is_bool = type == Type::boolean;
  if (family == Family::pack) return signed_type(info);
  if (family == Family::truth) return info.bytes == 1 ? std::optional(Type::i8) : std::nullopt;
  if (family == Family::ids) {
    return type == Type::i32 || type == Type::i64 ? std::optional(type) : std::nullopt;
  }
  if (is_bool) return family == Family::equal ? std::optional(type) : std::nullopt;
  if (!info.is_float()) return signed_type(info);
  // Only arithmetic tells the half types apart by more than a constant.
  return type == Type::bf16 && family != Family::sum && family != Family::prod ? Type::f16 : type;
}

bool takes_strides(const VariantSpec& spec) {
  const Knobs& knobs = spec.knobs;
  if (core::is_gpu(spec.backend)) return knobs.vector == 0;
  if (spec.strategy == Strategy::scatter || knobs.sweep > 0) return false;
  return knobs.strided != 0 || (knobs.tile == 0 && knobs.lanes == 1);
}

bool counts_in_16_bits(const VariantSpec& spec) {
  return spec.family == Family::equal && !core::is_gpu(spec.backend) &&
         core::info(spec.type).bytes <= 2;
}

std::vector<StageSpec> stages_of(const VariantSpec& spec) {
  Knobs main = spec.knobs;
  main.batch = Knobs{}.batch;
  main.grain = Knobs{}.grain;
  main.sweep = main.count_first = main.chunk = 0;
  const Knobs later = any_shape_knobs(spec);
  switch (spec.strategy) {
    case Strategy::gather:
    case Strategy::scatter: return segment_stages(spec, main);
    case Strategy::fold:
      if (spec.family == Family::truth)
        return {{Stage::fold, main, spec.knobs.chunk > 0}, {Stage::refold, later, true}};
      return {{Stage::count, main, true}, {Stage::total32, later}, {Stage::total64, later}};
    case Strategy::bisect:
    case Strategy::compare:
      return {{Stage::search32, main}, {Stage::search64, main}, {Stage::disorder, {}}};
    case Strategy::support: return support_stages(spec);
    case Strategy::formula: break;
  }
  return {};
}

core::PlanKnobs plan_knobs(const VariantSpec& spec) {
  const Knobs& knobs = spec.knobs;
  return {knobs.chunk,  knobs.batch,     knobs.grain,
          knobs.copies, knobs.sweep > 0, knobs.count_first > 0};
}

void check_knobs(const VariantSpec& spec) {
  const Knobs& knobs = spec.knobs;
  const bool gpu = core::is_gpu(spec.backend);
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) refuse(std::string(rule) + ", in", to_string(knobs));
  };
  if (!takes(spec.family, spec.strategy)) {
    refuse("this operator has no strategy", core::name_of(spec.strategy));
  }
  require(is_power_of_two(knobs.lanes) && knobs.lanes <= 1024, "lanes is a power of 2 up to 1024");
  for (const int rows : {knobs.chunk, knobs.block_rows}) {
    require(rows == 0 || (is_power_of_two(rows) && rows <= (1 << 24)),
            "chunk and block_rows are powers of 2 up to 16M");
  }
  const bool scatters = spec.strategy == Strategy::scatter;
  require(knobs.in_cache <= 1, "in_cache is 1");
  require(knobs.in_cache == 0 ? knobs.tile <= (knobs.overlap != 0 ? 16384 : 512)
                              : knobs.tile >= 512 * knobs.unroll && knobs.tile <= 16384,
          "tile is at most 512, or in cache from 512 times unroll to 16K");
  require(knobs.overlap <= (scatters ? 1 : knobs.in_cache), "overlap is 1, in cache or a scatter");
  require(knobs.vector == 0 || (is_power_of_two(knobs.vector) && knobs.vector <= (gpu ? 16 : 128)),
          "vector is a power of 2 up to 128, or 16 on a GPU");
  for (const int times : {knobs.unroll, knobs.rounds}) {
    require(is_power_of_two(times) && times <= 16, "unroll and rounds are powers of 2 up to 16");
  }
  require(knobs.prefetch >= 0 && knobs.prefetch <= 1024, "prefetch is from 0 to 1024");
  require(!gpu || !scatters || knobs.chunk == 0, "a GPU scatter has block_rows in place of chunk");
  require(!gpu || knobs.samples == 0 || knobs.unroll == 1,
          "a GPU search with samples has rounds in place of unroll");
  require(knobs.lines == 0 || knobs.prefetch > 0, "lines needs prefetch");
  for (const int parts : {knobs.stretches, knobs.copies}) {
    require(parts == 1 || (!gpu && is_power_of_two(parts) && parts <= 8 && knobs.length == 0),
            "stretches and copies are powers of 2 up to 8, on CPU and without length");
  }
  const bool cpu_scatter = !gpu && scatters;
  require((cpu_scatter && knobs.lanes > 1 ? knobs.stretches : knobs.copies) == 1,
          "a CPU scatter with lanes has copies in place of stretches");
  const bool cpu_gather = !gpu && spec.strategy == Strategy::gather;
  const bool narrow_sum =
      spec.family == Family::sum && core::info(spec.type).is_float() && spec.type != Type::f64;
  require(knobs.sweep <= (cpu_gather ? 8 : 0), "sweep is at most 8, in a CPU gather");
  require(knobs.count_first <= int{cpu_scatter && narrow_sum},
          "count_first is 1, in a CPU scatter that sums floats of up to 32 bits");
  require(knobs.filter == 0 || (knobs.filter == 1 && cpu_scatter && spec.family == Family::extreme),
          "filter is 1, in a CPU scatter of minima or maxima");
  const int sample_bytes = gpu ? kSharedBytes : kStackBytes;
  require(knobs.samples == 0 || (spec.strategy == Strategy::bisect &&
                                 knobs.samples <= sample_bytes / core::info(spec.type).bytes),
          "samples are for bisect, and fill at most 80K bytes, or 32K on a GPU");
  require(
      knobs.strided <= int{spec.strategy != Strategy::scatter && spec.strategy != Strategy::fold},
      "strided is 1, in a gather or a search");
  require(knobs.across == 0 || (knobs.across == 1 && !gpu && spec.strategy == Strategy::bisect &&
                                knobs.samples == 0 && knobs.lanes <= 2 * knobs.grain),
          "across is 1, in a CPU bisect with no samples and at most twice as many lanes as grain");
  require(knobs.batch >= 1 && knobs.batch <= 4096, "batch is from 1 to 4096");
  require(knobs.grain >= 1 && knobs.grain <= 65536, "grain is from 1 to 64K");
  require(is_power_of_two(knobs.block) && knobs.block >= 32 && knobs.block <= 1024,
          "block is a power of 2 from 32 to 1024");
  require(is_power_of_two(knobs.columns) && (!gpu || knobs.columns * knobs.lanes <= knobs.block),
          "columns is a power of 2, and columns times lanes fit in a block");
  require(knobs.length == 0 || (spec.family == Family::truth && knobs.lanes == 1 &&
                                knobs.chunk == 0 && knobs.vector == 0 && knobs.length <= 32),
          "length is at most 32, for any and all, without lanes, vector or chunk");
  check_for_strategy(spec, require);
}

std::vector<Condition> needs_of(const VariantSpec& spec, int state_bytes) {
  const Knobs& knobs = spec.knobs;
  const bool gpu = core::is_gpu(spec.backend);
  std::vector<Condition> needs;
  switch (spec.strategy) {
    case Strategy::gather:
    case Strategy::fold:
      if (gpu) {
        add_gpu_fold_needs(spec, needs);
      } else {
        add_cpu_fold_needs(spec, state_bytes, needs);
      }
      if (knobs.chunk == 0 && knobs.length == 0) needs.push_back(at_most(Cause::length, 1 << 16));
      // A narrower row would wait for the one before it.
      if (knobs.sweep > 0) needs.push_back(at_least(Cause::state_bytes, 128));
      if (knobs.prefetch > 0 && spec.strategy == Strategy::gather) {
        needs.push_back(at_most(Cause::rows, int64_t{2046} << 20));  // room to look ahead
      }
      break;
    case Strategy::scatter:
      // The spare slot needs a number too.
      needs = {exactly(gpu ? Cause::unsorted : Cause::labelled, 1),
               at_most(Cause::copy_bytes, (int64_t{1} << 31) - 2)};
      if (gpu) {
        needs.insert(needs.end(), {exactly(Cause::relaxed, 1), exactly(Cause::counted, 0)});
        if (knobs.block_rows > 0) needs.push_back(at_most(Cause::copy_bytes, kSharedBytes));
      } else if (knobs.lanes > 1) {
        needs.push_back(exactly(Cause::width, 1));
        if (knobs.copies > 1) {
          needs.insert(needs.end(),
                       {exactly(Cause::unsorted, 1), at_most(Cause::segments, 1 << 24)});
        }
      } else if (knobs.overlap != 0) {
        needs.push_back(at_least(Cause::state_bytes, knobs.tile));
      }
      break;
    case Strategy::bisect:
    case Strategy::compare:
      if (gpu && knobs.samples > 0) {
        needs.push_back(at_least(Cause::width, int64_t{knobs.rounds} * knobs.lanes * knobs.block));
      } else if (knobs.across != 0) {
        needs = {at_least(Cause::segments, knobs.lanes), at_most(Cause::width, 32)};
      } else if (knobs.lanes > 1) {
        needs.push_back(at_least(Cause::width, knobs.lanes));
      }
      if (spec.strategy == Strategy::compare) {
        needs.push_back(at_most(Cause::length, core::kComparedEntries));
      }
      break;
    case Strategy::support:
    case Strategy::formula: break;
  }
  // The plan of a CPU scatter packs a few rows at a time.
  const bool is_asked = spec.family == Family::search || reduces_segments(spec.family);
  if (is_asked && !takes_strides(spec) && (gpu || spec.strategy != Strategy::scatter))
    needs.push_back(exactly(Cause::strided, 0));
  return needs;
}

}  // namespace segfold::gen
