// Tuning files: the format, matching, and their use by the stock library.
#include "runtime/tuning/file.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "runtime/exec/error.hpp"
#include "runtime/jit/tuned.hpp"
#include "schedules/table/space.hpp"
#include "segfold/segfold.hpp"

namespace {
thread_local int64_t allocations = 0;
}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<size_t>(bytes, 1));
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace segfold::tuning {
namespace {

using ::testing::HasSubstr;

std::string fixture() {
  std::ostringstream text;
  text << std::ifstream(SEGFOLD_FIXTURE).rdbuf();
  return text.str();
}

std::string edited(const std::string& from, const std::string& to) {
  std::string text = fixture();
  return text.replace(text.find(from), from.size(), to);
}

template <class Body>
std::string refusal(const Body& body) {
  try {
    body();
  } catch (const core::Error& error) {
    EXPECT_EQ(error.status(), SEGFOLD_BAD_FILE);
    return error.what();
  }
  return "accepted";
}

TEST(Format, ReadsVersion1AndWritesItBack) {
  const std::vector<Entry> entries = read_file(SEGFOLD_FIXTURE);
  ASSERT_EQ(entries.size(), 2);
  EXPECT_STREQ(entries[0].problem.op->name, "unsorted_segment_min");
  EXPECT_EQ(entries[0].problem.inputs[0].value().shape[1], 64);
  EXPECT_EQ(entries[0].knobs, "tile=128,prefetch=8,chunk=1024");
  EXPECT_EQ(entries[0].stock.at(1).ms, 0.5);
  EXPECT_EQ(entries[1].problem.axes, 1);
  EXPECT_EQ(format(entries), fixture());
  EXPECT_TRUE(parse(format({})).empty());
}

TEST(Format, AFormulaMakesItVersion2AndIsFoundByItsTextTypesAndExtents) {
  const std::string text = "y[i] = sum(x[i, j])\n";
  core::Recipe outline{.tensors = {{"x", core::Type::f32, {0, 1}}, {"y", core::Type::f32, {0}}},
                       .inputs = 1,
                       .results = 1};
  std::vector<Entry> entries = parse(fixture());
  const auto add = [&](std::vector<int64_t> extents, const char* knobs) {
    merge(entries, {.problem = problem_of(text, outline, extents),
                    .device = "cpu",
                    .hardware = "Fixture CPU",
                    .strategy = "formula",
                    .knobs = knobs,
                    .by_default = {"formula"}});
  };
  add({1000, 8}, "chunk=16");
  add({1000, 8}, "prefetch=-1,chunk=64");
  add({1000, 64}, "chunk=3");
  EXPECT_THAT(format(entries), HasSubstr("\"version\": 2"));
  entries = parse(format(entries));
  ASSERT_EQ(entries.size(), 4);
  EXPECT_EQ(format(std::span(entries).first(2)), fixture());

  std::string reason;
  const auto knobs = [&](const std::string& written, std::vector<int64_t> extents) {
    const Query query{problem_of(written, outline, extents), "cpu", "Fixture CPU"};
    return jit::tuned_schedule(entries, query, &reason).value_or(formula::Schedule()).print();
  };
  EXPECT_EQ(knobs(text, {1900, 8}), "prefetch=-1,chunk=64");
  EXPECT_EQ(knobs(text, {kFree, 8}), "prefetch=-1,chunk=64");
  EXPECT_EQ(knobs(text, {2100, 8}), "-");
  EXPECT_EQ(knobs("y[i] = max(x[i, j])\n", {1000, 8}), "-");
  EXPECT_EQ(knobs(text, {1000, 64}), "-");
  EXPECT_THAT(reason,
              HasSubstr("entry 4 is skipped: the schedule, line 1, column 7: chunk must be"));
  outline.tensors[0].type = core::Type::f64;
  EXPECT_EQ(knobs(text, {1000, 8}), "-");
}

TEST(Format, AReleasedWordMeansWhatItDidInEachKindOfSchedule) {
  const auto read = [](const char* knobs, const char* strategy, const char* device = "cpu") {
    std::vector<Entry> entries = parse(fixture());
    entries[0].knobs = knobs;
    entries[0].strategy = strategy;
    entries[0].device = device;
    entries = parse(format(entries));
    EXPECT_EQ(parse(format(entries))[0].knobs, entries[0].knobs);
    return gen::to_string(gen::parse_knobs(entries[0].knobs));
  };
  EXPECT_EQ(read("stream=1,streams=4", "fold"), "in_cache=1,stretches=4");
  EXPECT_EQ(read("stream=2,sweep=3,chunk=64", "gather"), "in_cache=1,overlap=1,sweep=3,chunk=64");
  EXPECT_EQ(read("stream=2,streams=2,sweep=1", "scatter"), "overlap=1,stretches=2,count_first=1");
  EXPECT_EQ(read("streams=4,lanes=128", "scatter"), "lanes=128,copies=4");
  EXPECT_EQ(read("chunk=1K", "scatter", "cuda"), "block_rows=1024");
  EXPECT_EQ(read("unroll=4,samples=256", "bisect", "cuda"), "samples=256,rounds=4");
}

TEST(Format, LoadsWhatAnEditorSaves) {
  const std::string reordered = nlohmann::json::parse(fixture()).dump(1, '\t');
  const std::string saved =
      "\xEF\xBB\xBF" + std::regex_replace(reordered, std::regex("\n"), "\r\n");
  EXPECT_EQ(format(parse(saved)), fixture());
}

TEST(Format, RefusesDamageAndNamesThePlace) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "line 1"},
      {"[]", "the file must be an object"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {std::string(100000, '['), "nests deeper"},
      {edited("256,", "256"), "line 9"},
      {edited("256,", "1e999,"), "overflow"},
      {edited("\"version\": 1", "\"version\": 3, \"more\": 0"), "version is 3"},
      {edited("\"threads\"", R"("formula": "y = x", "threads")"), "does not go with a formula"},
      {edited("segfold-tuning", "other"), "format must be"},
      {edited("reduce_any", "reduce_some"), "entries[1].operator is not an operator"},
      {edited("float32", "float31"), "entries[0].inputs.data.type is not"},
      {edited("[4096,64]", "[4096,-64]"), "entries[0].inputs.data.shape[1] must be a whole"},
      {edited("[4096,64]", "[1,1,1,1,1,1,1,1,1]"), "shape has too many axes"},
      {edited("[0]", "[8]"), "entries[1].axes[0] must be a whole number from 0 to 7"},
      {edited("0.375", "\"fast\""), "entries[0].stock[0].ms must be a number"},
      {edited("\"cuda\"", "\"gpu\""), R"(entries[1].device must be "cpu" or "cuda")"},
      {edited("Fixture GPU", ""), "entries[1].hardware must be a string"},
      {edited("\"threads\": 2,", ""), "entries[0] lacks \"threads\""},
      {edited("floor_ms", "flor_ms"), "entries[0] has the unknown key \"flor_ms\""},
      {edited("\"threads\": 2,", R"("threads": 2, "threads": 4,)"), "\"threads\" twice"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(refusal([&text = text] { parse(text); }), HasSubstr(message));
  }
  EXPECT_THAT(refusal([] { read_file("absent.json"); }), HasSubstr("absent.json: No such file"));
  EXPECT_THAT(refusal([] { read_file("."); }), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal([] { read_file("/dev/zero"); }), HasSubstr("larger than the limit"));
}

TEST(Format, RefusesEveryTruncation) {
  const std::string text = fixture();
  for (size_t length = 0; length + 1 < text.size(); ++length) {
    EXPECT_NE(refusal([&] { parse(text.substr(0, length)); }), "accepted") << length;
  }
}

Entry with_width(int64_t width) {
  Entry entry = parse(fixture())[0];
  entry.problem.inputs[0].value().shape.extents[1] = width;
  return entry;
}

Query query_for(const Entry& entry) { return {entry.problem, "cpu", "Fixture CPU", 2}; }

TEST(Match, TakesExtentsWithinAFactorOfTwo) {
  for (const int64_t width : {0, 31, 32, 64, 128, 129, kFree}) {
    EXPECT_EQ(distance(with_width(64), query_for(with_width(width)), nullptr).has_value(),
              width == kFree || (width >= 32 && width <= 128))
        << width;
  }
}

TEST(Match, PrefersTheNearestAndThenTheSameThreadCount) {
  std::vector entries = {with_width(40), with_width(60), with_width(60), with_width(256)};
  entries[2].threads = 8;
  std::string reason;
  const auto any = [](const Entry&, std::string*) { return true; };
  EXPECT_EQ(find(entries, query_for(with_width(64)), &reason, any), &entries[1]);
  EXPECT_EQ(reason,
            "tuning entry 4 is skipped: its extents are not within a factor of two\n"
            "tuning entry 2 chose");
}

TEST(Match, MergeReplacesOnlyTheSameMeasurement) {
  std::vector<Entry> entries = parse(fixture());
  Entry again = with_width(64);
  again.ms = 7;
  merge(entries, again);
  EXPECT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].ms, 7);
  again.threads = 1;
  merge(entries, again);
  again.hardware = "Another CPU";
  merge(entries, again);
  merge(entries, with_width(65));
  EXPECT_EQ(entries.size(), 5);
}

