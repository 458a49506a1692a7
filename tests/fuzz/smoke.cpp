// Stands in for libFuzzer with any compiler: runs a target on each file of a folder, and on seeded
// mutations of it.
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <set>
#include <vector>

#include "tests/fuzz/fuzz.hpp"

int main(int argc, char** argv) {
  constexpr size_t kRuns = 10'000;
  segfold::fuzz::require(argc == 2, "the one argument is a folder of seeds");
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(argv[1]), {});
  segfold::fuzz::require(!paths.empty(), "there are seeds");

  std::mt19937 random(1);
  std::set<std::vector<uint8_t>> tried;
  for (const std::filesystem::path& path : paths) {
    std::ifstream file(path, std::ios::binary);
    const std::vector<uint8_t> seed(std::istreambuf_iterator<char>(file), {});
    for (size_t run = 0; run < kRuns / paths.size(); ++run) {
      std::vector<uint8_t> input = seed;
      for (size_t change = 0; change < run % 4; ++change) {
        input[random() % input.size()] = static_cast<uint8_t>(random());
      }
      if (run % 8 == 7) input.resize(random() % input.size());
      if (tried.insert(input).second) LLVMFuzzerTestOneInput(input.data(), input.size());
    }
  }
}
