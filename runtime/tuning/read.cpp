// Reads a tuning file. People edit these, so a mistake is refused with its place, never passed
// over.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <system_error>

#include "runtime/exec/error.hpp"
#include "runtime/tuning/file.hpp"

namespace segfold::tuning {
namespace {

using nlohmann::json;

constexpr int kMaxDepth = 16;
constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

[[noreturn]] void refuse_file(const auto&... why) {
  throw core::Error(SEGFOLD_BAD_FILE, core::concat(why...));
}

// A value, and the way to it from the top of the file.
class Place {
 public:
  Place(const json& value, std::string path) : value_(value), path_(std::move(path)) {}

  [[noreturn]] void refuse(const std::string& why) const {
    refuse_file(path_.empty() ? "the file" : path_, " ", why);
  }

  [[nodiscard]] bool has(const char* key) const { return object().contains(key); }

  Place operator[](const std::string& key) const {
    if (!has(key.c_str())) refuse("lacks \"" + key + "\"");
    return {value_.at(key), path_ + (path_.empty() ? "" : ".") + key};
  }

  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> keys;
    for (const auto& item : object().items()) keys.push_back(item.key());
    return keys;
  }

  void allow_only(const std::set<std::string>& known) const {
    for (const std::string& key : keys()) {
      if (!known.contains(key)) refuse("has the unknown key " + json(key).dump());
    }
  }

  [[nodiscard]] std::vector<Place> items() const {
    if (!value_.is_array()) refuse("must be a list");
    std::vector<Place> items;
    for (const json& item : value_) {
      items.emplace_back(item, path_ + "[" + std::to_string(items.size()) + "]");
    }
    return items;
  }

  [[nodiscard]] std::string text() const {
    if (!value_.is_string() || value_.get_ref<const std::string&>().empty()) {
      refuse("must be a string that is not empty");
    }
    return value_.get<std::string>();
  }

  [[nodiscard]] double number() const {
    if (!value_.is_number() || value_.get<double>() < 0) refuse("must be a number, at least 0");
    return value_.get<double>();
  }

  [[nodiscard]] int64_t count(int64_t most = kNoLimit) const {
    if (!value_.is_number_unsigned() || value_.get<uint64_t>() > static_cast<uint64_t>(most)) {
      refuse("must be a whole number from 0 to " + std::to_string(most));
    }
    return value_.get<int64_t>();
  }

 private:
  [[nodiscard]] const json& object() const {
    if (!value_.is_object()) refuse("must be an object");
    return value_;
  }

