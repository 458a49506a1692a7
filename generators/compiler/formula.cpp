#include "generators/compiler/formula.hpp"

#include "generators/algorithms/ordered.hpp"
#include "generators/algorithms/stage.hpp"
#include "generators/compiler/listing.hpp"
#include "generators/kernels/generator.hpp"
#include "schedules/cpu/product.hpp"
#include "schedules/table/formula_rows.hpp"

namespace segfold::gen {
namespace {

using core::Recipe;
using core::Strategy;
using Halide::Expr;
using Halide::ImageParam;

// The inputs of a kernel, in order. No name comes from the formula.
class Arguments {
 public:
  ImageParam buffer(Halide::Type type, int rank) {
    ImageParam made(type, rank, next_name());
    for (int d = 0; d < rank; ++d) made.dim(d).set_min(0);
    all.push_back(made);
    return made;
  }

  template <class T = int32_t>
  Expr scalar() {
    const Halide::Param<T> made(next_name());
    all.push_back(made);
    return made;
  }

  std::vector<ImageParam> planes(const State& like) {
    std::vector<ImageParam> made;
    for (const Expr& plane : like) made.push_back(buffer(plane.type(), 2));
    return made;
  }

  template <template <template <class> class> class Parameters>
  Parameters<Declared> declare(const State& like = {}) {
    Parameters<Declared> in;
    std::apply([&](auto&... each) { (declare(each, like), ...); }, in.all());
    return in;
  }

  void call_last(const std::string& name) { names[all.back().name] = name; }

  std::vector<Halide::Argument> all;
  std::map<std::string, std::string> names;  // for people

 private:
  // Halide names its own values with a letter and a number.
  [[nodiscard]] std::string next_name() const { return "in_" + std::to_string(all.size()); }

  void declare(Declared<int32_t>& value, const State& /*like*/) { value = {scalar()}; }
  void declare(Declared<parameters::Ints<>>& ints, const State& /*like*/) {
    ints = {buffer(Halide::Int(32), 1)};
  }
  void declare(std::vector<ImageParam>& made, const State& like) { made = planes(like); }
};

// Joins the algorithms of a stage's kernels to their schedules, and compiles each.
class StageCompiler {
 public:
  StageCompiler(const FormulaJob& job, const formula::Staged& staged, size_t number, Recipe& recipe,
                DistinctKernels& kernels)
      : job_(job),
        recipe_(recipe),
        kernels_(kernels),
        number_(number),
        stage_(staged.stages[number]),
        launched_(recipe.stages[number]),
        sources_{staged, job.reducers, has_native_half(job.target), on_gpu()},
        width_(width_of(staged, number)),
        input_(declare()),
        algorithm_(sources_, number, input_) {}

  void run() {
    const bool reduces = launched_.kind != Recipe::Kind::map;
    const formula::Graph& graph = sources_.graph();
    sizes_ = {job_.target.natural_vector_size<uint8_t>(), 4};
    const auto computes = [&](formula::Id id) {
      sizes_.value = std::max<int>(sizes_.value, core::info(graph[id].type).bytes);
    };
    for (const formula::Id own : stage_.reductions) computes(graph[own].operands[0]);
    if (!reduces) computes(stage_.value);
    launched_.whole_rows = width_.has_value() || stage_.product;
    if (launched_.kind == Recipe::Kind::scan) return add_scan();
    if (launched_.kind == Recipe::Kind::sort) return add_sort();
    if (reduces) {
      launched_.state = layout_of(algorithm_.reducer());
      launched_.copy = layout_of(algorithm_.reducer(true));
      launched_.is_plain = algorithm_.is_plain();
      sizes_.state = bytes_of(algorithm_.reducer());
    }
    const VariantSpec* last = nullptr;
    bool scatters = false;
    for (const VariantSpec& row : rows_for(sources_.staged, number_, job_.backend, sizes_)) {
      if (row.strategy == Strategy::scatter && !job_.scatters) continue;
      scatters |= row.strategy == Strategy::scatter;
      const bool is_twin = last != nullptr && last->knobs == row.knobs;
      launched_.variants.push_back({to_string(row.knobs), row.strategy, row.when, plan_knobs(row),
                                    is_twin ? launched_.variants.back().main : add_main(row)});
      if (on_gpu() && launched_.kind == Recipe::Kind::segments)
        launched_.variants.back().complete = add_complete(row);
      launched_.variants.back().settings = print(settings_of(sources_.staged, number_, row));
      last = &row;
    }
    if (!reduces) return;
    if (stage_.lifts_first) launched_.lift = add_lift();
    launched_.merge = add_merge(algorithm_.reducer());
    if (scatters) launched_.collect = add_collect();
    if (scatters || !launched_.is_plain || launched_.kind == Recipe::Kind::dense)
      launched_.finish = add_finish();
  }

