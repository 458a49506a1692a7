// What the kernel compiler tells the runtime. Generated tables are constant data of these types,
// so this header stays light enough to compile in a blink.
#pragma once

#include <cstdint>

namespace segfold::core {

// Element types. Everything that lists types walks kTypes in types.hpp.
enum class Type : uint8_t { f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean };
inline constexpr int kTypeCount = 13;

// Operators that share kernels. `ids` and `pack` serve the other families. `formula` is all that
// generators/stock.fold defines, and a named kernel's own formulas.
enum class Family : uint8_t {
  extreme,
  sum,
  prod,
  truth,
  equal,
  search,
  ids,
  pack,
  formula,
};
inline constexpr int kFamilyCount = 9;

constexpr bool serves_others(Family family) {
  return family == Family::ids || family == Family::pack;
}
constexpr bool reduces_segments(Family family) {
  return !serves_others(family) && family != Family::truth && family != Family::equal &&
         family != Family::search && family != Family::formula;
}

// What a kernel was compiled for. Among CPU backends, a later one is preferred.
enum class Backend : uint8_t { baseline, avx2, avx512, cuda, opencl };

// The decomposition that a variant's kernels belong to, and so the plan that launches them.
enum class Strategy : uint8_t { gather, scatter, fold, bisect, compare, support, formula };

// Bits of the run-time `mode` argument, by which operators and types share a kernel.
enum Mode : uint32_t {
  kReversed = 1U << 0U,  // max, all or lower_bound, in place of min, any or upper_bound
  kSkipNan = 1U << 1U,
  kMean = 1U << 2U,
  kUnsigned = 1U << 3U,
  kBfloat = 1U << 4U,
  kNoFill = 1U << 5U,  // an empty segment gets what the reducer makes of its identity
  kRoot = 1U << 6U,    // std, in place of var
  kLog = 1U << 7U,     // log_softmax, in place of softmax
};

// The kernels of a variant. parameters.hpp has each one's arguments.
enum class Stage : uint8_t {
  accumulate,
  merge,
  finish,
  scatter,
  state_scatter,  // into states, where a scatter's copies may be wider
  collect,
  fold,
  refold,
  count,
  total32,
  total64,
  search32,
  search64,
  disorder,
  narrow,
  iota,
  offsets,
  group_few,
  tail_ranges,
  pack,
  transpose,  // a pack whose source has a stride of 1 on the second axis
  complete,   // a GPU's accumulate, merge and finish in one
  check,
};
inline constexpr int kStageCount = 23;

// Neither axis of a transposition is shorter.
inline constexpr int kTransposed = 8;

// Chunk results of one segment are merged by a tree of this fan-in, until a few are left.
inline constexpr int kFanIn = 64;
inline constexpr int kMostMerged = 256;

// No lift or gather of a formula has more lanes.
inline constexpr int kMostLanes = 16;

// Up to this many ids, a GPU groups them in one launch and without a sort.
inline constexpr int kFewIds = 4096;

// Accumulators between two of a scatter's copies, which then share no cache line.
inline constexpr int kCopyGap = 64;

// The longest table that Strategy::compare takes.
inline constexpr int kComparedEntries = 256;

// A plan never splits rows of up to this many elements, so a kernel may have their width built in.
inline constexpr int kWholeRow = 1024;

// The properties of a call by which a variant is chosen.
enum class Cause : uint8_t {
  width,        // elements in a row
  state_bytes,  // bytes of one row of accumulators
  rows,         // rows, elements or queries in all
  segments,     // segments, tables, or indices of the axes before a reduced one
  length,       // rows in the average segment; length of the reduced axis or of a search table
  copy_bytes,   // bytes of accumulators for the whole output
  unsorted,     // 1 for unsorted ids
  indexed,      // 1 if rows are read through indices, as they are after grouping
  dense,        // 1 if rows follow each other without a gap
  aligned,      // 1 if every row starts on a 16-byte boundary
  relaxed,      // 1 if the order of combining cannot show, or the caller permits it to
  counted,      // 1 if the result needs each segment's number of rows
  labelled,     // 1 if each row of the data is in one segment at most, which the keys tell
  hot,          // percent of a sample of such ids that repeat an earlier one; 0 if not sampled
  runs,         // percent of that sample that equal the next id
  visits,       // rows for each segment and thread: what repays a thread's copy of the output
  volume,       // state_bytes times rows: whether the input is likely to be in cache
  strided,      // 1 if the elements of a row, or of a search table, are not neighbours
  l2,           // copy_bytes, as percent of a core's second-level cache
  l3,           // the same, of the third-level cache
};
inline constexpr int kCauseCount = 20;

// NOLINTBEGIN(modernize-avoid-c-arrays): generated tables initialise these without <array>.

struct Condition {
  Cause cause;
  int64_t least;
  int64_t most;
};

struct Conditions {
  const Condition* items;
  int count;
};

struct Kernel {
  const char* name;
  int (*call)(void** arguments);  // Halide's argv entry point
  const char* source;             // PTX or OpenCL C; null on CPU
};

// A state is a tuple of values, each kept in a plane of its own.
inline constexpr int kMaxPlanes = 8;
struct StateLayout {
  uint8_t planes;
  uint8_t bytes[kMaxPlanes];
};

// The knobs that the plan reads. The others are compiled into the kernels.
struct PlanKnobs {
  int32_t chunk;  // rows of a long range that are reduced as one piece: a power of two, or 0
  int32_t batch;  // KiB of accumulators that a CPU task keeps between stages
  int32_t grain;  // KiB of input that make a CPU task
  // As in gen::Knobs.
  int32_t copies;
  bool sweeps;
  bool counts_first;
};

struct Recipe;

// What a variant of Family::formula has in place of stages.
struct StockFormula {
  const char* name;   // which its other variants share
  const char* bytes;  // its recipe, serialized
  int size;
  const Kernel* kernels;                   // they end with an empty one
  mutable const Recipe* recipe = nullptr;  // read by the first call, and never destroyed
};

struct Variant {
  const char* name;         // "avx2.tile64"
  const char* description;  // strategy, knobs and conditions, as in the kernel table
  Backend backend;
  Family family;
  Strategy strategy;
  uint32_t types;    // one bit for each Type
  Conditions needs;  // outside these it would be wrong
  Conditions when;   // inside these it is the default, unless an earlier variant is
  PlanKnobs knobs;
  StateLayout state;  // between accumulate, merge and finish
  StateLayout copy;   // of scatter's private copies
  const Kernel* stages[kStageCount];
  const StockFormula* formula = nullptr;

  [[nodiscard]] const Kernel& stage(Stage which) const { return *stages[static_cast<int>(which)]; }
};

// NOLINTEND(modernize-avoid-c-arrays)

// The output of one run of the kernel compiler, in order of preference.
struct Table {
  const Variant* variants;
  int count;
};

class Gpu;

// Everything that one library, or one named kernel, can launch.
struct Registry {
  const Table* const* tables;
  int count;
  Gpu& (*cuda)();    // null in a CPU-only build
  Gpu& (*opencl)();  // null outside the tests
  // Operators that share kernels may yet be left out. Those that are not, as ";a;b;"; null for all.
  const char* operators = nullptr;
};

// The registry behind the C ABI. Each library links one definition.
const Registry& stock_registry();

}  // namespace segfold::core
