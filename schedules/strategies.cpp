#include "schedules/strategies.hpp"

#include <bit>
#include <limits>

#include "runtime/core/names.hpp"
#include "schedules/text.hpp"

namespace segfold::gen {
namespace {

using core::Cause;
using core::Condition;
using core::Family;
using core::Stage;
using core::Strategy;
using core::Type;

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
    case Strategy::gather: return family <= Family::custom;
    case Strategy::scatter: return family < Family::custom;
    case Strategy::fold: return family == Family::truth || family == Family::equal;
    case Strategy::bisect:
    case Strategy::compare: return family == Family::search;
    case Strategy::support: return family >= Family::ids;
  }
  return false;
}

// Knobs for the later passes over partial results, which are few but may have any shape.
Knobs any_shape_knobs(const VariantSpec& spec) {
  if (core::is_gpu(spec.backend))
    return {.lanes = spec.family == Family::equal ? 256 : 1, .chunk = 1};
  if (spec.family == Family::equal) return {};
  return {.tile = 4096, .stream = 1, .chunk = 1};
}

std::vector<StageSpec> support_stages(const VariantSpec& spec) {
  if (spec.family == Family::pack) return {{Stage::pack, {}}};
  std::vector<StageSpec> stages = {{Stage::tail_ranges, {}}, {Stage::tail_links, {}}};
  if (!core::is_gpu(spec.backend)) return stages;  // runtime/core/host_ids.cpp does the rest
  for (const Stage stage : {Stage::narrow, Stage::iota, Stage::offsets, Stage::group_few}) {
    stages.push_back({stage, {}});
  }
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
    if (knobs.chunk == 0 && knobs.streams > 1) {
      needs.push_back(at_least(Cause::segments, knobs.streams));
    }
    if (spec.strategy == Strategy::gather) {
      needs.insert(needs.end(), {exactly(Cause::dense, 1), exactly(Cause::indexed, 0)});
    }
  } else if (knobs.stream == 2) {
    needs = {at_least(Cause::width, int64_t{64} * knobs.unroll)};
  } else if (knobs.stream == 0 && knobs.tile / state_bytes > 1) {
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
  if (family == Family::custom) return type;
  if (!info.is_float()) return signed_type(info);
  // Only arithmetic tells the half types apart by more than a constant.
  return type == Type::bf16 && family != Family::sum && family != Family::prod ? Type::f16 : type;
}

bool counts_in_16_bits(const VariantSpec& spec) {
  return spec.family == Family::equal && !core::is_gpu(spec.backend) &&
         core::info(spec.type).bytes <= 2;
}

std::vector<StageSpec> stages_of(const VariantSpec& spec) {
  Knobs main = spec.knobs;
  main.batch = Knobs{}.batch;
  main.grain = Knobs{}.grain;
  main.chunk = spec.strategy == Strategy::fold && spec.knobs.chunk > 0 ? 1 : 0;  // cut, or not
  const Knobs later = any_shape_knobs(spec);
  switch (spec.strategy) {
    case Strategy::gather:
      return {{Stage::accumulate, main}, {Stage::merge, {}}, {Stage::finish, {}}};
    case Strategy::scatter:
      if (core::is_gpu(spec.backend)) return {{Stage::scatter, main}, {Stage::finish, {}}};
      return {{Stage::scatter, main},
              {Stage::collect, {.tile = 4096, .stream = 1}},
              {Stage::finish, {}}};
    case Strategy::fold:
      if (spec.family == Family::truth) return {{Stage::fold, main}, {Stage::refold, later}};
      return {{Stage::fold, main}, {Stage::total32, later}, {Stage::total64, later}};
    case Strategy::bisect:
    case Strategy::compare:
      return {{Stage::search32, main}, {Stage::search64, main}, {Stage::disorder, {}}};
    case Strategy::support: return support_stages(spec);
  }
  return {};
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
  require(knobs.chunk == 0 || (is_power_of_two(knobs.chunk) && knobs.chunk <= (1 << 24)),
          "chunk is a power of 2 up to 16M");
  require(knobs.tile <= (knobs.stream != 0 ? 16384 : 512), "tile is at most 512, or 16K streamed");
  require(knobs.stream == 0 || (knobs.stream <= 2 && knobs.tile >= 512 * knobs.unroll),
          "stream is at most 2, and a streamed tile at least 512 times unroll");
  require(knobs.vector == 0 || (is_power_of_two(knobs.vector) && knobs.vector <= (gpu ? 16 : 128)),
          "vector is a power of 2 up to 128, or 16 on a GPU");
  require(is_power_of_two(knobs.unroll) && knobs.unroll <= 16, "unroll is a power of 2 up to 16");
  require(knobs.prefetch <= 1024, "prefetch is at most 1024");
  require(knobs.lines == 0 || knobs.prefetch > 0, "lines needs prefetch");
  require(knobs.streams == 1 ||
              (!gpu && is_power_of_two(knobs.streams) && knobs.streams <= 8 && knobs.length == 0),
          "streams is a power of 2 up to 8, on CPU and without length");
  require(knobs.batch >= 1 && knobs.batch <= 4096, "batch is from 1 to 4096");
  require(knobs.grain >= 1 && knobs.grain <= 65536, "grain is from 1 to 64K");
  require(is_power_of_two(knobs.block) && knobs.block >= 32 && knobs.block <= 1024,
          "block is a power of 2 from 32 to 1024");
  require(is_power_of_two(knobs.columns) && (!gpu || knobs.columns * knobs.lanes <= knobs.block),
          "columns is a power of 2, and columns times lanes fit in a block");
  require(knobs.length == 0 || (spec.family == Family::truth && knobs.lanes == 1 &&
                                knobs.chunk == 0 && knobs.vector == 0 && knobs.length <= 32),
          "length is at most 32, for any and all, without lanes, vector or chunk");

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
      if (knobs.prefetch > 0 && spec.strategy == Strategy::gather) {
        needs.push_back(at_most(Cause::rows, int64_t{2046} << 20));  // room to look ahead
      }
      break;
    case Strategy::scatter:
      // The spare slot needs a number too.
      needs = {exactly(Cause::unsorted, 1), at_most(Cause::copy_bytes, (int64_t{1} << 31) - 2)};
      if (gpu) {
        needs.insert(needs.end(), {exactly(Cause::relaxed, 1), exactly(Cause::counted, 0)});
      } else if (knobs.lanes > 1) {
        needs.insert(needs.end(), {exactly(Cause::width, 1), exactly(Cause::dense, 1)});
      }
      break;
    case Strategy::bisect:
    case Strategy::compare:
      if (knobs.lanes > 1) needs.push_back(at_least(Cause::width, knobs.lanes));
      if (spec.strategy == Strategy::compare) needs.push_back(at_most(Cause::length, 256));
      break;
    case Strategy::support: break;
  }
  return needs;
}

}  // namespace segfold::gen
