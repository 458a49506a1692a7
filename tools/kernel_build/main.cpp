// The program behind `segfold build` and segfold_add_kernel(). launcher.sh starts it.
#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "tools/kernel_build/build.hpp"
#include "tools/kernel_build/toolchain.hpp"

namespace {

using segfold::build::Flags;

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

void add_signature(CLI::App& app, Flags& flags) {
  app.add_option("operator,--operator,--formula", flags.op,
                 "Such as segment_max, or a formula's file. With --reducer, an operator is "
                 "unsorted_segment, segment or csr_segment")
      ->required();
  app.add_option("--name", flags.name, "The C function, library and header")->required();
  app.add_option(
         "--type", flags.type,
         "Of the first input, such as float32; of a formula's inputs, as in float32,mask=bool")
      ->required();
  app.add_option("--shape", flags.shapes,
                 "Such as '?,256', or 'scalar'; once for each input, in order (default: any)")
      ->allow_extra_args(false);
  app.add_option("--id-type", flags.id_type,
                 "Of ids, offsets and indices (default: int32 or int64)");
  app.add_option("--out-type", flags.out_type,
                 "Of counts and positions (default: either), or a wider one for a sum or a mean");
  app.add_flag("--weights")
      ->description("Scale the rows; --weights=TYPE if they lack the result's type")
      ->each([&flags](const std::string& text) { flags.weights = text; });
  app.add_flag("--indices", flags.indices, "Reduce data[indices] without building it");
  app.add_option("--ids", flags.ids, "Fix the segment ids, from a .npy file")->type_name("FILE");
  app.add_option("--reducer", flags.reducers,
                 "A C++ file that defines segfold::make_reducer; for a formula, NAME=FILE")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

void add_formula(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("A formula's");
  const auto add_list = [&](const char* flag, std::vector<std::string>& list, const char* about) {
    app.add_option(flag, list, about)->delimiter(',')->allow_extra_args(false);
  };
  add_list("--extents", flags.extents, "Fix axes, or the ranges of ids, as in h=4,d=16");
  add_list("--gradient", flags.gradient, "The inputs whose gradients NAME_backward gives");
  add_list("--grouped", flags.grouped, "The ids that come with an order and offsets");
}

void add_options(CLI::App& app, Flags& flags) {
  app.option_defaults()->group(
      "The operator's options; give ? (as in --skip-nan=?) for a parameter");
  for (const segfold::core::Option& option : segfold::core::kOptions) {
    if (segfold::core::OptionId(option) == "axis") continue;  // it shares the flag of `axes`
    const std::string name = segfold::tools::flag_of(option);
    segfold::build::Flag& value = flags.options[option];
    if (option.kind == segfold::core::Option::Kind::flag) {
      const std::string about = option.about;
      app.add_flag(name, about)->each([&value](const std::string& text) { value = text; });
    } else {
      app.add_option(name, value, option.about);
    }
  }
  app.get_option("--num-segments")->description("Rows of the result (default: ?)");
}

void add_compilation(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Compilation");
  app.add_option("--device", flags.device, "Where it runs (default: cpu)")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--target", flags.targets,
                 "Halide targets, such as arm-64-linux (default: this machine's instruction set)")
      ->delimiter(',')
      ->allow_extra_args(false);
  auto* variant = app.add_option(
      "--variant", flags.variant,
      "Force a stock variant, one such as gather:tile=64,chunk=256, or a formula's knobs");
  auto* schedule = app.add_option("--schedule", flags.schedule, "A formula's schedule")
                       ->type_name("FILE")
                       ->excludes(variant);
  app.add_option("--tuning", flags.tuning, "Compile the winner in a file from `segfold tune`")
      ->type_name("FILE")
      ->excludes(variant, schedule);
  app.add_option("--emit", flags.emit, "Also write the lowered code, assembly or PTX")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"stmt", "assembly", "ptx"}));
  app.add_option("--cross-cxx", flags.cross_cxx,
                 "The C++ compiler for --target (default for ARM: aarch64-linux-gnu-g++)");
  app.add_option("--depfile", flags.depfile, "List the reducer's headers there, for Make or Ninja")
      ->type_name("FILE");
  app.add_option("-o,--output", flags.output, "The folder for the results (default: .)")
      ->type_name("FOLDER");
  app.add_option("--part", flags.part)->needs(variant)->group("");
  app.add_option("--stages", flags.stages)->delimiter(',')->allow_extra_args(false)->group("");
}

}  // namespace

int main(int argc, char** argv) try {
  // A write past `ulimit -f` then fails like any other, and leaves no temporary file.
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc == 4 && std::string_view(argv[1]) == "--preprocess") {  // for `segfold tune`
    segfold::build::preprocess_reducer(argv[2], argv[3]);
    return 0;
  }
  if (argc >= 5 && std::string_view(argv[1]) == "--request") {  // see tools::compiler_command()
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    segfold::build::build_kernel({.name = "part",
                                  .reducers = {argv + 5, argv + argc},
                                  .targets = {argv[4]},
                                  .part = argv[3],
                                  .request = argv[2]});
    return 0;
  }
  CLI::App app("Compile a named kernel: libNAME.a, NAME.h, NAME.hpp and NAME.json.",
               "segfold build");
  Flags flags;
  add_signature(app, flags);
  add_formula(app, flags);
  add_options(app, flags);
  add_compilation(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (flags.part) prctl(PR_SET_PDEATHSIG, SIGKILL);
  segfold::build::build_kernel(flags);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "segfold: %s\n", error.what());
  return kFailure;
}
