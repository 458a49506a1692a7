#include "runtime/python/borrowed.hpp"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "runtime/cuda/library.hpp"
#include "runtime/schema/types.hpp"

namespace segfold::python {
namespace {

// DLPack's code for a format of the struct module. NumPy marks an unaligned array with '='.
std::optional<uint8_t> type_code(std::string_view format) {
  if (format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
  if (format.size() != 1) return std::nullopt;
  const auto among = [&](std::string_view codes) {
    return std::ranges::find(codes, format[0]) != codes.end();
  };
  if (among("fde")) return kDLFloat;
  if (among("ilqhb")) return kDLInt;
  if (among("ILQHB")) return kDLUInt;
  if (among("?")) return kDLBool;
  return std::nullopt;
}

// These references are never given back: static destructors run after the interpreter has gone.
struct Torch {
  nb::handle tensor;
  nb::handle parameter;
  DLPackDLTensorFromPyObjectNoSync view = nullptr;
};

// All null until the program has imported PyTorch.
const Torch& torch() {
  static Torch found;
  if (found.tensor.is_valid()) return found;
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!module.is_valid() || !nb::hasattr(module, "nn")) return found;
  found.parameter = nb::getattr(module.attr("nn"), "Parameter").release();
  found.tensor = nb::getattr(module, "Tensor").release();
  const nb::object api = nb::getattr(found.tensor, "__dlpack_c_exchange_api__", nb::none());
  if (const nb::capsule capsule = nb::borrow<nb::capsule>(api); nb::isinstance<nb::capsule>(api)) {
    found.view = static_cast<DLPackExchangeAPI*>(capsule.data())->dltensor_from_py_object_no_sync;
  }
  return found;
}

}  // namespace

bool view_plain(nb::handle array, DLTensor& view) {
  const Torch& known = torch();
  if (known.view == nullptr || !(array.type().is(known.tensor) || array.type().is(known.parameter)))
    return false;
  const bool has_failed = known.view(array.ptr(), &view) != 0;
  if (has_failed) PyErr_Clear();
  return !has_failed && (view.device.device_type == kDLCPU || view.device.device_type == kDLCUDA);
}

nb::object wanted_of(nb::handle arrays) {
  nb::list wanted;
  for (int position = 0; const nb::handle array : arrays) {
    if (DLTensor view{}; !array.is_none()) {
      if (!view_plain(array, view)) return nb::none();
      if (array.attr("requires_grad").is(Py_True)) wanted.append(position);
    }
    ++position;
  }
  return nb::tuple(wanted);
}

bool Borrowed::try_tensor(nb::handle array) try {
  release();
  if (!view_plain(array, tensor_) || tensor_.device.device_type != kDLCPU ||
      tensor_.data == nullptr || tensor_.ndim > SEGFOLD_MAX_RANK) {
    return false;
  }
  int64_t elements = 1;  // up to the last
  for (int axis = 0; axis < tensor_.ndim; ++axis) {
    shape_[axis] = tensor_.shape[axis];
    strides_[axis] = tensor_.strides[axis];
    elements += (shape_[axis] - 1) * strides_[axis];
  }
  tensor_.shape = shape_.data();
  tensor_.strides = strides_.data();
  owner_ = array.attr("untyped_storage")();
  const auto start = nb::cast<uintptr_t>(owner_.attr("data_ptr")());
  const auto end = reinterpret_cast<uintptr_t>(tensor_.data) + tensor_.byte_offset +
                   elements * (tensor_.dtype.bits / 8);
  return start != 0 && end <= start + nb::cast<size_t>(owner_.attr("nbytes")()) &&
         array.attr("is_neg")().is(Py_False);
} catch (const nb::python_error&) {
  return false;  // its storage is only a stand-in
}

bool Borrowed::try_buffer(nb::handle array, bool writable) {
  release();
  if (PyObject_GetBuffer(array.ptr(), &buffer_, writable ? PyBUF_RECORDS : PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  return describe_buffer();
}

bool Borrowed::describe_buffer() {
  const std::optional<uint8_t> code = type_code(buffer_.format);
  if (!code) return false;
  // The library refuses a larger rank before it reads any extent.
  for (int axis = 0; axis < std::min(buffer_.ndim, SEGFOLD_MAX_RANK); ++axis) {
    shape_[axis] = buffer_.shape[axis];
    strides_[axis] = buffer_.strides[axis] / buffer_.itemsize;
    if (shape_[axis] > 1 && buffer_.strides[axis] % buffer_.itemsize != 0) return false;
  }
  tensor_ = {.data = buffer_.buf,
             .device = {kDLCPU, 0},
             .ndim = buffer_.ndim,
             .dtype = {*code, static_cast<uint8_t>(8 * buffer_.itemsize), 1},
             .shape = shape_.data(),
             .strides = strides_.data()};
  return true;
}

void Borrowed::take(nb::object loan, bool writable) {
  if (nb::isinstance<nb::tuple>(loan)) {
    const auto type = core::find_type(nb::cast<const char*>(loan[1]));
    if (!type || !try_buffer(loan[0], writable)) throw nb::type_error("unreadable array");
    tensor_.dtype = core::info(*type).dlpack();
    return;
  }
  // The capsule is kept and not consumed, so its own destructor gives the tensor back.
  release();
  owner_ = std::move(loan);
  const void* managed = PyCapsule_GetPointer(owner_.ptr(), "dltensor");
  if (managed == nullptr) nb::raise_python_error();
  tensor_ = static_cast<const DLManagedTensor*>(managed)->dl_tensor;
  restore_negative_strides();
  // DLPack gives managed memory the id 0, but the call's stream is on the GPU that allocated it.
  if (tensor_.device.device_type == kDLCUDAManaged && tensor_.data != nullptr) {
    constexpr int kDeviceOrdinal = 9;  // CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    cuda::call("cuPointerGetAttribute", static_cast<void*>(&tensor_.device.device_id),
               kDeviceOrdinal, reinterpret_cast<unsigned long long>(tensor_.data));
  }
}

// CuPy divides a byte stride by the element's size as an unsigned number, which loses its sign.
void Borrowed::restore_negative_strides() {
  const int64_t bytes = tensor_.dtype.bits / 8;
  if (tensor_.strides == nullptr || bytes == 0 || tensor_.ndim > SEGFOLD_MAX_RANK) return;
  for (int axis = 0; axis < tensor_.ndim; ++axis) {
    const uint64_t wrapped = static_cast<uint64_t>(tensor_.strides[axis]) * bytes;
    strides_[axis] = static_cast<int64_t>(wrapped) / bytes;
  }
  tensor_.strides = strides_.data();
}

void Borrowed::release() {
  if (buffer_.obj != nullptr) PyBuffer_Release(&buffer_);
}

}  // namespace segfold::python
