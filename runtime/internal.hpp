// All that the tools and Python may use of the runtime's insides. They choose and run variants and
// formulas that no library holds, which the C interface cannot say.
#pragma once

#include "runtime/dispatch/execute.hpp"
#include "runtime/exec/borrowing.hpp"
#include "runtime/exec/cores.hpp"
#include "runtime/exec/openmp.hpp"
#include "runtime/exec/scratch.hpp"
#include "runtime/exec/threads.hpp"
#include "runtime/formula/extents.hpp"
#include "runtime/formula/prepared.hpp"
#include "runtime/ids/grouping.hpp"
#include "runtime/named/checks.hpp"
#include "runtime/plans/segment.hpp"
#include "runtime/plans/truth.hpp"
#include "runtime/tuning/file.hpp"
