// segfold-loops ROW: times a named kernel and the obvious OpenMP loop, and prints their seconds.
// Both sides prepare their graph and scratch once. It fails if their results differ.
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <deque>
#include <functional>
#include <numeric>
#include <random>
#include <segfold/segfold.hpp>
#include <string>
#include <thread>
#include <vector>

#include "euler.h"
#include "lj_energy.h"
#include "lj_force.h"
#include "lj_power.h"
#include "pagerank.h"
#include "spmm.h"
#include "spmv.h"
#include "tools/bench/timing.hpp"
#include "upwind.h"

namespace {

using Ids = std::vector<int>;
using Body = std::function<void()>;
using Pairs = std::vector<std::pair<int, int>>;

std::string chosen;
std::mt19937 engine(1);

template <class T>
std::vector<T> uniform(size_t count, double low, double high) {
  std::uniform_real_distribution<T> draw(low, high);
  std::vector<T> values(count);
  for (T& value : values) value = draw(engine);
  return values;
}

// Keeps views and their DLTensors alive, as a named kernel takes only pointers to the latter.
class Views {
 public:
  const DLTensor* operator()(const segfold::Tensor& view) {
    return &tensors_.emplace_back(views_.emplace_back(view).dlpack());
  }
  const DLTensor* scalar(const float& value) { return rank0(&value, 32); }
  const DLTensor* scalar(const double& value) { return rank0(&value, 64); }

