#include "generators/compiler/listing.hpp"

#include <sstream>

namespace segfold::gen {

std::string listing_of(const Lowered& kernel, const std::map<std::string, std::string>& names) {
  std::stringstream printed;
  printed << kernel.function.body;
  const auto is_in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '$';
  };
  std::string text;
  for (std::string line; std::getline(printed, line);) {
    if (line.find("_halide_buffer_get") != std::string::npos) continue;  // it unpacks an argument
    for (auto at = line.begin(); at != line.end();) {
      const auto end = is_in_word(*at) ? std::find_if_not(at, line.end(), is_in_word) : at + 1;
      const std::string word(std::exchange(at, end), end);
      const auto found =
          names.find((text.ends_with('.') ? "." : "") + word.substr(0, word.find('$')));
      text += found != names.end() && !found->second.empty() ? found->second : word;
    }
    text += '\n';
  }
  return text;
}

}  // namespace segfold::gen