  // Without the kernels that only join or copy states.
  [[nodiscard]] std::string listing() const {
    std::string text = "# " + launched_.text + '\n';
    const auto list = [&](const std::string& title, int kernel) {
      if (kernel >= 0) text += "## " + title + '\n' + loops_.at(kernel) + '\n';
    };
    list("its elements", launched_.lift);
    std::set<int> listed;
    for (const Recipe::Variant& row : launched_.variants) {
      if (listed.insert(row.main).second) list(launched_.line + row.settings, row.main);
    }
    if (!launched_.finishes_flat) list("its results", launched_.finish);
    return text;
  }

 private:
  [[nodiscard]] std::string name_of(const formula::Axes& axes) const {
    std::string name;
    for (const int axis : axes)
      name += (name.empty() ? "" : "_") + sources_.graph().axes[axis].name;
    return name;
  }

  StageInput declare() {
    for (const formula::Extent& extent : sources_.graph().program.extents) {
      const Expr given = arguments_.scalar();
      arguments_.call_last(extent.name.substr(extent.name.rfind(' ') + 1) + "_extent");
      sources_.extents.push_back(extent.is_constant() ? static_cast<int32_t>(*extent.given)
                                                      : given);
    }
    sources_.first_row = arguments_.scalar();
    arguments_.call_last("first_row");
    for (const int number : launched_.reads) {
      const Recipe::Tensor& tensor = recipe_.tensors[number];
      ImageParam rows = arguments_.buffer(Halide::Int(core::info(tensor.type).bits()), 2);
      rows.dim(1).set_stride(sources_.product(std::span(tensor.shape).subspan(tensor.row_axes)));
      arguments_.call_last(tensor.name);
      sources_.tensors[number] = rows;
      aligned_[rows.name()] = alignment_of(recipe_, number);
    }
    auto in = arguments_.declare<parameters::Stage>();
    size_t next = arguments_.all.size() - std::tuple_size_v<decltype(in.all())>;
    for (const char* name :
         {"order", "begin", "end", "ids", "has_order", "count", "first", "fresh"})
      arguments_.names[arguments_.all[next++].name] = std::string("rows.") + name;
    for (ImageParam ints : {in.begin, in.end, in.ids}) ints.dim(0).set_min(Expr());
    return {in.index, in.begin, in.end, in.ids, in.indexed, in.count, in.first, in.fresh};
  }

  [[nodiscard]] bool on_gpu() const { return job_.target.has_gpu_feature(); }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Knobs knobs, const Layout& layout) const {
    if (const int block = value_of(stage_.asked, formula::Setting::block)) knobs.block = block;
    return on_gpu() ? gpu_schedule(knobs, layout, job_.target)
                    : cpu_schedule(knobs, layout, job_.target);
  }

  int add_product() {
    const auto row_at = [&](const Expr& position) { return algorithm_.row_at(position); };
    const Halide::Type state = launched_.kind == Recipe::Kind::map
                                   ? Halide::Type()
                                   : algorithm_.reducer().identity[0].type();
    return add(tiled_product(sources_, number_, {row_at, state}, job_.target), arguments_,
               *schedule({}, {}));
  }

  [[nodiscard]] Expr width() const {
    return width_ ? Expr(static_cast<int32_t>(*width_)) : sources_.product(launched_.columns);
  }

