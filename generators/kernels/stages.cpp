// The generator of each stage.
#include "generators/kernels/dense.hpp"
#include "generators/kernels/search.hpp"
#include "generators/kernels/segment.hpp"
#include "generators/kernels/support.hpp"

namespace segfold::gen {
namespace {

using Halide::Internal::AbstractGeneratorPtr;

template <class Generator>
AbstractGeneratorPtr make(const Subject& subject) {
  const std::string name(name_of(subject.stage.stage));
  auto generator = Generator::create(Halide::GeneratorContext(subject.context.target), name, name);
  generator->subject = subject;
  return generator;
}

// In the order of core::Stage.
constexpr std::array<AbstractGeneratorPtr (*)(const Subject&), core::kStageCount> kMakers = {
    make<HeadGenerator<parameters::Accumulate>>,
    make<MergeGenerator>,
    make<FinishGenerator>,
    make<ScatterGenerator>,
    make<ScatterGenerator>,
    make<CollectGenerator>,
    make<TruthGenerator>,
    make<TruthGenerator>,
    make<CountGenerator>,
    make<TotalGenerator>,
    make<TotalGenerator>,
    make<SearchGenerator>,
    make<SearchGenerator>,
    make<DisorderGenerator>,
    make<IdGenerator>,
    make<IotaGenerator>,
    make<IdGenerator>,
    make<IdGenerator>,
    make<TailGenerator>,
    make<PackGenerator>,
    make<PackGenerator>,
    make<HeadGenerator<parameters::Complete>>,
    make<CheckGenerator>};

class Stages : public Halide::Internal::GeneratorFactoryProvider {
  [[nodiscard]] std::vector<std::string> enumerate() const override {
    return {core::kNames<core::Stage>.begin(), core::kNames<core::Stage>.end()};
  }

  [[nodiscard]] AbstractGeneratorPtr create(
      const std::string& name, const Halide::GeneratorContext& context) const override {
    const std::optional<core::Stage> stage = core::find_name<core::Stage>(name);
    if (!stage) return nullptr;
    return kMakers.at(static_cast<size_t>(*stage))(
        {.stage = {*stage}, .context = {context.target()}});
  }
};

}  // namespace

Lowered generate(const Subject& subject, const std::string& name) {
  const auto generator = kMakers.at(static_cast<size_t>(subject.stage.stage))(subject);
  return dynamic_cast<Joint&>(*generator).lower(name);
}

int generator_main(int argc, char** argv) {
  return Halide::Internal::generate_filter_main(argc, argv, Stages());
}

}  // namespace segfold::gen
