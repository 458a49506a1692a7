#include "generators/compiler/formula.hpp"

#include "generators/kernels/generator.hpp"
#include "schedules/cpu/product.hpp"
#include "schedules/formula.hpp"

namespace segfold::gen {
namespace {

using core::Recipe;
using Halide::Expr;
using Halide::ImageParam;

StageLayout layout_of(const formula::Staged& staged, size_t number) {
  const formula::Stage& stage = staged.stages[number];
  const Recipe::Stage& launched = staged.recipe.stages[number];
  StageLayout layout{launched.kind, stage.along, staged.graph.constant_size(stage.columns), 1};
  if (layout.width > formula::kWidestConstant) layout.width.reset();
  for (const int index : launched.columns) {
    const formula::Extent& extent = staged.graph.program.extents[index];
    layout.least_width =
        std::min(layout.least_width * extent.given.value_or(extent.least), core::kMaxExtent);
    if (layout.width && launched.columns.size() > 1) layout.period = *extent.given;
  }
  const formula::Value& value = staged.graph[stage.value];
  const core::Type type =
      launched.kind == Recipe::Kind::map ? value.type : staged.graph[value.operands[0]].type;
  layout.value_bytes = std::max(core::info(type).bytes, 4);
  return layout;
}

// A product's chunk follows from its value.
FormulaKnobs knobs_of(FormulaKnobs knobs, const Recipe::Stage& launched) {
  if (launched.chunk > 0) knobs.chunk = static_cast<int>(launched.chunk);
  return knobs;
}

// Declares the arguments of a stage's kernels, and compiles each. No name comes from the formula.
class StageCompiler {
 public:
  StageCompiler(const FormulaJob& job, const formula::Staged& staged, size_t number, Recipe& recipe,
                DistinctKernels& kernels)
      : job_(job),
        number_(number),
        recipe_(recipe),
        kernels_(kernels),
        launched_(recipe.stages[number]),
        sources_{staged, job.reducers, has_native_half(job.target)},
        layout_(layout_of(staged, number)),
        schedule_(job.target.has_gpu_feature()
                      ? gpu_stage_schedule(job.knobs)
                      : cpu_stage_schedule(layout_, knobs_of(job.knobs, launched_), job.target)),
        algorithm_(sources_, number, schedule_->form(), declare()) {}

  void run() {
    launched_.whole_rows = layout_.width.has_value();
    if (job_.scatters && launched_.kind == Recipe::Kind::segments) return add_scatter();
    const bool reduces = launched_.kind != Recipe::Kind::map;
    const State identity = reduces ? algorithm_.identity() : State();
    launched_.main = static_cast<int>(recipe_.kernels.size());
    if (sources_.staged.stages[number_].product) {
      add_product(reduces ? identity[0].type() : Halide::Type());
    } else {
      launched_.least_widths = schedule_->tiles(bytes_of({identity}));
      for (const int64_t tile : launched_.least_widths) {
        StageKernel kernel = algorithm_.main();
        add(kernel, schedule_->main(kernel, tile));
      }
    }
    if (!reduces) return;
    launched_.chunk = schedule_->form().chunk;
    launched_.is_plain = algorithm_.is_plain();
    std::vector<ImageParam> heads, tails;
    for (const Expr& plane : identity) launched_.state.push_back(plane.type().bytes());
    for (auto* planes : {&heads, &tails}) {
      for (const Expr& plane : identity) planes->push_back(buffer(plane.type(), 2));
    }
    for (ImageParam& plane : heads) plane.dim(0).set_min(Expr()).dim(1).set_min(Expr());
    const Planes all_tails(tails.begin(), tails.end());
    if (schedule_->form().has_blocks) {
      StageKernel merge = algorithm_.merge(all_tails);
      launched_.merge = add(merge, schedule_->later(merge));
    }
    StageKernel finish =
        algorithm_.finish({heads.begin(), heads.end()}, all_tails, tails[0].dim(1).extent());
    launched_.finish = add(finish, schedule_->later(finish));
  }

 private:
  void add_product(Halide::Type state) {
    launched_.whole_rows = true;
    launched_.least_widths = {1};
    const auto row_at = [&](const Expr& position) { return algorithm_.row_at(position); };
    StageKernel kernel;
    kernel.output = tiled_product(sources_, number_, {row_at, state}, job_.target);
    add(kernel, {});
  }

