#include "schedules/table/space.hpp"

#include <functional>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "schedules/table/strategies.hpp"
#include "schedules/table/text.hpp"

namespace segfold::gen {
namespace {

using core::Family;
using enum core::Strategy;

constexpr int kKilo = 1024;
constexpr core::Condition kOneColumn{core::Cause::width, 1, 1};
constexpr core::Condition kColumns{core::Cause::width, 2, std::numeric_limits<int64_t>::max()};

const KnobValues kBatches{&Knobs::batch, {8, 32, 128}};
const KnobValues kGrains{&Knobs::grain, {32, 128, 512}};
const KnobValues kLoadsInFlight{&Knobs::unroll, {1, 4}};
const KnobValues kBlocks{&Knobs::block, {64, 128, 256, 512, 1024}};

std::vector<KnobSpace> cpu_segment_spaces() {
  const KnobValues chunks{&Knobs::chunk, {256, 1024}};
  const KnobValues ahead{&Knobs::prefetch, {0, 8, 16, 32}};
  return {
      {gather,
       "a narrow tile of columns in registers; a row must hold a whole tile",
       {{&Knobs::tile, {0, 8, 12, 16}}, ahead, chunks, kBatches, kGrains},
       {{core::Cause::state_bytes, 0, 63}}},
      {gather,
       "the same with a wide tile",
       {{&Knobs::tile, {32, 64, 128, 256, 512}}, ahead, chunks, kBatches, kGrains}},
      {gather,
       "the same, reading two parts of a segment in turn",
       {{&Knobs::tile, {64, 128, 256}},
        {&Knobs::prefetch, {0, 8, 16}},
        {&Knobs::stretches, {2}},
        {&Knobs::chunk, {1024}},
        kBatches,
        kGrains}},
      {gather,
       "the same, prefetching only the start of each row",
       {{&Knobs::tile, {128, 256, 512}},
        {&Knobs::prefetch, {12, 32}},
        {&Knobs::lines, {1}},
        {&Knobs::chunk, {256}},
        kBatches,
        kGrains},
       {{core::Cause::indexed, 1, 1}}},
      {gather,
       "whole rows in order, into accumulators in cache; overlap needs 64 columns",
       {{&Knobs::tile, {8 * kKilo}},
        {&Knobs::in_cache, {1}},
        {&Knobs::overlap, {0, 1}},
        {&Knobs::unroll, {1, 2}},
        {&Knobs::prefetch, {0, 2, 8}},
        chunks,
        kBatches,
        kGrains},
       {kColumns}},
      {gather,
       "rows that lie in order are scattered into their tile; a row must hold 128 bytes",
       {{&Knobs::tile, {128}}, {&Knobs::sweep, {2, 3, 4, 8}}, chunks, kBatches, kGrains},
       {{core::Cause::indexed, 0, 0}}},
      {gather,
       "vectors along the rows; one dense column, read without indices",
       {{&Knobs::lanes, {4, 8, 16, 32, 64}},
        {&Knobs::prefetch, {0, 16}},
        {&Knobs::chunk, {1024, 4096}},
        kBatches,
        kGrains}},
      {scatter,
       "a copy of the output for each thread, or a tile of it for sorted ids",
       {{&Knobs::tile, {0, 16, 32, 64, 128}}, {&Knobs::prefetch, {0, 8, 16, 32}}, kGrains},
       {kColumns}},
      {scatter,
       "the same with whole vectors and several stretches; counting ids is to keep a sum narrow",
       {{&Knobs::tile, {32, 64, 128}},
        {&Knobs::overlap, {1}},
        {&Knobs::prefetch, {8, 16}},
        {&Knobs::stretches, {1, 2}},
        {&Knobs::count_first, {0, 1}},
        kGrains},
       {kColumns}},
      {scatter,
       "the same, lifting blocks of rows as vectors; one dense column",
       {{&Knobs::lanes, {1, 64, 128, 512}},
        {&Knobs::unroll, {1, 4, 8}},
        {&Knobs::prefetch, {0, 16, 32, 64}},
        kGrains},
       {kOneColumn}},
      {scatter,
       "the same, dealing rows out to several copies; unsorted ids that come in runs",
       {{&Knobs::lanes, {64, 128}}, {&Knobs::copies, {2, 4, 8}}, {&Knobs::unroll, {8}}, kGrains},
       {kOneColumn}},
      {scatter,
       "the same, storing only a new minimum or maximum; long segments",
       {{&Knobs::lanes, {64, 128}}, {&Knobs::filter, {1}}, {&Knobs::unroll, {8, 16}}, kGrains},
       {kOneColumn}},
  };
}

std::vector<KnobSpace> gpu_segment_spaces() {
  const KnobValues chunks{&Knobs::chunk, {32, 64, 128, 256, 512, 1024}};
  return {
      {gather,
       "a thread for each vector of columns; a vector needs rows aligned to 16 bytes",
       {kLoadsInFlight, {&Knobs::vector, {0, 8, 16}}, kBlocks, chunks}},
      {gather,
       "several threads share a segment of one column",
       {{&Knobs::lanes, {2, 4, 8, 16, 32, 64, 128, 256}}, kBlocks, chunks},
       {kOneColumn}},
      {gather,
       "several threads share each column of a segment; columns times lanes fit in a block",
       {{&Knobs::lanes, {2, 4, 8}},
        {&Knobs::vector, {0, 16}},
        {&Knobs::columns, {4, 16, 32}},
        {&Knobs::block, {128, 256, 512}},
        {&Knobs::chunk, {64, 128, 256, 512, 1024}}},
       {kColumns}},
      {scatter,
       "atomics; unsorted minima, maxima and sums, float sums only if nondeterministic",
       {{&Knobs::columns, {1, 4, 8, 32}}, kBlocks}},
      {scatter,
       "the same, after a block has reduced its rows in shared memory",
       {{&Knobs::block_rows, {8 * kKilo, 32 * kKilo, 128 * kKilo}}, kBlocks}},
  };
}

KnobValues short_lengths() {
  KnobValues lengths{&Knobs::length, std::vector<int>(31)};
  std::iota(lengths.values.begin(), lengths.values.end(), 2);
  return lengths;
}

std::vector<KnobSpace> cpu_fold_spaces(Family family) {
  const KnobSpace along = {fold,
                           "vectors along the axis; one column, at least `lanes` long",
                           {{&Knobs::lanes, {8, 16, 32, 64, 128, 256}},
                            {&Knobs::prefetch, {0, 16}},
                            {&Knobs::stretches, {1, 2, 4}},
                            {&Knobs::chunk, {0, 32 * kKilo, 512 * kKilo}},
                            kGrains}};
  if (family == Family::equal) return {along};

  const KnobValues chunks{&Knobs::chunk, {128, 512, 2048, 8192}};

  return {
      along,
      {fold,
       "the axis unrolled; dense, last, and of exactly this length",
       {short_lengths(), {&Knobs::prefetch, {0, 4, 8, 16, 32}}, kGrains}},
      {fold,
       "a tile of columns in registers; a row must hold a whole tile",
       {{&Knobs::tile, {0, 8, 32, 64, 128, 256, 512}},
        {&Knobs::prefetch, {0, 4, 16}},
        chunks,
        kGrains},
       {kColumns}},
      {fold,
       "whole rows in order, into accumulators in cache",
       {{&Knobs::tile, {4 * kKilo, 16 * kKilo}},
        {&Knobs::in_cache, {1}},
        {&Knobs::overlap, {0, 1}},
        {&Knobs::stretches, {1, 4}},
        {&Knobs::unroll, {1, 2}},
        chunks,
        kGrains},
       {kColumns}},
  };
}

std::vector<KnobSpace> gpu_fold_spaces(Family family) {
  const KnobValues vectors{&Knobs::vector, {0, 8, 16}};
  const KnobSpace along = {fold,
                           "several threads share the axis of one column; lanes fit in a block",
                           {{&Knobs::lanes, {8, 32, 128, 256, 512}},
                            kLoadsInFlight,
                            vectors,
                            kBlocks,
                            {&Knobs::chunk, {0, 4 * kKilo, 16 * kKilo, 64 * kKilo}}},
                           {kOneColumn}};
  if (family == Family::equal) return {along};
  return {along,
          {fold,
           "the axis unrolled; dense, last, and of exactly this length",
           {short_lengths(), kBlocks}},
          {fold,
           "a thread for each vector of columns; a vector needs rows aligned to 16 bytes",
           {kLoadsInFlight, vectors, kBlocks, {&Knobs::chunk, {32, 128, 512, 2048}}}}};
}

std::vector<KnobSpace> search_spaces(bool gpu) {
  if (gpu) {
    return {{bisect,
             "`lanes` binary searches in each thread",
             {{&Knobs::lanes, {1, 2, 4, 8}}, kBlocks}},
            {bisect,
             "the same, starting in samples of the table that a block keeps in shared memory",
             {{&Knobs::lanes, {1, 4}},
              {&Knobs::rounds, {4, 16}},
              {&Knobs::samples, {256, kKilo, 4 * kKilo}},
              {&Knobs::block, {256, 512}}}},
            {compare, "each thread reads the whole table, of at most 256", {kBlocks}}};
  }
  const KnobValues grains{&Knobs::grain, {8, 32, 128, 512, 2048}};
  return {
      {bisect, "one binary search at a time", {grains}},
      {bisect,
       "binary searches side by side; a row of values must fill the lanes",
       {{&Knobs::lanes, {8, 16, 32, 64, 128, 256, 512}},
        {&Knobs::unroll, {1, 4, 8}},
        {&Knobs::vector, {0, 32, 64}},
        grains}},
      {bisect,
       "the same, starting in evenly spaced samples of the table",
       {{&Knobs::lanes, {32, 128}},
        {&Knobs::vector, {0, 32}},
        {&Knobs::samples, {16, 32, 64, 2050, 8200, 16400}},
        grains}},
      {compare,
       "each value meets the whole table, of at most 256",
       {{&Knobs::lanes, {8, 16, 32, 64, 128}}, {&Knobs::unroll, {1, 4}}, grains}},
  };
}

bool is_valid(const VariantSpec& spec) {
  // A GPU's vector of one element is no vector.
  const int vector = spec.knobs.vector;
  if (vector != 0 && vector <= core::info(spec.type).bytes) return false;
  // A block holds at most 64 ranges that threads share, so a larger one gives the same kernel.
  const Knobs& knobs = spec.knobs;
  if (core::is_gpu(spec.backend) && spec.strategy != bisect && knobs.lanes > 1 &&
      knobs.block > 64 * knobs.lanes * knobs.columns) {
    return false;
  }
  try {
    check_knobs(spec);
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace

std::vector<KnobSpace> spaces_of(Family family, bool gpu) {
  if (reduces_segments(family)) return gpu ? gpu_segment_spaces() : cpu_segment_spaces();
  if (family == Family::search) return search_spaces(gpu);
  if (family == Family::formula || serves_others(family)) return {};
  return gpu ? gpu_fold_spaces(family) : cpu_fold_spaces(family);
}

std::vector<VariantSpec> schedules_in(const KnobSpace& space, const VariantSpec& base) {
  std::vector<VariantSpec> specs = {base};
  specs[0].strategy = space.strategy;
  specs[0].when = space.when;
  for (const auto& [member, values] : space.knobs) {
    std::vector<VariantSpec> grown;
    for (const VariantSpec& spec : specs) {
      for (const int value : values) grown.emplace_back(spec).knobs.*member = value;
    }
    specs = std::move(grown);
  }
  std::erase_if(specs, std::not_fn(is_valid));
  return specs;
}

}  // namespace segfold::gen
