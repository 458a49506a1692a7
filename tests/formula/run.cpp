// The driver's functions that compile. In host memory every tensor, and the workspace, touches a
// page that faults.
#include <algorithm>
#include <map>
#include <numeric>

#include "generators/formula/stages.hpp"
#include "runtime/exec/error.hpp"
#include "runtime/formula/extents.hpp"
#include "runtime/formula/prepared.hpp"
#include "runtime/internal.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/jit/loader.hpp"
#include "runtime/schema/types.hpp"
#include "schedules/table/space.hpp"
#include "tests/formula/driver.hpp"
#include "tests/support/device.hpp"

namespace segfold::test {

// Dense, and in host memory.
struct Array {
  const char* name;
  const char* type;
  int32_t rank;
  const int64_t* shape;
  const std::byte* data;
};

struct Job {
  Source source;
  const char* worker;
  const char* halide;
  const char* extents;  // each name, and then its value
  const Array* arrays;  // the inputs in order; then any called ID.order and ID.offsets
  int32_t count;
  int32_t threads;
  const char* schedule;
  core::Backend backend;
  Edge edge;
  bool validate, is_strict;
  void (*deliver)(const Array* result);
};

namespace {

constexpr auto kPoison = std::byte{0xA5};

struct Loaded {
  explicit Loaded(jit::Compiled given) : compiled(std::move(given)), object(compiled.object) {}

  jit::Compiled compiled;
  jit::LoadedObject object;
  std::map<std::pair<int, bool>, core::PreparedFormula> prepared;  // by threads and validate
};

// One job, with its extents worked out and its formula compiled.
class Runner {
 public:
  explicit Runner(const Job& job) : job_(job) {
    const std::vector<std::string> given = words_of(job.extents);
    for (size_t k = 0; k < given.size(); k += 2) {
      extents_.give(find_extent(program_, given[k]), std::stoll(given[k + 1]), "the extents");
    }
    for (int input = 0; input < outline_.inputs; ++input) {
      extents_.read(input, {job.arrays[input].shape, static_cast<size_t>(job.arrays[input].rank)});
    }
    jit::Request request{.text = {job.source.text, job.source.size},
                         .origin = job.source.origin,
                         .steps = program_.derivation,
                         .backend = job.backend,
                         .schedule = formula::Schedule::parse(job.schedule, job.is_strict)};
    for (const int input : program_.inputs) request.types.push_back(program_.tensors[input].type);
    for (int extent = 0; extent < std::ssize(program_.extents); ++extent) {
      values_.push_back(extents_[extent]);
    }
    request.constants = jit::constants_of(program_, values_);
    // Never destroyed, as a GPU knows kernels by their addresses.
    static auto& known = *new std::map<std::string, Loaded>;
    const std::string key = encode(request);
    if (!known.contains(key)) {
      known.emplace(key, jit::compile({job.worker, [&] { return job.halide; }}, request));
    }
    loaded_ = &known.at(key);
  }

  [[nodiscard]] const core::Recipe& recipe() const { return loaded_->compiled.recipe; }

  std::string run() {
    device_ = find_device(job_.backend == core::Backend::cuda     ? kDLCUDA
                          : job_.backend == core::Backend::opencl ? kDLOpenCL
                                                                  : kDLCPU);
    if (device_ == nullptr) core::fail(SEGFOLD_NO_DEVICE, "there is no CUDA device");
    std::vector<const DLTensor*> inputs, results;
    std::vector<core::GivenGroups> groups;
    for (const Array& array : std::span(job_.arrays, job_.count)) {
      place(array.name, *core::find_type(array.type), {array.shape, array.shape + array.rank},
            array.data);
    }
    for (int number = 0; number < outline_.inputs + outline_.results; ++number) {
      const core::Recipe::Tensor& tensor = outline_.tensors[number];
      if (number < outline_.inputs) {
        inputs.push_back(find(tensor.name));
        groups.push_back({find(tensor.name + ".order"), find(tensor.name + ".offsets")});
      } else {
        place(tensor.name, tensor.type, extents_.shape(number), nullptr);
        results.push_back(find(tensor.name));
      }
    }
    const core::FormulaCall call{inputs, results, groups, values_};
    const size_t bytes = prepared().workspace_size(call);
    place("the workspace", core::Type::u8, {static_cast<int64_t>(bytes)}, nullptr);
    prepared().run(call, find("the workspace")->data, bytes);
    if (const auto cuda = core::stock_registry().cuda) cuda().check(nullptr);
    for (const auto& tensor : std::span(outline_.tensors).subspan(outline_.inputs)) deliver(tensor);
    return prepared().explain(call);
  }

 private:
  struct Placed {
    std::vector<int64_t> shape;
    std::vector<std::byte> host;
    Memory memory;
    DLTensor tensor;
  };

  const core::PreparedFormula& prepared() {
    const segfold_options options{.size = sizeof(segfold_options),
                                  .validate = static_cast<int32_t>(job_.validate),
                                  .threads = job_.threads};
    return loaded_->prepared
        .try_emplace({job_.threads, job_.validate}, recipe(), loaded_->object.entries(recipe()),
                     core::stock_registry(), device_->id(), options)
        .first->second;
  }

  void place(const std::string& name, core::Type type, std::vector<int64_t> shape,
             const std::byte* data) {
    Placed& placed = placed_[name] = {std::move(shape)};
    placed.host.resize(std::reduce(placed.shape.begin(), placed.shape.end(),
                                   int64_t{core::info(type).bytes}, std::multiplies()),
                       kPoison);
    if (data != nullptr) std::copy_n(data, placed.host.size(), placed.host.begin());
    placed.memory = device_->allocate(placed.host.size(), job_.edge);
    device_->write(placed.memory.get(), placed.host);
    placed.tensor = {placed.memory.get(), device_->id(), static_cast<int>(placed.shape.size()),
                     core::info(type).dlpack(), placed.shape.data()};
  }

  [[nodiscard]] const DLTensor* find(const std::string& name) const {
    return placed_.contains(name) ? &placed_.at(name).tensor : nullptr;
  }

  void deliver(const core::Recipe::Tensor& tensor) {
    Placed& placed = placed_.at(tensor.name);
    device_->read(placed.host, placed.memory.get());
    const std::string type(core::info(tensor.type).name);
    const Array result{tensor.name.c_str(), type.c_str(), placed.tensor.ndim, placed.shape.data(),
                       placed.host.data()};
    job_.deliver(&result);
  }

  const Job& job_;
  formula::Program program_ = program_of(job_.source);
  core::Recipe outline_ = outline(program_);
  core::Extents extents_{outline_};
  std::vector<int64_t> values_;
  Loaded* loaded_;
  Device* device_ = nullptr;
  std::map<std::string, Placed> placed_;
};

}  // namespace

extern "C" {

// It answers with the stages.
Status formula_run(const Job* job) {
  return answer([&] { return Runner(*job).run(); });
}

// The PTX or OpenCL C of each kernel, and a form feed after it.
Status formula_sources(const Job* job) {
  return answer([&] {
    const Runner runner(*job);
    std::string sources;
    for (const auto& kernel : runner.recipe().kernels) sources += kernel.source + '\f';
    return sources;
  });
}

}  // extern "C"

}  // namespace segfold::test
