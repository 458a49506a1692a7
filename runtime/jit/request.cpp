#include "runtime/jit/request.hpp"

#include <algorithm>
#include <stdexcept>

namespace segfold::jit {
namespace {

template <class T>
std::string_view bytes_of(const T* items, size_t count = 1) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

template <class T>
std::string_view bytes_of(const std::vector<T>& items) {
  return bytes_of(items.data(), items.size());
}

template <class T>
std::vector<T> items_of(std::string_view bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

void require(bool intact) {
  if (!intact) throw std::runtime_error("the compiler's data is damaged");
}

std::string_view take(std::string_view& bytes, size_t size) {
  require(size <= bytes.size());
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

size_t take_number(std::string_view& bytes) {
  return items_of<size_t>(take(bytes, sizeof(size_t)))[0];
}

}  // namespace

std::vector<int64_t> constants_of(const formula::Program& program, std::span<const int64_t> sizes) {
  std::vector<int64_t> constants(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const formula::Extent& extent = program.extents.at(i);
    if (extent.is_column && !extent.is_free && !extent.given)
      constants[i] = std::clamp<int64_t>(sizes[i], 0, formula::Extent::kMostConstant + 1);
  }
  for (const auto& [range, extents] : program.tables) {
    if (sizes.empty()) break;
    double rows = 1;
    for (const int extent : extents) rows *= static_cast<double>(sizes[extent]);
    if (sizes[range] > 0 && static_cast<double>(sizes[range]) < rows) constants[range] = -1;
  }
  return constants;
}

formula::Program specialised(formula::Program program, const std::vector<core::Type>& types,
                             const std::vector<int64_t>& constants) {
  for (size_t i = 0; i < constants.size(); ++i) {
    formula::Extent& extent = program.extents.at(i);
    const int64_t constant = constants[i];
    extent.is_fewer = constant < 0;
    if (constant > formula::Extent::kMostConstant) {
      extent.least = std::max(extent.least, constant);
    } else if (constant > 0) {
      extent.given = constant;
    }
  }
  return formula::with_types(std::move(program), types);
}

formula::Program program_of(const Request& request, const std::vector<std::string>& reducers) {
  return specialised(derive(formula::parse(request.text, reducers, request.origin), request.steps),
                     request.types, request.constants);
}

std::string seal(const std::vector<std::string_view>& fields) {
  std::string body;
  for (const std::string_view field : fields) {
    const size_t size = field.size();
    body.append(bytes_of(&size)).append(field);
  }
  const size_t checksum = std::hash<std::string_view>()(body);
  return std::string(bytes_of(&checksum)) + body;
}

std::vector<std::string_view> unseal(std::string_view bytes, size_t count) {
  const size_t checksum = take_number(bytes);
  require(checksum == std::hash<std::string_view>()(bytes));
  std::vector<std::string_view> fields;
  while (!bytes.empty()) fields.push_back(take(bytes, take_number(bytes)));
  require(fields.size() == count);
  return fields;
}

std::string encode(const Request& request) {
  return seal({request.text, bytes_of(&request.origin), bytes_of(request.types),
               bytes_of(request.constants), bytes_of(&request.backend), request.schedule.text,
               request.steps, bytes_of(&request.schedule.is_strict)});
}

Request decode_request(std::string_view bytes) {
  const std::vector<std::string_view> fields = unseal(bytes, 8);
  return {.text = std::string(fields[0]),
          .origin = items_of<formula::Origin>(fields[1]).at(0),
          .steps = std::string(fields[6]),
          .types = items_of<core::Type>(fields[2]),
          .constants = items_of<int64_t>(fields[3]),
          .backend = items_of<core::Backend>(fields[4]).at(0),
          .schedule = formula::Schedule::parse(fields[5], fields[7].at(0) != 0)};
}

std::string encode(const Compiled& compiled) {
  return seal({core::serialize(compiled.recipe), compiled.object});
}

Compiled decode_compiled(std::string_view bytes) {
  const std::vector<std::string_view> fields = unseal(bytes, 2);
  return {core::deserialize(fields[0]), std::string(fields[1])};
}

}  // namespace segfold::jit