 private:
  const DLTensor* rank0(const void* value, uint8_t bits) {
    return &tensors_.emplace_back(DLTensor{
        const_cast<void*>(value), {kDLCPU, 0}, 0, {kDLFloat, bits, 1}, nullptr, nullptr, 0});
  }
  std::deque<segfold::Tensor> views_;
  std::deque<DLTensor> tensors_;
};
constexpr const DLTensor* kNone = nullptr;

// A call of a kernel, with a workspace of its own.
template <class Size, class Run, class... Arguments>
Body prepare(Size size, Run run, const char* (*error)(), Arguments... arguments) {
  size_t bytes = 0;
  if (size(arguments..., &bytes) != SEGFOLD_OK) throw std::runtime_error(error());
  return [=, workspace = std::vector<char>(bytes)]() mutable {
    if (run(arguments..., workspace.data(), bytes) != SEGFOLD_OK) throw std::runtime_error(error());
  };
}
#define PREPARE(name, ...) \
  prepare(name##_workspace_size, name##_with_workspace, name##_last_error, __VA_ARGS__)

// The pause lets the other side's threads stop spinning, and the first call wakes this side's.
double sample(const Body& body) {
  std::this_thread::sleep_for(std::chrono::milliseconds(15));
  body();
  return segfold::bench::seconds_of(body);
}

template <class T>
void race(const std::string& row, const Body& loop, const Body& kernel,
          const std::vector<T>& expected, std::vector<T>& actual) {
  if (row != chosen) return;
  constexpr int kRounds = 9;
  std::ranges::fill(actual, NAN);
  std::vector<double> theirs, ours;
  for (int round = 0; round < kRounds; ++round) {
    theirs.push_back(sample(loop));
    ours.push_back(sample(kernel));
  }
  double error = 0, largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double difference = std::abs(double{expected[i]} - actual[i]);
    error = std::max(error, std::isnan(difference) ? INFINITY : difference);
    largest = std::max(largest, std::abs(double{expected[i]}));
  }
  if (error > largest * (sizeof(T) == 4 ? 2e-3 : 1e-10)) throw std::runtime_error("a wrong result");
  std::printf("%g %g\n", segfold::bench::median(ours), segfold::bench::median(theirs));
}

// What group_segments makes.
struct Groups {
  Groups(const Ids& ids, int count) : order(ids.size()), offsets(count + 1) {
    for (int id : ids) ++offsets[id + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    Ids next = offsets;
    for (int i = 0; i < std::ssize(ids); ++i) order[next[ids[i]]++] = i;
  }
  Ids order, offsets;
};

// Pairs in the order of `row`: a CSR matrix's pattern, with the rows' ids spelled out as well.
struct Pattern {
  Pattern(Pairs pairs, int rows) : rows(rows) {
    std::ranges::sort(pairs);
    for (const auto& [i, j] : pairs) row.push_back(i), column.push_back(j);
    offsets = Groups(row, rows).offsets;
    size = std::ssize(row);
  }
  int rows, size;
  Ids row, column, offsets;
};

// Both ends follow a power law, and the popular nodes are spread over the ids.
Pairs skewed_edges(int nodes, int edges) {
  Ids name(nodes);
  std::iota(name.begin(), name.end(), 0);
  std::ranges::shuffle(name, engine);
  std::uniform_real_distribution<double> unit(0, 1);
  const auto draw = [&](double skew) { return name[int(nodes * std::pow(unit(engine), skew))]; };
  Pairs pairs(edges);
  for (auto& pair : pairs) pair = {draw(4), draw(2)};
  return pairs;
}

// Each cell of a cube with those within `reach` steps along the axes: 1 gives 7 points, and 3
// gives 27.
Pairs stencil(int side, int reach) {
  Pairs pairs;
  for (int cell = 0; cell < side * side * side; ++cell) {
    for (int k = 0; k < 27; ++k) {
      const int dx = k / 9 - 1, dy = k / 3 % 3 - 1, dz = k % 3 - 1;
      const int x = cell / side / side + dx, y = cell / side % side + dy, z = cell % side + dz;
      if (dx * dx + dy * dy + dz * dz > reach) continue;
      if (std::min({x, y, z}) < 0 || std::max({x, y, z}) >= side) continue;
      pairs.emplace_back(cell, (x * side + y) * side + z);
    }
  }
  return pairs;
}

void race_pagerank() {
  const int nodes = 1 << 18;
  const Pairs edges = skewed_edges(nodes, 16 * nodes);
  const Pattern graph(edges, nodes);
  const auto rank = uniform<float>(nodes, 0, 2.0 / nodes);
  const float base = 0.15f / nodes;
  std::vector<float> inverse_degree(nodes), share(nodes), expected(nodes), actual(nodes);
  for (int source : graph.column) ++inverse_degree[source];
  for (float& degree : inverse_degree) degree = 1 / std::max(degree, 1.0f);

  const auto pull = [&] {
#pragma omp parallel for
    for (int n = 0; n < nodes; ++n) share[n] = rank[n] * inverse_degree[n];
#pragma omp parallel for schedule(dynamic, 256)
    for (int n = 0; n < nodes; ++n) {
      float sum = 0;
      for (int e = graph.offsets[n]; e < graph.offsets[n + 1]; ++e) sum += share[graph.column[e]];
      expected[n] = base + 0.85f * sum;
    }
  };
  Views v;
  race("pagerank", pull,
       PREPARE(pagerank, v(rank), v(inverse_degree), v(graph.row), kNone, v(graph.offsets),
               v(graph.column), v.scalar(base), v(actual)),
       expected, actual);

  // An edge list as it came, which neither side may prepare.
  Ids dst, src;
  for (const auto& [to, from] : edges) dst.push_back(to), src.push_back(from);
  std::vector<float> copies(size_t(omp_get_max_threads()) * nodes);
  const auto push = [&] {
#pragma omp parallel
    {
      float* mine = &copies[size_t(omp_get_thread_num()) * nodes];
      std::fill_n(mine, nodes, 0);
#pragma omp for
      for (int n = 0; n < nodes; ++n) share[n] = rank[n] * inverse_degree[n];
#pragma omp for
      for (int e = 0; e < graph.size; ++e) mine[dst[e]] += share[src[e]];
#pragma omp for
      for (int n = 0; n < nodes; ++n) {
        float sum = 0;
        for (int t = 0; t < omp_get_num_threads(); ++t) sum += copies[size_t(t) * nodes + n];
        expected[n] = base + 0.85f * sum;
      }
    }
  };
  race("pagerank-unsorted", push,
       PREPARE(pagerank, v(rank), v(inverse_degree), v(dst), kNone, kNone, v(src), v.scalar(base),
               v(actual)),
       expected, actual);
}

void multiply(const Pattern& a, const std::vector<double>& value, const std::vector<double>& x,
              std::vector<double>& y) {
#pragma omp parallel for
  for (int i = 0; i < a.rows; ++i) {
    double sum = 0;
    for (int e = a.offsets[i]; e < a.offsets[i + 1]; ++e) sum += value[e] * x[a.column[e]];
    y[i] = sum;
  }
}

void race_spmv(const std::string& row, int side, int reach) {
  const Pattern a(stencil(side, reach), side * side * side);
  const auto value = uniform<double>(a.size, -1, 1), x = uniform<double>(a.rows, -1, 1);
  std::vector<double> expected(a.rows), actual(a.rows);
  const Body loop = [&] { multiply(a, value, x, expected); };
  Views v;
  race(row, loop,
       PREPARE(spmv, v(a.row), kNone, v(a.offsets), v(value), v(x), v(a.column), v(actual)),
       expected, actual);

  // The stock operator takes true CSR, without the rows' ids.
  segfold::Call call{SEGFOLD_CSR_SEGMENT_SUM, {x, a.offsets, a.column}};
  call.weights = segfold::Tensor(value);
  call.outputs[0] = segfold::MutableTensor(actual);
  race(
      row + "-stock", loop, [&] { segfold::run(call); }, expected, actual);
}

// Twenty steps of a power iteration, whose vector operations are the program's own OpenMP loops.
void race_solver() {
  const Pattern a(stencil(32, 3), 32 * 32 * 32);
  const auto value = uniform<double>(a.size, 0, 1);
  std::vector<double> x(a.rows), y(a.rows), expected(a.rows), actual(a.rows);
  const auto solve = [&](const Body& product, std::vector<double>& result) {
    std::ranges::fill(x, 1);
    for (int step = 0; step < 20; ++step) {
      product();
      double norm = 0;
#pragma omp parallel for reduction(+ : norm)
      for (int i = 0; i < a.rows; ++i) norm += y[i] * y[i];
      const double scale = 1 / std::sqrt(norm);
#pragma omp parallel for
      for (int i = 0; i < a.rows; ++i) x[i] = y[i] * scale;
    }
    result = x;
  };
  const Body loop = [&] { multiply(a, value, x, y); };
  Views v;
  const Body kernel =
      PREPARE(spmv, v(a.row), kNone, v(a.offsets), v(value), v(x), v(a.column), v(y));
  race(
      "spmv-in-solver", [&] { solve(loop, expected); }, [&] { solve(kernel, actual); }, expected,
      actual);
}

void race_spmm() {
  constexpr int kRows = 1 << 17, kWidth = 32;
  const Pattern a(skewed_edges(kRows, 16 * kRows), kRows);
  const auto value = uniform<float>(a.size, -1, 1), x = uniform<float>(kRows * kWidth, -1, 1);
  std::vector<float> expected(x.size()), actual(x.size());
  const auto loop = [&] {
#pragma omp parallel for schedule(dynamic, 256)
    for (int i = 0; i < kRows; ++i) {
      float sum[kWidth] = {};
      for (int e = a.offsets[i]; e < a.offsets[i + 1]; ++e) {
        const float *from = &x[size_t(a.column[e]) * kWidth], weight = value[e];
#pragma omp simd
        for (int f = 0; f < kWidth; ++f) sum[f] += weight * from[f];
      }
      std::copy_n(sum, kWidth, &expected[size_t(i) * kWidth]);
    }
  };
  Views v;
  race("spmm-32", loop,
       PREPARE(spmm, v(a.row), kNone, v(a.offsets), v(value), v({x, {kRows, kWidth}}), v(a.column),
               v({actual, {kRows, kWidth}})),
       expected, actual);
}

// A shaken cubic lattice at a liquid's density, with each atom's 80 nearest sites as its
// neighbours.
void race_lennard_jones() {
  constexpr int kSide = 28, kAtoms = kSide * kSide * kSide;
  const double spacing = 1.06, box = kSide * spacing, minus_one = -1;
  auto pos = uniform<double>(3 * kAtoms, -0.08, 0.08);
  Pairs once, twice;
  for (int i = 0; i < kAtoms; ++i) {
    const int site[] = {i / kSide / kSide, i / kSide % kSide, i % kSide};
    for (int c = 0; c < 3; ++c) pos[3 * i + c] += spacing * site[c];
    for (int k = 0; k < 125; ++k) {
      const int step[] = {k / 25 - 2, k / 5 % 5 - 2, k % 5 - 2};
      int j = 0, reach = 0;
      for (int c = 0; c < 3; ++c) {
        j = j * kSide + (site[c] + step[c] + kSide) % kSide;
        reach += step[c] * step[c];
      }
      if (j == i || reach > 6) continue;
      twice.emplace_back(i, j);
      if (i < j) once.emplace_back(i, j);
    }
  }
  const Pattern half(once, kAtoms), full(twice, kAtoms);
  std::vector<double> expected(pos.size()), actual(pos.size());
  double expected_energy = 0, energy = 0;

  // Forces and energy, from the full list, so that no two threads write to one atom.
  const auto loop = [&] {
    double total = 0;
    const double inverse_box = 1 / box;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < kAtoms; ++i) {
      double force[3] = {};
      for (int e = full.offsets[i]; e < full.offsets[i + 1]; ++e) {
        double d[3], r2 = 0;
        for (int c = 0; c < 3; ++c) {
          d[c] = pos[3 * i + c] - pos[3 * full.column[e] + c];
          d[c] -= box * std::nearbyint(d[c] * inverse_box);
          r2 += d[c] * d[c];
        }
        if (r2 >= 6.25) continue;
        const double inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
        const double push = 24 * inverse6 * (2 * inverse6 - 1) * inverse2;
        for (int c = 0; c < 3; ++c) force[c] += push * d[c];
        total += 2 * inverse6 * (inverse6 - 1);
      }
      std::copy_n(force, 3, &expected[3 * i]);
    }
    expected_energy = total;
  };

