// What the generators share. Each joins one algorithm to a schedule.
#pragma once

#include <Halide.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "generators/algorithms/reducers.hpp"
#include "generators/lowering/lower.hpp"
#include "runtime/schema/parameters.hpp"
#include "schedules/schedule.hpp"
#include "schedules/table/strategies.hpp"

namespace segfold::gen {

namespace parameters = core::parameters;

// Run-time arguments that are known when a kernel is built. Its signature stays the same.
struct Fixed {
  std::optional<uint32_t> mode;
  std::optional<int> width;     // of a row, or of the queries; at most core::kWholeRow
  std::optional<int> length;    // of a search table
  std::optional<bool> indexed;  // whether rows are read through indices
};

// What is the same for all the kernels of one table.
struct Context {
  Halide::Target target;
  Fixed fixed;
};

// What one kernel is for.
struct Subject {
  VariantSpec variant;
  StageSpec stage;
  Context context;
  Halide::Expr mode = Halide::Param<uint32_t>();

  [[nodiscard]] Elements elements() const;
  // The family's reducer, and the one that scatter's copies are accumulated with.
  [[nodiscard]] Reducer reducer() const;
  [[nodiscard]] Reducer copy_reducer() const;
};

core::StateLayout layout_of(const Reducer& reducer);
int bytes_of(const Reducer& reducer);

Lowered generate(const Subject& subject, const std::string& name);

// Halide's command line, with a generator for each core::Stage.
int generator_main(int argc, char** argv);

// What a generator has for each kind of parameter. Every buffer starts at index 0 and, unless said,
// has a stride of 1 in its first dimension.
template <class Kind>
struct Declared : Halide::ImageParam {};
template <std::integral Kind>
struct Declared<Kind> : Halide::Expr {};
template <class Kind>
requires std::same_as<Kind, parameters::States> || std::same_as<Kind, parameters::Copies>
struct Declared<Kind> : std::vector<Halide::ImageParam> {
};

// The part of a generator that does not depend on its parameters.
class Joint {
 public:
  virtual ~Joint() = default;
  virtual Lowered lower(const std::string& name) = 0;

  Subject subject;

 protected:
  [[nodiscard]] const Knobs& knobs() const { return subject.stage.knobs; }
  [[nodiscard]] const Fixed& fixed() const { return subject.context.fixed; }
  [[nodiscard]] bool on_gpu() const { return subject.context.target.has_gpu_feature(); }
  [[nodiscard]] bool is(core::Stage stage) const { return subject.stage.stage == stage; }

  // Takes the subject from a command line's words.
  void choose(const std::string& family, const std::string& type, const std::string& variant);
  // The extent of the buffer's first dimension, which is compiled in if the width is fixed.
  [[nodiscard]] Halide::Expr width_of(Halide::OutputImageParam buffer) const;
  // Promises what Cause::aligned does, if the schedule loads vectors on a GPU.
  void align(Halide::OutputImageParam buffer, int first_outer_dimension) const;
  // Makes the schedule for the backend and knobs.
  Schedule& schedule_for(const Halide::Expr& width, int state_bytes);

  static Halide::ImageParam from_zero(Halide::ImageParam buffer);
  void direct_alone(const Halide::Pipeline& pipeline) const;
  [[nodiscard]] Lowered lower(Halide::Internal::AbstractGenerator& generator,
                              const std::string& name) const;

 private:
  std::unique_ptr<Schedule> schedule_;
};

// `Self` has join(inputs), which returns the scheduled output.
template <class Self, template <template <class> class> class Parameters>
class KernelGenerator : public Halide::Generator<Self>, public Joint {
 public:
  using Inputs = Parameters<Declared>;

  void configure() {
    if (is_alone()) choose(family_, type_, variant_);
    const auto names = Halide::Internal::split_string(Inputs::kNames, ", ");
    auto name = names.begin();
    std::apply([&](auto&... each) { (declare(*name++, each), ...); }, inputs_.all());
    declare_scalar("mode", Halide::UInt(32), subject.mode);
    output_ = this->template add_output<Halide::Func>("result", std::vector<Halide::Type>(), -1);
  }

  void generate() {
    for (const auto& bind : bindings_) bind();
    const Halide::Func output = static_cast<Self*>(this)->join(inputs_);
    for (int d = 0; d < output.dimensions(); ++d) output.output_buffers()[0].dim(d).set_min(0);
    *output_ = output;
  }

  void schedule() {
    if (is_alone()) direct_alone(this->get_pipeline());
  }

  Lowered lower(const std::string& name) override { return Joint::lower(*this, name); }

 private:
  [[nodiscard]] bool is_alone() const { return subject.variant.types == 0; }

  // Halide lets an input be used only after configure().
  void declare_scalar(const std::string& name, Halide::Type type, Halide::Expr& value) {
    auto* input = this->template add_input<Halide::Expr>(name, type);
    bindings_.emplace_back([input, &value] { value = *input; });
  }
  auto declare_buffer(const std::string& name, Halide::Type type, int rank) {
    auto* input = this->template add_input<Halide::Buffer<>>(name, type, rank);
    return [input] { return from_zero(*input); };
  }

  template <std::integral T>
  void declare(const std::string& name, Declared<T>& value) {
    declare_scalar(name, Halide::type_of<T>(), value);
  }
  template <template <int> class Kind, int kRank>
  void declare(const std::string& name, Declared<Kind<kRank>>& buffer) {
    const bool is_data = std::is_same_v<Kind<kRank>, parameters::Data<kRank>>;
    const auto get =
        declare_buffer(name, is_data ? subject.elements().bits_type() : Halide::Int(32), kRank);
    bindings_.emplace_back([get, &buffer] { buffer = {get()}; });
  }
  template <class Kind>
  void declare(const std::string& name, Declared<Kind>& planes) {
    const bool is_copy = std::is_same_v<Kind, parameters::Copies>;
    const State state = (is_copy ? subject.copy_reducer() : subject.reducer()).identity;
    for (size_t i = 0; i < state.size(); ++i) {
      const auto get = declare_buffer(name + std::to_string(i), state[i].type(), 2);
      bindings_.emplace_back([get, &planes] { planes.push_back(get()); });
    }
  }

  Halide::GeneratorParam<std::string> family_{"family", ""}, type_{"type", "float32"},
      variant_{"variant", ""};
  Inputs inputs_;
  std::vector<std::function<void()>> bindings_;
  Halide::GeneratorOutput<Halide::Func>* output_ = nullptr;
};

}  // namespace segfold::gen