  [[nodiscard]] Layout layout() const {
    return {.data_bytes = sizes_.value,
            .state_bytes = sizes_.value,
            .width = width(),
            .loaded_ranges = launched_.kind == Recipe::Kind::segments,
            .inputs = {""},
            .is_formula = true};
  }

  // The planes after the first have its bounds.
  void in_whole_rows(std::vector<Halide::OutputImageParam> planes) const {
    for (Halide::OutputImageParam& plane : planes) plane.dim(1).set_stride(width());
    planes[0].dim(0).set_bounds(0, width());
  }

  int add(StageKernel kernel, const Arguments& arguments, Schedule& how) {
    kernel.fold      ? how.fold(*kernel.fold)
    : kernel.scatter ? how.scatter(*kernel.scatter)
                     : how.map(kernel);
    for (Nested& nested : kernel.nested) how.nested(nested);
    how.directives.splits_gathers = !on_gpu();
    return add(kernel.output, arguments, how);
  }

  int add_main(const VariantSpec& row) {
    if (stage_.product) return add_product();
    if (stage_.lifts_first && row.strategy == Strategy::gather)
      return add_fold_of_lifted(row.knobs);
    const auto how = schedule(row.knobs, layout());
    const StageForm form{row.knobs.chunk, how->lanes(), how->scatter_form()};
    const StageKernel kernel =
        row.strategy == Strategy::scatter ? algorithm_.scatter(form) : algorithm_.main(form);
    if (width_ || kernel.scatter) in_whole_rows(kernel.output.output_buffers());
    if (kernel.scatter) kernel.output.output_buffers()[0].dim(1).set_min(0);
    return add_row(row, kernel, arguments_, *how);
  }

  int add_complete(const VariantSpec& row) {
    Arguments own = arguments_;
    std::vector<ImageParam> tails = own.planes(algorithm_.reducer().identity);
    for (ImageParam& plane : tails) plane.dim(0).set_min(Expr());
    const auto how = schedule(row.knobs, layout());
    const StageKernel kernel = algorithm_.complete(
        {row.knobs.chunk, how->lanes()}, {tails.begin(), tails.end()}, tails[0].dim(1).extent());
    if (width_) in_whole_rows(kernel.output.output_buffers());
    return add_row(row, kernel, own, *how);
  }

  // A GPU's row that has vectors needs aligned tensors.
  int add_row(const VariantSpec& row, const StageKernel& kernel, const Arguments& arguments,
              Schedule& how) {
    if (on_gpu() && row.knobs.vector > 0) {
      how.directives.aligned = aligned_;
      for (const Halide::OutputImageParam& plane : kernel.output.output_buffers())
        how.directives.aligned[plane.name()] =
            std::gcd(row.knobs.vector / sizes_.value * plane.type().bytes(), 16);
    }
    return add(kernel, arguments, how);
  }

  int add_lift() {
    Layout window = layout();
    window.is_window = true;
    const StageKernel kernel = algorithm_.lift();
    in_whole_rows(kernel.output.output_buffers());
    return add(kernel, arguments_,
               *schedule(map_knobs(sources_.staged, number_, stage_.along, sizes_), window));
  }

  int add_fold_of_lifted(const Knobs& knobs) {
    Arguments own;
    const auto in = own.declare<parameters::Lifted>(algorithm_.reducer().identity);
    own.scalar<uint32_t>();
    Fold heads = fold(accumulate(algorithm_.reducer(), {in.rows.begin(), in.rows.end()},
                                 {in.first, in.count}, {in.begin, in.end}, knobs.chunk),
                      {.count = knobs.lanes, .has_room = true, .stores_ranges = true});
    in_whole_rows({in.rows.begin(), in.rows.end()});
    in_whole_rows(heads.output.output_buffers());
    heads.output.output_buffers()[0].dim(1).set_min(0);
    const auto how = schedule(knobs, layout());
    how->fold(heads);
    return add(heads.output, own, *how);
  }

