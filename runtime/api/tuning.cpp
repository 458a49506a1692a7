// The C interface: tuning files.
#include "runtime/api/stock.hpp"

using namespace segfold;

std::shared_ptr<const core::Tuning> api::tuning_of(const segfold_options* /*options*/) {
  return nullptr;
}

segfold_status segfold_tuning_load(const char* /*path*/, segfold_tuning** /*tuning*/) {
  return core::report(SEGFOLD_NOT_BUILT, "segfold_tuning_load", "tuning files are not built");
}

void segfold_tuning_free(segfold_tuning* /*tuning*/) {}