// The fixture's first call, with its entry moved to this machine.
class Stock : public ::testing::Test {
 protected:
  Stock() {
    for (int i = 0; const char* name = variant_name(i); ++i) slowest = name;
    entry.hardware = hardware_name({kDLCPU, 0});
    entry.stock[1].variant = slowest;
    call.num_segments = 256;
  }

  static const char* variant_name(int index) {
    return segfold_variant_name(SEGFOLD_UNSORTED_SEGMENT_MIN, {kDLFloat, 32, 1}, kDLCPU, index,
                                nullptr);
  }

  [[nodiscard]] std::string save() const {
    std::string path = ::testing::UnitTest::GetInstance()->current_test_info()->name();
    std::ofstream(path) << format({&entry, 1});
    return path;
  }

  [[nodiscard]] Explanation explained() const {
    const Tuning tuning(save());
    return explain(call, {.tuning = &tuning});
  }

  Entry entry = parse(fixture())[0];
  std::string slowest;
  std::vector<float> data = std::vector<float>(size_t{4096} * 64, 3.0F);
  std::vector<int32_t> ids = std::vector<int32_t>(4096);
  std::vector<float> out = std::vector<float>(size_t{256} * 64);
  Call call{SEGFOLD_UNSORTED_SEGMENT_MIN,
            {Tensor(data.data(), {4096, 64}), Tensor(ids.data(), {4096})},
            {MutableTensor(out.data(), {256, 64})}};
};

