// Calls a generated kernel, on the calling thread or on a GPU's stream.
#pragma once

#include <HalideRuntime.h>

#include <array>
#include <cstring>
#include <exception>
#include <span>
#include <utility>

#include "runtime/exec/catalog.hpp"
#include "runtime/exec/gpu.hpp"
#include "runtime/schema/parameters.hpp"

namespace segfold::core {

// Keeps a GPU current for a scope. Does nothing for the CPU.
class OnDevice {
 public:
  OnDevice(Gpu* gpu, int ordinal) : gpu_(gpu) {
    if (gpu_ != nullptr) gpu_->enter(ordinal);
  }
  ~OnDevice() {
    if (gpu_ != nullptr) gpu_->leave();
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  Gpu* gpu_;
};

// A part of the workspace, known before the workspace is.
struct Slice {
  size_t offset = 0;
};

// Where one call runs.
struct Run {
  Gpu* gpu;
  Queue queue;
  std::byte* workspace;
  uint32_t mode;

  template <class T = std::byte>
  [[nodiscard]] T* at(Slice slice) const {
    return reinterpret_cast<T*>(workspace + slice.offset);
  }

  // Copies between the host and this device, and waits.
  void read(void* host, const void* device, size_t bytes) const;
  void write(void* device, const void* host, size_t bytes) const;
};

// One dimension of a buffer. The stride may exceed int32 only where the extent is 1.
struct Extent {
  int64_t extent;
  int64_t stride = 1;
  int64_t first = 0;
};

// Rows of accumulators. Plane k of a tuple state follows planes 0 to k - 1, of `capacity` each.
struct StateRows {
  std::byte* base;
  const StateLayout* layout;
  int64_t capacity;
  int64_t width;
  int64_t rows;
  int64_t stride;
  int64_t offset = 0;

  [[nodiscard]] StateRows part(int64_t row, int64_t count, int64_t column, int64_t columns) const {
    return {base, layout, capacity, columns, count, stride, offset + row * stride + column};
  }
  // Dense rows as one.
  [[nodiscard]] StateRows flat() const {
    return {base, layout, capacity, rows * width, 1, rows * width, offset};
  }
  // The first plane, which is all of a stock reducer's state.
  [[nodiscard]] std::byte* data() const { return base + offset * layout->bytes[0]; }
};

// Neither this nor a Scalar has a default, so a launch cannot leave one out.
template <int kRank>
struct Buffer {
  Buffer(const void* data, int bytes, const Extent (&all)[kRank])  // NOLINT(*-c-arrays)
      : data(data), bytes(bytes), extents(std::to_array(all)) {}
  Buffer(const int32_t* data, int64_t count) : Buffer(data, 4, {{count}}) {}

  const void* data;
  int bytes;
  std::array<Extent, kRank> extents;
};

template <class T>
struct Scalar {
  Scalar(auto value) : value(static_cast<T>(value)) {}  // NOLINT(google-explicit-constructor)
  T value;
};

// Collects a kernel's arguments in order, as Halide takes them.
class Launch {
 public:
  // Uninitialised until used: clearing them all would cost a tiny call more than its kernel does.
  union Argument {
    Argument() {}  // NOLINT(modernize-use-equals-default)
    uint64_t scalar;
    struct {
      halide_buffer_t buffer;
      std::array<halide_dimension_t, 4> dimensions;
    } tensor;
  };

  // Both arrays have room for the arguments and one more.
  Launch(const Run& run, const Kernel& kernel, Argument* storage, void** arguments)
      : run_(run), kernel_(kernel), storage_(storage), arguments_(arguments) {
    arguments_[count_++] = static_cast<void*>(&self_);
  }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  template <class T>
  void add(Scalar<T> scalar) {
    std::memcpy(&storage_[count_].scalar, &scalar.value, sizeof(T));
    arguments_[count_] = &storage_[count_].scalar;
    ++count_;
  }

  template <int kRank>
  void add(const Buffer<kRank>& given) {
    auto& [buffer, dimensions] = storage_[count_].tensor;
    halide_dimension_t* dimension = dimensions.data();
    buffer = {.device = 0,
              .device_interface = nullptr,
              .host = const_cast<uint8_t*>(static_cast<const uint8_t*>(given.data)),
              .flags = flags_,
              .type = halide_type_t(halide_type_int, 8 * given.bytes),
              .dimensions = kRank,
              .dim = dimension,
              .padding = nullptr};
    for (const Extent& e : given.extents) {
      *dimension++ = {static_cast<int32_t>(e.first), static_cast<int32_t>(e.extent),
                      static_cast<int32_t>(e.stride)};
    }
    arguments_[count_++] = &buffer;
  }

  // The kernel numbers its columns and rows from these.
  void add(const StateRows& rows, int64_t column = 0, int64_t row = 0) {
    std::byte* plane = rows.base;
    for (const int bytes : std::span(rows.layout->bytes, rows.layout->planes)) {
      add(Buffer<2>(plane + rows.offset * bytes, bytes,
                    {{rows.width, 1, column}, {rows.rows, rows.stride, row}}));
      plane += rows.capacity * bytes;
    }
  }

  void add_all(const auto& inputs) {
    std::apply([&](const auto&... each) { (add(each), ...); }, inputs.all());
  }

  // No output may be empty.
  void begin_outputs() { flags_ = halide_buffer_flag_device_dirty; }

  // Only a GPU's launch can throw.
  void run() {
    kernel_.call(arguments_);
    if (failure_) std::rethrow_exception(failure_);
  }

  // For the host half of a GPU kernel.
  void start(const Grid& grid) noexcept;

 private:
  const Run& run_;
  const Kernel& kernel_;
  Argument* storage_;
  void** arguments_;
  Launch* self_ = this;  // Halide's user context
  int count_ = 0;
  uint64_t flags_ = 0;
  std::exception_ptr failure_;
};

// What a launch gives for each kind of parameter.
template <template <int> class Kind, int kRank>
Buffer<kRank> given(Kind<kRank>*);
template <std::integral T>
Scalar<T> given(T*);
const StateRows& given(const void*);
template <class Kind>
using Given = decltype(given(std::declval<Kind*>()));

template <template <template <class> class> class Parameters>
void launch(const Run& run, const Kernel& kernel, const Parameters<Given>& inputs,
            const auto&... outputs) {
  constexpr size_t kMost = 2 * kMaxPlanes + 8;
  std::array<Launch::Argument, kMost> storage;
  std::array<void*, kMost> arguments;
  Launch launch(run, kernel, storage.data(), arguments.data());
  launch.add_all(inputs);
  launch.add(Scalar<uint32_t>(run.mode));
  launch.begin_outputs();
  (launch.add(outputs), ...);
  launch.run();
}

}  // namespace segfold::core