  void add_scatter() {
    launched_.scatters = true;
    launched_.main = add(algorithm_.scatter(), {});
    std::vector<ImageParam> copies;
    for (const Expr& plane : algorithm_.identity(true)) {
      launched_.state.push_back(plane.type().bytes());
      buffer(plane.type(), 2);  // a finish takes heads too
    }
    for (const Expr& plane : algorithm_.identity(true)) copies.push_back(buffer(plane.type(), 2));
    StageKernel collect = algorithm_.collect({copies.begin(), copies.end()});
    launched_.finish = add(collect, schedule_->later(collect));
  }

  // Halide names its own values with a letter and a number.
  [[nodiscard]] std::string next_name() const { return "in_" + std::to_string(arguments_.size()); }

  ImageParam buffer(Halide::Type type, int rank) {
    ImageParam made(type, rank, next_name());
    for (int d = 0; d < rank; ++d) made.dim(d).set_min(0);
    arguments_.push_back(made);
    return made;
  }

  Expr scalar() {
    const Halide::Param<int32_t> made(next_name());
    arguments_.push_back(made);
    return made;
  }

  void declare(Declared<int32_t>& value) { value = {scalar()}; }
  void declare(Declared<parameters::Ints<>>& ints) { ints = {buffer(Halide::Int(32), 1)}; }

  StageInput declare() {
    for (const formula::Extent& extent : sources_.graph().program.extents) {
      const Expr given = scalar();
      sources_.extents.push_back(extent.is_constant() ? static_cast<int32_t>(*extent.given)
                                                      : given);
    }
    sources_.first_row = scalar();
    for (const int number : launched_.reads) {
      const Recipe::Tensor& tensor = recipe_.tensors[number];
      ImageParam rows = buffer(Halide::Int(core::info(tensor.type).bits()), 2);
      rows.dim(1).set_stride(sources_.product(std::span(tensor.shape).subspan(tensor.row_axes)));
      sources_.tensors[number] = rows;
    }
    parameters::Stage<Declared> in;
    std::apply([&](auto&... each) { (declare(each), ...); }, in.all());
    return {in.offsets, in.order, in.indexed, in.tails, in.base};
  }

  int add(const StageKernel& kernel, const Directives& directives) {
    if (layout_.width) {
      const auto width = static_cast<int32_t>(*layout_.width);
      kernel.output.output_buffers()[0].dim(0).set_bounds(0, width);
      for (auto& plane : kernel.output.output_buffers()) plane.dim(1).set_stride(width);
    }
    Lowered lowered = lower_kernel(kernel.output, arguments_, job_.symbol, job_.target, directives);
    recipe_.kernels.push_back({kernels_.add(std::move(lowered)), ""});
    return static_cast<int>(recipe_.kernels.size()) - 1;
  }

  const FormulaJob& job_;
  size_t number_;
  Recipe& recipe_;
  DistinctKernels& kernels_;
  Recipe::Stage& launched_;
  Sources sources_;
  StageLayout layout_;
  std::unique_ptr<StageSchedule> schedule_;
  std::vector<Halide::Argument> arguments_;
  StageAlgorithm algorithm_;
};

}  // namespace

Recipe lower_formula(const FormulaJob& job, DistinctKernels& kernels) {
  const formula::Staged staged =
      formula::cut_into_stages(job.program, !job.target.has_gpu_feature());
  Recipe recipe = staged.recipe;
  recipe.backend = job.backend;
  for (size_t number = 0; number < staged.stages.size(); ++number)
    StageCompiler(job, staged, number, recipe, kernels).run();
  return recipe;
}

CompiledFormula compile_formula(const FormulaJob& job) {
  DistinctKernels kernels;
  Recipe recipe = lower_formula(job, kernels);
  const std::vector<Code> code = kernels.generate();
  for (const Code& each : code) {
    for (Recipe::Kernel& kernel : recipe.kernels) {
      if (kernel.name == each.host.name) kernel.source = each.gpu_source;
    }
  }
  return {module_of(code, job.symbol, job.target), std::move(recipe)};
}

}  // namespace segfold::gen