TEST_F(Stock, TakesTheBestVariantThatItHolds) {
  ASSERT_NE(explain(call).variant, slowest);
  EXPECT_EQ(explained().variant, slowest);
  EXPECT_THAT(explained().reason, HasSubstr("tuning entry 1 chose"));
}

TEST_F(Stock, SkipsAnUnknownVariant) {
  entry.stock.pop_back();
  EXPECT_EQ(explained().variant, explain(call).variant);
  EXPECT_THAT(explained().reason, HasSubstr("skipped: its variant baseline.retired is unknown"));
}

TEST_F(Stock, SkipsOtherHardware) {
  entry.hardware = "Fixture CPU";
  EXPECT_EQ(explained().variant, explain(call).variant);
  EXPECT_THAT(explained().reason, HasSubstr("other hardware (cpu, Fixture CPU)"));
}

TEST_F(Stock, FollowsTheEnvironment) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  setenv("SEGFOLD_TUNING", "absent.json", 1);
  EXPECT_THAT([&] { run(call); }, ::testing::ThrowsMessage<Error>(HasSubstr("absent.json")));
  setenv("SEGFOLD_TUNING", save().c_str(), 1);
  EXPECT_EQ(explain(call).variant, slowest);
  unsetenv("SEGFOLD_TUNING");
  // NOLINTEND(concurrency-mt-unsafe)
  EXPECT_NE(explain(call).variant, slowest);
}

TEST_F(Stock, PreparedRunOutlivesTheFileAndAllocatesNothing) {
  auto tuning = std::make_unique<Tuning>(save());
  const Prepared prepared(call, {.threads = 1, .tuning = tuning.get()});
  tuning.reset();
  std::vector<std::byte> workspace(prepared.workspace_size(call));
  const int64_t before = allocations;
  prepared.run(call, workspace.data(), workspace.size());
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(out[63], 3.0F);
}

}  // namespace
}  // namespace segfold::tuning