  // These take what an operator's do, so that the plans can launch either.
  int add_merge(const Reducer& reducer) {
    Arguments own;
    const auto in = own.declare<parameters::Merge>(reducer.identity);
    own.scalar<uint32_t>();
    Update merged = merge(reducer, {in.source.begin(), in.source.end()},
                          in.source[0].dim(1).extent(), {in.begin, in.end}, in.chunk, in.stride);
    const auto how = schedule({}, {.state_bytes = sizes_.value});
    how->merge(merged);
    return add(merged.output, own, *how);
  }

  int add_collect() {
    Arguments own;
    const auto in = own.declare<parameters::Collect>(algorithm_.reducer(true).identity);
    own.scalar<uint32_t>();
    Fold state = fold(collect(algorithm_.reducer(true), algorithm_.reducer(),
                              {in.copies.begin(), in.copies.end()}, in.copies[0].dim(1).extent()),
                      {});
    const auto how = schedule({.tile = 4096, .in_cache = 1}, {.data_bytes = 8, .state_bytes = 8});
    how->fold(state);
    return add(state.output, own, *how);
  }

  int add_finish() {
    Arguments own = arguments_;
    std::vector<ImageParam> states = own.planes(algorithm_.reducer().identity);
    for (ImageParam& plane : states) plane.dim(0).set_min(Expr()).dim(1).set_min(Expr());
    const StageKernel kernel = algorithm_.finish({states.begin(), states.end()});
    Layout rows = layout();
    Knobs knobs{.vector = on_gpu() ? 0 : sizes_.vector};
    if (launched_.finishes_flat) {
      rows.width = states[0].dim(0).extent();
    } else if (width_ && !on_gpu()) {
      in_whole_rows({states.begin(), states.end()});
      in_whole_rows(kernel.output.output_buffers());
      knobs = map_knobs(sources_.staged, number_, direction(sources_.graph(), {}, stage_.columns),
                        sizes_);
    }
    return add(kernel, own, *schedule(knobs, rows));
  }

  int add(InPlace kernel, const Arguments& arguments) {
    in_whole_rows(kernel.output.output_buffers());
    kernel.output.output_buffers()[0].dim(1).set_min(0);
    const auto how = schedule({}, {.state_bytes = 8, .width = width()});
    how->in_place(kernel);
    return add(kernel.output, arguments, *how);
  }

  // A map of the stage's width.
  int add_map(const StageKernel& kernel, const Arguments& arguments, formula::Along along) {
    in_whole_rows(kernel.output.output_buffers());
    const Knobs knobs = on_gpu() ? Knobs() : map_knobs(sources_.staged, number_, along, sizes_);
    return add(kernel, arguments, *schedule(knobs, layout()));
  }

  int add_advance(const Reducer& reducer, Strategy strategy) {
    Arguments own = arguments_;
    const auto in = own.declare<parameters::Advance>();
    const Steps steps{in.slots, in.first, in.stride, in.steps, in.start, in.choice};
    return add(strategy == Strategy::scatter ? advance_by_slots(algorithm_.reducer(), steps)
               : on_gpu()                    ? advance_in_runs(reducer, steps, width())
               : width_ == 1                 ? advance_in_lanes(reducer, steps)
                                             : advance_in_order(reducer, steps),
               own);
  }

  void add_scan() {
    const Reducer reducer = labelled(algorithm_.reducer());
    launched_.state = layout_of(reducer);
    launched_.lift = add_map(algorithm_.scan_lift(), arguments_, stage_.along);
    launched_.variants = {{.main = add_advance(reducer, Strategy::gather)}};
    if (launched_.key >= 0 && !on_gpu())
      launched_.variants.push_back({.main = add_advance(reducer, Strategy::scatter)});

    const formula::Along plain = direction(sources_.graph(), {}, stage_.columns);
    StageKernel clear;
    define(clear.output(clear.x, clear.item), reducer.identity);
    launched_.clear = add_map(clear, arguments_, plain);
    Reducer backwards = reducer;
    backwards.combine = [&](const State& a, const State& b) { return reducer.combine(b, a); };
    if (!on_gpu()) launched_.merge = add_merge(backwards);

    Arguments own = arguments_;
    std::vector<ImageParam> states = own.planes(reducer.identity);
    for (ImageParam& plane : states) plane.dim(1).set_min(Expr()).set_stride(width());
    const auto result = [&](const Expr& x, const Expr& position) {
      return algorithm_.scanned({states.begin(), states.end()}, x, position);
    };
    if (on_gpu()) {
      const auto row_at = [&](const Expr& position) { return algorithm_.row_at(position); };
      launched_.finish =
          add(put_rows(result, row_at, sources_.product(launched_.rows), width()), own);
      return;
    }
    StageKernel finish;
    finish.output(finish.x, finish.item) = result(finish.x, finish.item);
    launched_.finish = add_map(finish, own, plain);
  }

