// Any bytes are refused with a printable message, or give a tensor that survives a round trip.
#include "tools/common/npy.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/fuzz/fuzz.hpp"
#include "tools/common/npy_header.hpp"

namespace segfold::fuzz {
namespace {

// The copy is of the exact size, so that AddressSanitizer sees a read past its end.
tools::HostTensor parse(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return tools::parse_npy({{copy, copy->data()}, copy->size()});
}

std::optional<tools::HostTensor> parse_or_refuse(std::span<const std::byte> bytes) {
  try {
    return parse(bytes);
  } catch (const std::runtime_error& error) {
    const std::string message = error.what();
    const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
    require(!message.empty() && message.size() < 400, "a refusal has a short message");
    require(std::all_of(message.begin(), message.end(), printable), "a message is printable");
    return std::nullopt;
  }
}

void check_round_trip(const tools::HostTensor& tensor) {
  std::string file = tools::format_npy_header(tensor.type(), tensor.shape(), tensor.order());
  require(file.size() % 64 == 0, "written data is aligned");
  file.append(tensor.elements<char>().data(), tensor.bytes().size());

  const tools::HostTensor again = parse(std::as_bytes(std::span(file)));
  require(again.type() == tensor.type() && again.shape() == tensor.shape() &&
              again.order() == tensor.order() && std::ranges::equal(again.bytes(), tensor.bytes()),
          "what is written reads back the same");
}

}  // namespace
}  // namespace segfold::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto tensor = segfold::fuzz::parse_or_refuse(std::as_bytes(std::span(data, size)));
  if (tensor) segfold::fuzz::check_round_trip(*tensor);
  return 0;
}
