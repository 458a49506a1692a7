// Lets ctypes ask the stand-in driver which streams it has been given.
#include "tests/gpu/recording_driver.hpp"

namespace recording = segfold::test::recording;

// Reports each call since the last time, with the ordinal of its context's device.
extern "C" void take_events(void (*report)(const char* function, int device, void* stream)) {
  for (const recording::Event& event : recording::take_events()) {
    report(event.function.c_str(), event.context == recording::primary_context(0) ? 0 : 1,
           event.stream);
  }
}