  const json& value_;
  std::string path_;
};

Input read_input(const Place& place) {
  place.allow_only({"type", "shape"});
  const std::optional<core::Type> type = core::find_type(place["type"].text());
  if (!type) place["type"].refuse("is not an element type");
  Input input{*type, {}};
  for (const Place& extent : place["shape"].items()) {
    if (input.shape.rank == SEGFOLD_MAX_RANK) place["shape"].refuse("has too many axes");
    input.shape.extents[input.shape.rank++] = extent.count();
  }
  return input;
}

Problem read_problem(const Place& entry) {
  const bool is_own = entry.has("reducer");
  const std::string name = entry["operator"].text();
  const core::Operator* op =
      is_own ? core::find_operator(name, core::kReducerOperators) : core::find_operator(name);
  if (op == nullptr) entry["operator"].refuse(is_own ? "takes no reducer" : "is not an operator");

  Problem problem{.op = op, .reducer = is_own ? entry["reducer"].text() : ""};
  const Place inputs = entry["inputs"];
  std::set<std::string> names;
  for (int slot = 0; slot < core::kInputs; ++slot) {
    const char* input = op->tensor(slot).name;
    if (input == nullptr || (op->tensor(slot).optional && !inputs.has(input))) continue;
    problem.inputs[slot] = read_input(inputs[input]);
    names.insert(input);
  }
  inputs.allow_only(names);
  if (op->has_segments()) problem.segments = entry["num_segments"].count();
  if (op->takes("axes")) {
    for (const Place& axis : entry["axes"].items()) {
      problem.axes |= 1U << axis.count(SEGFOLD_MAX_RANK - 1);
    }
  }
  return problem;
}

Problem read_formula(const Place& entry) {
  for (const char* key : {"operator", "reducer", "inputs", "num_segments", "axes"}) {
    if (entry.has(key)) entry[key].refuse("does not go with a formula");
  }
  Problem problem{.formula = entry["formula"].text()};
  const Place tensors = entry["tensors"];
  for (const std::string& name : tensors.keys()) problem.tensors[name] = read_input(tensors[name]);
  return problem;
}

Timing read_timing(const Place& place) {
  place.allow_only({"variant", "ms"});
  return {place["variant"].text(), place["ms"].number()};
}

// A file may have older words for some knobs. The schedule tells which knob each stands for, and no
// schedule of today's has that word with another meaning.
std::string respelled(const Entry& entry) {
  std::string knobs = ',' + entry.knobs;
  const auto has = [&](std::string_view word) { return knobs.find(word) != std::string::npos; };
  const auto rename = [&](std::string_view old, std::string_view word) {
    if (has(old)) knobs.replace(knobs.find(old), old.size(), word);
  };
  const bool scatters = entry.strategy == "scatter";
  const bool gpu = entry.device != "cpu";
  rename(",stream=1", ",in_cache=1");
  rename(",stream=2", scatters ? ",overlap=1" : ",in_cache=1,overlap=1");
  rename(",streams=", scatters && has(",lanes=") ? ",copies=" : ",stretches=");
  if (scatters) gpu ? rename(",chunk=", ",block_rows=") : rename(",sweep=", ",count_first=");
  if (gpu && has(",samples=")) rename(",unroll=", ",rounds=");
  return knobs.substr(1);
}

Entry read_entry(const Place& place) {
  place.allow_only({"operator", "inputs", "num_segments", "axes", "ids", "device", "hardware",
                    "threads", "schedule", "default", "stock", "floor_ms", "formula", "tensors",
                    "reducer"});
  const Place schedule = place["schedule"];
  schedule.allow_only({"strategy", "knobs", "ms"});
  Entry entry;
  const bool is_formula = place.has("formula") || place.has("tensors");
  entry.problem = is_formula ? read_formula(place) : read_problem(place);
  entry.device = place["device"].text();
  if (entry.device != "cpu" && entry.device != "cuda" &&
      entry.device != "opencl")  // the tests' GPU
    place["device"].refuse(R"(must be "cpu" or "cuda")");
  entry.hardware = place["hardware"].text();
  entry.threads = static_cast<int>(place["threads"].count(core::kMaxExtent));
  entry.strategy = schedule["strategy"].text();
  entry.knobs = schedule["knobs"].text();
  entry.knobs = respelled(entry);
  entry.ms = schedule["ms"].number();
  entry.by_default = read_timing(place["default"]);
  for (const Place& timing : place["stock"].items()) entry.stock.push_back(read_timing(timing));
  if (place.has("floor_ms")) entry.floor_ms = place["floor_ms"].number();
  if (place.has("ids")) {
    for (const std::string& key : place["ids"].keys()) entry.ids[key] = place["ids"][key].number();
  }
  return entry;
}

// The parser skips a UTF-8 byte-order mark, but would let a repeated key hide the first one.
json parse_json(std::string_view text) {
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    refuse_file("byte ", zero + 1, " is zero: the file is damaged, or was saved ",
                "as UTF-16 and not as UTF-8");
  }
  std::vector<std::set<json>> keys;  // of each object that is open
  const auto watch = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > kMaxDepth) refuse_file("it nests deeper than ", kMaxDepth);
    if (event == json::parse_event_t::object_start) keys.emplace_back();
    if (event == json::parse_event_t::object_end) keys.pop_back();
    if (event == json::parse_event_t::key && !keys.back().insert(value).second) {
      refuse_file("an object has the key ", value.dump(), " twice");
    }
    return true;
  };
  try {
    return json::parse(text, watch);
  } catch (const json::exception& error) {
    const std::string message = error.what();  // "[json.exception.KIND] parse error at line ..."
    refuse_file(message.substr(message.find("] ") + 2));
  }
}

std::string read_text(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  std::string text;
  std::array<char, 4096> block;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (text.size() > kMaxFileBytes) {
      refuse_file("it is larger than the limit, ", kMaxFileBytes >> 20, " MiB");
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    refuse_file(std::generic_category().message(errno));
  }
  return text;
}

}  // namespace

std::vector<Entry> parse(std::string_view text) {
  const json document = parse_json(text);
  const Place top(document, "");
  if (top["format"].text() != kFormatName) {
    top["format"].refuse(core::concat("must be \"", kFormatName, "\""));
  }
  if (const int64_t version = top["version"].count(); version < 1 || version > kFormatVersion) {
    top["version"].refuse(core::concat("is ", version, ", but this release reads versions 1 to ",
                                       kFormatVersion,
                                       version > kFormatVersion ? ": the file is newer" : ""));
  }
  top.allow_only({"format", "version", "entries"});
  std::vector<Entry> entries;
  for (const Place& entry : top["entries"].items()) entries.push_back(read_entry(entry));
  return entries;
}

std::vector<Entry> read_file(const std::filesystem::path& path) {
  try {
    return parse(read_text(path));
  } catch (const core::Error& error) {
    refuse_file("tuning file ", path.string(), ": ", error.what());
  }
}

}  // namespace segfold::tuning
