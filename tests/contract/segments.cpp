#include "tests/contract/segments.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace segfold::test {
namespace {

HostTensor index_tensor(const Extents& values, Random& random) {
  HostTensor result(random.pick(kIndexTypes), {std::ssize(values)});
  for (int64_t i = 0; i < result.size(); ++i) result.set_bits(i, values[i]);
  return result;
}

// Row i of dense `data` goes to row places[i].
HostTensor move_rows(const HostTensor& data, const Extents& places) {
  HostTensor moved(data.type(), data.shape());
  if (data.size() == 0) return moved;
  const size_t bytes = data.storage().size() / places.size();
  for (size_t i = 0; i < places.size(); ++i) {
    std::memcpy(&moved.storage()[places[i] * bytes], &data.storage()[i * bytes], bytes);
  }
  return moved;
}

Extents sorted_ids(const Division& division) {
  Extents ids(division.before, -1);
  int64_t id = 0;
  for (const int64_t length : division.lengths) ids.insert(ids.end(), length, id++);
  ids.insert(ids.end(), division.after, id);
  return ids;
}

Extents offsets_of(const Division& division) {
  Extents offsets = {division.before};
  for (const int64_t length : division.lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

}  // namespace

int64_t Division::rows() const {
  return std::accumulate(lengths.begin(), lengths.end(), before + after);
}

Extents cut(int64_t rows, int64_t count, Random& random) {
  Extents ends(count, rows);
  for (int64_t i = 1; i < count; ++i) ends[i] = random.below(rows + 1);
  std::ranges::sort(ends);
  std::adjacent_difference(ends.begin(), ends.end(), ends.begin());
  return ends;
}

Problem segment_problem(Way way, Reducer reducer, const HostTensor& data, const Division& division,
                        Random& random) {
  Problem problem{operator_of(way.form, reducer)};
  Extents ids = way.form == Form::csr ? offsets_of(division) : sorted_ids(division);
  if (way.form != Form::csr) problem.num_segments = std::ssize(division.lengths);
  if (way.form != Form::unsorted && !way.gather) {
    problem.inputs = {data, index_tensor(ids, random)};
    return problem;
  }

  Extents places = random.permutation(division.rows());
  if (way.gather) {
    problem.inputs = {move_rows(data, places), index_tensor(ids, random),
                      index_tensor(places, random)};
    return problem;
  }

  const Extents offsets = offsets_of(division);
  for (size_t i = 1; i < offsets.size(); ++i) {
    std::sort(places.begin() + offsets[i - 1], places.begin() + offsets[i]);
  }
  Extents moved_ids(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) moved_ids[places[i]] = ids[i];
  problem.inputs = {move_rows(data, places), index_tensor(moved_ids, random)};
  return problem;
}

}  // namespace segfold::test