  Views v;
  const Groups seconds(half.column, kAtoms);
  const DLTensor *positions = v({pos, {kAtoms, 3}}), *forces = v({actual, {kAtoms, 3}});
#define PAIRS                                                                       \
  positions, v(half.row), kNone, v(half.offsets), v(half.column), v(seconds.order), \
      v(seconds.offsets), v.scalar(box), v.scalar(energy)
  const Body forward = PREPARE(lj_energy, PAIRS);
  const Body backward = PREPARE(lj_energy_backward, PAIRS, v.scalar(minus_one), forces);
  const Body power = PREPARE(lj_power, PAIRS);
  const Body power_backward = PREPARE(lj_power_backward, PAIRS, v.scalar(minus_one), forces);
#undef PAIRS
  race(
      "lj-gradient", loop, [&] { forward(), backward(); }, expected, actual);
  race(
      "lj-gradient-power", loop, [&] { power(), power_backward(); }, expected, actual);
  if (std::abs(energy - expected_energy) > 1e-10 * std::abs(expected_energy))
    throw std::runtime_error("a wrong energy");
  race("lj-by-hand", loop,
       PREPARE(lj_force, positions, v(full.row), kNone, v(full.offsets), v(full.column),
               v.scalar(box), forces),
       expected, actual);
}

// The inner faces of a cube of cells, in their owners' order.
struct Mesh {
  static Pairs inner_faces(int side) {
    Pairs pairs = stencil(side, 1);
    std::erase_if(pairs, [](const auto& pair) { return pair.first >= pair.second; });
    return pairs;
  }
  explicit Mesh(int side)
      : cells(side * side * side), faces(inner_faces(side), cells), into(faces.column, cells) {}
  int cells;
  Pattern faces;
  Groups into;
};

// One pass over the faces and one over the cells, which needs no atomics.
template <int kWidth>
void collect(const Mesh& mesh, const std::vector<double>& flux, const std::vector<double>& u,
             const std::vector<double>& step, std::vector<double>& next) {
#pragma omp parallel for
  for (int c = 0; c < mesh.cells; ++c) {
    double net[kWidth] = {};
    for (int f = mesh.faces.offsets[c]; f < mesh.faces.offsets[c + 1]; ++f) {
      for (int k = 0; k < kWidth; ++k) net[k] -= flux[f * kWidth + k];
    }
    for (int i = mesh.into.offsets[c]; i < mesh.into.offsets[c + 1]; ++i) {
      for (int k = 0; k < kWidth; ++k) net[k] += flux[mesh.into.order[i] * kWidth + k];
    }
    for (int k = 0; k < kWidth; ++k) next[c * kWidth + k] = u[c * kWidth + k] + step[c] * net[k];
  }
}

void race_upwind() {
  const Mesh mesh(96);
  const Ids &owner = mesh.faces.row, &neighbour = mesh.faces.column;
  const auto u = uniform<double>(mesh.cells, 0, 1), step = uniform<double>(mesh.cells, 0.1, 0.2);
  auto speed = uniform<double>(mesh.faces.size, 0.9, 1);
  for (int f = 0; f < mesh.faces.size; ++f) speed[f] *= std::sin(1e-3 * f);  // a smooth flow
  std::vector<double> flux(speed.size()), expected(u.size()), actual(u.size());
  const auto loop = [&] {
#pragma omp parallel for
    for (int f = 0; f < mesh.faces.size; ++f) {
      flux[f] = speed[f] * u[speed[f] > 0 ? owner[f] : neighbour[f]];
    }
    collect<1>(mesh, flux, u, step, expected);
  };
  Views v;
  race("flux-upwind", loop,
       PREPARE(upwind, v(speed), v(u), v(owner), kNone, v(mesh.faces.offsets), v(neighbour),
               v(mesh.into.order), v(mesh.into.offsets), v(step), v(actual)),
       expected, actual);
}

void race_euler() {
  const Mesh mesh(64);
  const int cells = mesh.cells, faces = mesh.faces.size;
  const Ids &owner = mesh.faces.row, &neighbour = mesh.faces.column;
  auto u = uniform<double>(5 * cells, -0.3, 0.3);
  for (int c = 0; c < cells; ++c) u[5 * c] += 1, u[5 * c + 4] += 3;
  const auto normal = uniform<double>(3 * faces, -1, 1), step = uniform<double>(cells, 0.1, 0.2);
  std::vector<double> p(cells), sound(cells), flux(5 * faces), expected(u.size()), actual(u.size());
  const auto loop = [&] {
#pragma omp parallel for
    for (int c = 0; c < cells; ++c) {
      const double* s = &u[5 * c];
      p[c] = 0.4 * (s[4] - 0.5 * (s[1] * s[1] + s[2] * s[2] + s[3] * s[3]) / s[0]);
      sound[c] = std::sqrt(1.4 * p[c] / s[0]);
    }
#pragma omp parallel for
    for (int f = 0; f < faces; ++f) {
      const int a = owner[f], b = neighbour[f];
      const double *l = &u[5 * a], *r = &u[5 * b], *n = &normal[3 * f];
      const double vl = (l[1] * n[0] + l[2] * n[1] + l[3] * n[2]) / l[0];
      const double vr = (r[1] * n[0] + r[2] * n[1] + r[3] * n[2]) / r[0];
      const double wave = std::max(std::abs(vl) + sound[a], std::abs(vr) + sound[b]);
      const double both = p[a] + p[b];
      const double pressure[] = {0, both * n[0], both * n[1], both * n[2], p[a] * vl + p[b] * vr};
      for (int k = 0; k < 5; ++k) {
        flux[5 * f + k] = 0.5 * (l[k] * (vl + wave) + r[k] * (vr - wave) + pressure[k]);
      }
    }
    collect<5>(mesh, flux, u, step, expected);
  };
  Views v;
  race("flux-euler", loop,
       PREPARE(euler, v({u, {cells, 5}}), v(owner), kNone, v(mesh.faces.offsets),
               v({normal, {faces, 3}}), v(neighbour), v(mesh.into.order), v(mesh.into.offsets),
               v(step), v({actual, {cells, 5}})),
       expected, actual);
}

}  // namespace

int main(int argc, char** argv) try {
  chosen = argc == 2 ? argv[1] : "";
  if (chosen.starts_with("pagerank")) race_pagerank();
  if (chosen.starts_with("spmv-7")) race_spmv("spmv-7", 96, 1);
  if (chosen.starts_with("spmv-27")) race_spmv("spmv-27", 56, 3);
  if (chosen == "spmv-in-solver") race_solver();
  if (chosen == "spmm-32") race_spmm();
  if (chosen.starts_with("lj")) race_lennard_jones();
  if (chosen == "flux-upwind") race_upwind();
  if (chosen == "flux-euler") race_euler();
} catch (const std::exception& error) {
  std::fprintf(stderr, "segfold-loops: %s\n", error.what());
  return 1;
}