  // A CPU's needs no kernel.
  void add_sort() {
    if (!on_gpu()) return;
    const Expr count = sources_.product(launched_.rows) * width();
    const Rows order{count, input_.index, input_.indexed, count};
    StageKernel keys{sort_keys(sources_, number_, order, input_.first)};
    launched_.lift = add(keys, arguments_, *schedule({}, {}));
    const auto rank = [&](const Expr&, const Expr& position) {
      return position - input_.begin(inside(input_.ids(position), input_.count));
    };
    InPlace ranks = put_rows(
        rank, [&](const Expr& position) { return order.at(position); }, count, 1);
    const auto how = schedule({}, {});
    how->in_place(ranks);
    launched_.finish = add(ranks.output, arguments_, *how);
  }

  int add(const Halide::Func& output, const Arguments& arguments, Schedule& how) {
    how.directives.rounds_products = how.directives.splits_vectors = on_gpu();
    how.directives.fuses_terms = !sources_.staged.compares;
    Lowered lowered = lower_kernel(output, arguments.all, job_.symbol, job_.target, how.directives);
    if (job_.listing != nullptr) {
      auto names = arguments.names;
      names.insert({{"output", recipe_.tensors[launched_.tensor].name},
                    {".item", launched_.key >= 0 ? "segment" : name_of(stage_.items)},
                    {".rows", name_of(stage_.rows)},
                    {".x", name_of(stage_.columns)},
                    {".step", name_of(stage_.rows)}});
      loops_[static_cast<int>(recipe_.kernels.size())] = listing_of(lowered, names);
    }
    recipe_.kernels.push_back({kernels_.add(std::move(lowered)), ""});
    return static_cast<int>(recipe_.kernels.size()) - 1;
  }

  const FormulaJob& job_;
  Recipe& recipe_;
  DistinctKernels& kernels_;
  size_t number_;
  const formula::Stage& stage_;
  Recipe::Stage& launched_;
  Sources sources_;
  std::optional<int64_t> width_;
  StageSizes sizes_{};
  Arguments arguments_;
  std::map<std::string, int> aligned_;  // as in Directives
  std::map<int, std::string> loops_;    // for a listing, by kernel
  StageInput input_;
  StageAlgorithm algorithm_;
};

}  // namespace

Recipe lower_formula(const FormulaJob& job, DistinctKernels& kernels) {
  const formula::Staged staged =
      formula::scheduled(job.program, !job.target.has_gpu_feature(), job.schedule);
  Recipe recipe = staged.recipe;
  recipe.backend = job.backend;
  for (size_t number = 0; number < staged.stages.size(); ++number) {
    StageCompiler compiler(job, staged, number, recipe, kernels);
    compiler.run();
    if (job.listing != nullptr) *job.listing += compiler.listing();
  }
  return recipe;
}

Halide::Module module_for(Recipe& recipe, const DistinctKernels& kernels,
                          const Halide::Target& target) {
  const std::vector<Code> code = kernels.generate();
  for (const Code& each : code) {
    for (Recipe::Kernel& kernel : recipe.kernels) {
      if (kernel.name == each.host.name) kernel.source = each.gpu_source;
    }
  }
  return module_of(code, "formula", target);
}

}  // namespace segfold::gen
