// The controls of a stand-in libcuda.so.1, which records calls, or else runs kernels. A program
// that links it gets it from dlopen() too, even on a machine with a real driver.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/gpu/ptx/interpreter.hpp"

namespace segfold::test::recording {

inline constexpr int kDevices = 2;

// A call that loads, launches, allocates, frees, copies or waits.
struct Event {
  std::string function;
  CUcontext context;  // the current one
  CUstream stream;
  std::vector<uint64_t> pointers;  // a launch's 64-bit arguments
};

// The events since the last call.
std::vector<Event> take_events();

CUcontext primary_context(int ordinal);

// This thread's stack of contexts.
std::vector<CUcontext>& context_stack();

int live_allocations();

int live_pools();

// From now on, launches run on the interpreter in ptx/ and no event is kept. SEGFOLD_PTX_SEED
// chooses the order of threads.
void interpret();

// Those of the interpreter since the last call.
extern "C" void segfold_take_counts(ptx::Counts* counts);

// Until the next call, kernels are interpreted with each `text` in their PTX replaced.
void plant_fault(const std::string& text, const std::string& replacement);

// After `successes` more calls, `function` fails once.
void inject_failure(const std::string& function, CUresult result, int successes = 0);

// As cudaDeviceReset() on each device: what was loaded becomes invalid, and pools stay. Also
// forgets the events and any injected failure.
void reset();

}  // namespace segfold::test::recording
