#include "tools/common/npy_header.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <string_view>

#include "segfold/segfold.h"
#include "tools/common/fail.hpp"

namespace segfold::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // after the major and minor version
constexpr size_t kAlignment = 64;
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr char kForeignOrder = kNativeOrder == '<' ? '>' : '<';

// NumPy's code for a type, such as "f4". bfloat16 has none.
std::optional<std::string> type_code(const core::TypeInfo& type) {
  const auto code = [&](char kind) { return kind + std::to_string(type.bytes); };
  switch (type.code) {
    case kDLFloat: return code('f');
    case kDLInt: return code('i');
    case kDLUInt: return code('u');
    case kDLBool: return code('b');
    default: return std::nullopt;
  }
}

// Why a type that NumPy can save is not one of ours, and what to do about it.
std::string_view refusal(std::string_view code) {
  switch (code.empty() ? '?' : code.front()) {
    case 'O': return "an object array; convert it to numbers with astype()";
    case 'V':
      return "untyped bytes, which is how NumPy saves bfloat16; .npy has no bfloat16, so convert "
             "it with astype('float32')";
    case 'S':
    case 'U': return "strings; number them with np.unique(x, return_inverse=True)";
    case 'M':
    case 'm': return "dates or durations; convert them with astype('int64')";
    case 'c': return "complex numbers; save the real and imaginary parts apart";
    default: return "an unsupported type; use bool, an integer, float16, float32 or float64";
  }
}

void set_type(NpyHeader& header, std::string_view descr) {
  const size_t order_length = descr.find_first_of("<>|=") == 0 ? 1 : 0;
  const std::string_view code = descr.substr(order_length);
  for (const core::TypeInfo& type : core::kTypes) {
    if (type_code(type) != code) continue;
    header.type = type.type;
    header.swapped = type.bytes > 1 && descr.front() == kForeignOrder;
    return;
  }
  fail("its type is '{:.32}': {}", descr, refusal(code));
}

// Reads the little of Python's literal syntax that a header uses.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) damaged("nothing after '}'");
  }

  // Calls `item` for each member of a tuple or a dictionary, which may end with a comma.
  template <class Item>
  void sequence(std::string_view open, std::string_view close, Item item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  // Only printable ASCII, so that a message can quote it.
  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const auto ends = [quote](char c) { return c == quote || c < ' ' || c > '~'; };
    const std::string_view text(rest_.begin(), std::find_if(rest_.begin(), rest_.end(), ends));
    rest_.remove_prefix(text.size());
    if (!rest_.starts_with(quote)) damaged("a closing quote");
    rest_.remove_prefix(1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) damaged("True or False");
    return false;
  }

  int64_t extent() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) damaged("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    accept("L");  // Python 2 marked its long integers.
    return value;
  }

  [[noreturn]] static void damaged(std::string_view expected) {
    fail("its .npy header is damaged: expected {}", expected);
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string_view rest_;
};

Extents parse_shape(Scanner& scanner) {
  Extents shape;
  scanner.sequence("(", ")", [&] {
    if (shape.size() == SEGFOLD_MAX_RANK)
      fail("its rank is past the limit of {}", SEGFOLD_MAX_RANK);
    shape.push_back(scanner.extent());
  });
  return shape;
}

NpyHeader parse_dictionary(std::string_view text) {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran;
  std::optional<Extents> shape;
  Scanner scanner(text);
  scanner.sequence("{", "}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr") {
      if (scanner.accept("[")) fail("it is a structured array; save one field, as x['name']");
      descr = scanner.string();
    } else if (key == "fortran_order") {
      fortran = scanner.boolean();
    } else if (key == "shape") {
      shape = parse_shape(scanner);
    } else {
      Scanner::damaged(fmt::format("descr, fortran_order or shape, not '{:.32}'", key));
    }
  });
  scanner.expect_end();
  if (!descr || !fortran || !shape) Scanner::damaged("all of descr, fortran_order and shape");

  NpyHeader header{.shape = *shape, .order = *fortran ? Order::fortran : Order::c};
  set_type(header, *descr);
  return header;
}

// Text in UTF-8 or a one-byte encoding has no control characters; UTF-16 starts with its mark.
bool is_text(std::string_view file) {
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) return true;
  const std::string_view start = file.substr(0, 512);
  return std::all_of(start.begin(), start.end(),
                     [](unsigned char c) { return c >= ' ' || (c >= '\t' && c <= '\r'); });
}

// Names what users most often pass in place of a .npy file.
std::string_view mistaken_format(std::string_view file) {
  if (file.empty()) return "is empty";
  if (kMagic.starts_with(file)) return "is truncated inside its header";
  if (file.starts_with("PK\x03\x04") || file.starts_with("PK\x05\x06")) {
    return "is an .npz or another zip archive; unzip it, or save one array with np.save";
  }
  if (file.starts_with("\x1f\x8b")) return "is compressed with gzip; decompress it first";
  if (is_text(file)) return "is a text file; convert it with np.loadtxt and np.save";
  return "is not a .npy file; write it with np.save";
}

// The Python dictionary that follows the magic string, the version and its own length.
std::string_view find_dictionary(std::string_view file) {
  if (!file.starts_with(kMagic)) fail("it {}", mistaken_format(file));
  const auto need = [&](size_t bytes) {
    if (file.size() < bytes) fail("it is truncated inside its header");
  };
  const auto byte = [&](size_t at) -> size_t { return static_cast<unsigned char>(file[at]); };

  need(kLengthOffset);
  const size_t major = byte(kMagic.size());
  const size_t minor = byte(kMagic.size() + 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail("its .npy format version is {}.{}; only 1.0, 2.0 and 3.0 are known", major, minor);
  }
  const size_t start = kLengthOffset + (major == 1 ? 2 : 4);
  need(start);
  size_t length = 0;
  for (size_t at = start; at-- > kLengthOffset;) length = length << 8U | byte(at);
  need(start + length);
  return file.substr(start, length);
}

}  // namespace

NpyHeader parse_npy_header(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const std::string_view dictionary = find_dictionary(text);
  NpyHeader header = parse_dictionary(dictionary);
  header.data_offset = static_cast<size_t>(dictionary.data() - text.data()) + dictionary.size();

  const size_t stated = dense_bytes(header.type, header.shape);
  const size_t held = file.size() - header.data_offset;
  if (held < stated) {
    fail("it is truncated: {} needs {} bytes of data, and it holds {}",
         describe(header.type, header.shape), stated, held);
  }
  // NumPy would ignore the rest, and so misread a file that was copied in text mode.
  if (held > stated) {
    fail("it has {} bytes after its {}: it holds several arrays, or was damaged in transfer",
         held - stated, describe(header.type, header.shape));
  }
  return header;
}

std::string format_npy_header(core::Type type, const Extents& shape, Order order) {
  const core::TypeInfo& info = core::info(type);
  const std::optional<std::string> code = type_code(info);
  if (!code) fail(".npy has no {}", info.name);

  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                                 info.bytes == 1 ? '|' : kNativeOrder, *code,
                                 order == Order::fortran ? "True" : "False", fmt::join(shape, ", "),
                                 shape.size() == 1 ? "," : "");
  const size_t used = kLengthOffset + 2 + text.size();
  text.append(kAlignment - 1 - used % kAlignment, ' ').push_back('\n');
  const std::array<char, 4> version_and_length = {1, 0, static_cast<char>(text.size() & 0xffU),
                                                  static_cast<char>(text.size() >> 8U)};
  return std::string(kMagic).append(version_and_length.data(), version_and_length.size()) + text;
}

}  // namespace segfold::tools
