#include "generators/kernels/generator.hpp"

namespace segfold::gen {

using Halide::Expr;
using Halide::Target;

namespace {

// Halide's command line reports only its own errors.
[[noreturn]] void refuse_subject(const char* why) {
  throw Halide::CompileError(why);  // NOLINT(bugprone-std-exception-baseclass)
}

}  // namespace

core::StateLayout layout_of(const Reducer& reducer) {
  core::StateLayout layout{};
  for (const Expr& value : reducer.identity) layout.bytes[layout.planes++] = value.type().bytes();
  return layout;
}

int bytes_of(const Reducer& reducer) {
  int bytes = 0;
  for (const Expr& value : reducer.identity) bytes += value.type().bytes();
  return bytes;
}

Elements Subject::elements() const {
  return {variant.type, context.fixed.mode ? Expr(*context.fixed.mode) : mode,
          has_native_half(context.target)};
}

Reducer Subject::reducer() const {
  switch (variant.family) {
    case core::Family::extreme: return extreme(elements());
    case core::Family::sum: return sum(elements());
    case core::Family::prod: return product(elements());
    case core::Family::truth: return truth(elements());
    // equal_count and search both count.
    default: return total(counts_in_16_bits(variant) ? Halide::UInt(16) : Halide::Int(32));
  }
}

Reducer Subject::copy_reducer() const {
  // One id may take every row, and a scatter has no chunks to keep the chain of additions short.
  const bool wide = !context.target.has_gpu_feature();
  return variant.family == core::Family::sum ? sum(elements(), wide) : reducer();
}

void Joint::choose(const std::string& family, const std::string& type, const std::string& variant) {
  const auto known = core::find_name<core::Family>(family).value_or(core::Family::formula);
  const Selection selection{on_gpu() ? core::Backend::cuda : core::Backend::baseline, known,
                            parse_types(type)};
  for (const VariantSpec& row : read_table(stock_table(), selection)) {
    for (const StageSpec& stage : stages_of(row)) {
      if (row.name != variant || !is(stage.stage)) continue;
      subject.variant = row;
      subject.stage = stage;
      return;
    }
  }
  refuse_subject(
      "family=, type= and variant= must name a row of the kernel table that has this stage");
}

Expr Joint::width_of(Halide::OutputImageParam buffer) const {
  if (!fixed().width) return buffer.dim(0).extent();
  buffer.dim(0).set_extent(*fixed().width);
  return *fixed().width;
}

void Joint::align(Halide::OutputImageParam buffer, int first_outer_dimension) const {
  if (!on_gpu() || knobs().vector == 0) return;
  const int step = knobs().vector / buffer.type().bytes();
  buffer.set_host_alignment(knobs().vector);
  for (int d = first_outer_dimension; d < buffer.dimensions(); ++d) {
    buffer.dim(d).set_stride(buffer.dim(d).stride() / step * step);
  }
}

Schedule& Joint::schedule_for(const Expr& width, int state_bytes) {
  const Layout layout{core::info(subject.variant.type).bytes, state_bytes, width,
                      subject.variant.strategy == core::Strategy::fold && !subject.stage.is_cut,
                      is(core::Stage::accumulate)};
  schedule_ = on_gpu() ? gpu_schedule(knobs(), layout, subject.context.target)
                       : cpu_schedule(knobs(), layout, subject.context.target);
  return *schedule_;
}

Halide::ImageParam Joint::from_zero(Halide::ImageParam buffer) {
  for (int d = 0; d < buffer.dimensions(); ++d) buffer.dim(d).set_min(0);
  return buffer;
}

void Joint::direct_alone(const Halide::Pipeline& pipeline) const {
  const Directives& directives = schedule_->directives;
  if (!directives.strict_floats) {
    refuse_subject("atomics need Segfold's own step after Halide: use segfold build");
  }
  if (!subject.context.target.has_feature(Target::StrictFloat)) {
    refuse_subject("the target must have strict_float, or NaN would be lost");
  }
  direct(pipeline, directives, on_gpu());
}

Lowered Joint::lower(Halide::Internal::AbstractGenerator& generator,
                     const std::string& name) const {
  const Halide::Pipeline pipeline = generator.build_pipeline();
  std::vector<Halide::Argument> arguments;
  for (const auto& argument : generator.arginfos()) {
    if (argument.dir != Halide::Internal::ArgInfoDirection::Input) continue;
    const Halide::Parameter input = generator.input_parameter(argument.name).front();
    arguments.emplace_back(
        input.name(),
        input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar,
        input.type(), input.dimensions(), Halide::ArgumentEstimates());
  }
  return lower_kernel(pipeline, arguments, name, subject.context.target, schedule_->directives);
}

}  // namespace segfold::gen
