// segfold-formula-compiler. compiler.hpp says what it reads and writes.
#include <sys/prctl.h>

#include <csignal>
#include <iostream>

#include "generators/compiler/compiler.hpp"
#include "generators/compiler/formula.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/jit/file.hpp"

int main() {
  using namespace segfold;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    const jit::Request request = jit::decode_request(jit::File(STDIN_FILENO, "stdin").read());
    const gen::FormulaJob job{"formula", jit::program_of(request), request.backend,
                              gen::stock_target(request.backend), request.knobs};
    gen::DistinctKernels kernels;
    core::Recipe recipe = gen::lower_formula(job, kernels);
    const jit::File object = jit::File::in_memory();
    gen::module_for(recipe, kernels, job.target)
        .compile({{Halide::OutputFileType::object,
                   "/proc/self/fd/" + std::to_string(object.descriptor())}});
    jit::File(STDOUT_FILENO, "stdout").write(jit::encode({recipe, object.read()}));
    return EXIT_SUCCESS;
  } catch (const formula::Mistake& mistake) {
    std::cerr << mistake.what();
    return jit::kMistakeStatus;
  } catch (const Halide::Error& error) {
    std::cerr << error.what();
  } catch (const std::exception& error) {
    std::cerr << error.what();
  }
  return EXIT_FAILURE;
}
