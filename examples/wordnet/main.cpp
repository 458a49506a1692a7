// Attention over WordNet's graph, by the formula in attend.fold, which the build compiles.
// Usage: wordnet [FOLDER], which holds data.noun and the others. Debian's wordnet-base has them.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <segfold/segfold.hpp>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "attend.hpp"

namespace {

constexpr size_t kHeads = 4;
constexpr size_t kFeatures = 16;
constexpr size_t kWidth = kHeads * kFeatures;
constexpr double kMegabyte = 1e6;

// Synsets and words are the nodes. They are joined both ways where a gloss uses a word.
struct Graph {
  explicit Graph(const std::filesystem::path& folder) {
    for (const std::string part : {"noun", "verb", "adj", "adv"}) {
      const std::filesystem::path path = folder / ("data." + part);
      std::ifstream file(path);
      if (!file) {
        throw std::runtime_error(path.string() + ": cannot read it; it comes with wordnet-base");
      }
      for (std::string line; std::getline(file, line);) {
        const size_t bar = line.find('|');
        if (bar != std::string::npos) add_synset(line.substr(bar));
      }
    }
  }

  void add_synset(const std::string& gloss) {
    const int synset = nodes++;
    std::set<int> used;
    std::string word;
    for (const unsigned char letter : gloss + ' ') {
      if (std::isalpha(letter) != 0) {
        word += static_cast<char>(std::tolower(letter));
      } else if (!word.empty()) {
        const auto [entry, is_new] = words.try_emplace(word, nodes);
        nodes += is_new ? 1 : 0;
        used.insert(entry->second);
        word.clear();
      }
    }
    for (const int other : used) {
      src.insert(src.end(), {synset, other});
      dst.insert(dst.end(), {other, synset});
    }
  }

  int nodes = 0;
  std::unordered_map<std::string, int> words;
  std::vector<int> src, dst;
};

std::vector<float> random_values(size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> draw(-2, 2);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return draw(engine); });
  return values;
}

struct Layer {
  explicit Layer(size_t nodes)
      : a(random_values(nodes * kHeads, 1)),
        b(random_values(nodes * kHeads, 2)),
        v(random_values(nodes * kWidth, 3)),
        out(nodes * kWidth, NAN) {}

  std::vector<float> a, b, v, out;
};

// Against plain loops in double precision. The scores are small, so they need no shift.
double largest_error(const Graph& graph, const Layer& layer) {
  std::vector<double> totals(layer.a.size());
  std::vector<double> sums(layer.v.size());
  for (size_t e = 0; e < graph.src.size(); ++e) {
    for (size_t h = 0; h < kHeads; ++h) {
      const size_t from = graph.src[e] * kHeads + h;
      const size_t to = graph.dst[e] * kHeads + h;
      const double score = double{layer.a[from]} + layer.b[to];
      const double weight = std::exp(score > 0 ? score : 0.2 * score);
      totals[to] += weight;
      for (size_t d = 0; d < kFeatures; ++d) {
        sums[to * kFeatures + d] += weight * layer.v[from * kFeatures + d];
      }
    }
  }
  double largest = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    const double total = totals[i / kFeatures];
    const double error = std::abs(layer.out[i] - (total > 0 ? sums[i] / total : 0));
    largest = std::max(largest, std::isnan(error) ? INFINITY : error);
  }
  return largest;
}

template <class Body>
double median_ms(const Body& body) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    body();
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Groups the edges once, and then runs the layer.
void run(const Graph& graph, Layer& layer) {
  const int nodes = graph.nodes;
  std::vector<int> order(graph.dst.size());
  std::vector<int> offsets(nodes + 1);
  const double grouping_ms =
      median_ms([&] { segfold::group_segments(graph.dst, nodes, order, offsets); });

  const segfold::kernels::attend_arguments given = {
      .a = {layer.a, {nodes, kHeads}},
      .b = {layer.b, {nodes, kHeads}},
      .dst = {graph.dst, order, offsets},
      .out = {layer.out, {nodes, kHeads, kFeatures}},
      .src = graph.src,
      .v = {layer.v, {nodes, kHeads, kFeatures}},
  };
  const size_t bytes = segfold::kernels::attend_workspace_size(given);
  std::vector<char> workspace(bytes);
  const double ms = median_ms([&] { segfold::kernels::attend(given, workspace.data(), bytes); });

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("  Time: %.1f ms, after %.1f ms to group the edges once.\n", ms, grouping_ms);
  std::printf("  Memory: %.1f MB of scratch, and a peak of %.0f MB for the whole program.\n",
              static_cast<double>(bytes) / kMegabyte,
              1024 * static_cast<double>(usage.ru_maxrss) / kMegabyte);
  std::printf("  One array of edges x heads x features would take %.0f MB.\n",
              static_cast<double>(graph.src.size() * kWidth * sizeof(float)) / kMegabyte);
}

}  // namespace

int main(int argc, char** argv) try {
  const Graph graph(argc > 1 ? argv[1] : "/usr/share/wordnet");
  std::printf("\nAttention over WordNet: %d nodes, %zu edges, %zu heads of %zu features.\n",
              graph.nodes, graph.src.size(), kHeads, kFeatures);
  Layer layer(graph.nodes);
  run(graph, layer);

  const double error = largest_error(graph, layer);
  const bool is_right = error < 1e-4;
  std::printf("  The result is %s: it differs from plain loops by at most %.1e.\n",
              is_right ? "right" : "WRONG", error);
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "wordnet: %s\n", error.what());
  return 1;
}
