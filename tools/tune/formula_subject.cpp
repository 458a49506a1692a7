#include "tools/tune/formula_subject.hpp"

#include <fmt/ranges.h>

#include "runtime/schema/names.hpp"
#include "tools/common/folder.hpp"
#include "tools/formula/compile.hpp"
#include "tools/formula/job.hpp"
#include "tools/tune/rig.hpp"

namespace segfold::tune {
namespace {

class FormulaRig final : public Rig {
 public:
  FormulaRig(const Subject& subject, const tools::FormulaCall& call, const Store& store)
      : Rig(subject), call_(call), store_(store), job_(call) {}

 private:
  Call load(const Candidate& candidate) override {
    const jit::Compiled compiled = jit::decode_compiled(tools::load(store_.path_of(candidate)));
    // Bad ids are reported once. In the trials, a GPU does not look.
    if (candidate.is_stock) job_.load(compiled, true).run(job_.arguments());
    return [formula = &job_.load(compiled, false), call = job_.arguments()] { formula->run(call); };
  }

  const std::vector<tools::HostTensor>& fetch_outputs() override { return job_.fetch_results(); }
  [[nodiscard]] void* device_memory(size_t output) const override {
    return job_.arguments().results[output]->data;
  }
  size_t bytes_moved() override {
    size_t bytes = 0;
    for (const auto* tensors : {&call_.inputs, &job_.fetch_results()}) {
      for (const tools::HostTensor& tensor : *tensors) bytes += tensor.bytes().size();
    }
    return bytes;
  }

  const tools::FormulaCall& call_;
  const Store& store_;
  tools::FormulaJob job_;
};

bool suits(const gen::FormulaKnob& knob, core::Backend backend) {
  return core::is_gpu(backend) ? knob.on_gpu : knob.on_cpu;
}

class FormulaSubject final : public Subject {
 public:
  explicit FormulaSubject(tools::FormulaCall call) : call_(std::move(call)) {
    problem = call_.problem();
    device = call_.device;
    threads = call_.threads;
    compiler = tools::companion("../libexec/segfold/segfold-build").lexically_normal();
    for (const auto& [name, file] : call_.source.reducers) reducers.emplace_back(file);
  }

  [[nodiscard]] std::string describe() const override {
    std::vector<std::string> inputs;
    for (size_t i = 0; const tools::HostTensor& input : call_.inputs) {
      inputs.push_back(call_.outline.tensors[i++].name + ' ' +
                       tools::describe(input.type(), input.shape()));
    }
    return fmt::format("a formula of {}", fmt::join(inputs, ", "));
  }

  [[nodiscard]] std::string fingerprint() const override {
    std::string text = fmt::format("{} {} {} {}", kernels_key(), fmt::join(call_.extents, ","),
                                   tuning::device_name(device), threads);
    for (const tools::HostTensor& input : call_.inputs) {
      text += fmt::format(" {} {}", input.order() == tools::Order::c, hash_of(input));
    }
    return text;
  }

  void print_space(core::Backend backend) const override {
    fmt::print("formula: every stage has the same knobs, and chooses any that is left out\n");
    for (const gen::FormulaKnob& knob : gen::formula_space()) {
      if (suits(knob, backend)) fmt::print("  {:12} {}\n", knob.name, fmt::join(knob.values, " "));
    }
    fmt::print("{} schedules for {}\n", space(backend).size(), describe());
  }

  [[nodiscard]] Candidates space(core::Backend backend) const override {
    std::vector<gen::Knobs> all(1);
    for (const gen::FormulaKnob& knob : gen::formula_space()) {
      const size_t before = suits(knob, backend) ? all.size() : 0;
      for (const int value : knob.values) {
        for (size_t i = 0; i < before; ++i) all.emplace_back(all[i]).*knob.member = value * knob.unit;
      }
    }
    Candidates candidates;
    for (const gen::Knobs& knobs : all) {
      candidates.push_back({.is_stock = candidates.empty(), .formula = knobs});
    }
    return candidates;
  }

  [[nodiscard]] Candidates candidates(const Store& store) const override {
    return space(store.backend());
  }

  [[nodiscard]] std::string kernels_key() const override {
    std::string all = problem.formula;
    for (const tools::HostTensor& input : call_.inputs) all += core::info(input.type()).name;
    for (size_t i = 0; const formula::Extent& extent : call_.source.program.extents) {
      all += fmt::format(" {}", extent.is_column ? call_.extents[i] : -1);
      ++i;
    }
    for (const auto& [reducer, file] : call_.source.reducers) all += reducer + tools::load(file);
    return fmt::format("formula-{:016x}", hash_of(all));
  }

  [[nodiscard]] std::vector<std::string> compile_command(const Candidate& candidate,
                                                         const Store& store) const override {
    return tools::compiler_command(call_, store.backend(), candidate.formula.value(),
                                   store.path_of(candidate));
  }

  [[nodiscard]] std::unique_ptr<Rig> make_rig(const Store& store) const override {
    return std::make_unique<FormulaRig>(*this, call_, store);
  }

 private:
  tools::FormulaCall call_;
};

}  // namespace

std::unique_ptr<Subject> formula_subject(tools::FormulaCall call) {
  return std::make_unique<FormulaSubject>(std::move(call));
}

}  // namespace segfold::tune
