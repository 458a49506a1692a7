// Inside the runtime a failure is an exception; guard() turns it into a status at the C boundary.
#pragma once

#include <exception>
#include <new>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/exec/float_mode.hpp"
#include "segfold/segfold.h"

namespace segfold::core {

class Error : public std::runtime_error {
 public:
  Error(segfold_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] segfold_status status() const { return status_; }

 private:
  segfold_status status_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

inline constexpr const char* kDropHint = " (drop_large_ids drops such rows)";

// The first id or offset that is out of order, or too large. MPI restates it for the whole ids.
struct BadId {
  const char* name;
  bool decreases;
  int64_t position;
  int64_t value;
  int64_t bound;  // the value before it if it decreases, or else num_segments

  [[nodiscard]] std::string text() const {
    if (decreases) {
      return concat(name, " must not decrease, but at position ", position, " go from ", bound,
                    " to ", value);
    }
    return concat(name, " must be below num_segments, ", bound, ", but position ", position,
                  " holds ", value, kDropHint);
  }
};

struct BadIdError : Error {
  explicit BadIdError(const BadId& id) : Error(SEGFOLD_INVALID_DATA, id.text()), id(id) {}
  BadId id;
};

// By value, so that string literals decay and messages share instantiations.
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void fail(segfold_status status, Parts... parts) {
  throw Error(status, concat(parts...));
}

// This thread's latest message.
const char* last_error() noexcept;

// What this thread's latest failure was about, if it was a BadIdError.
std::optional<BadId> last_bad_id() noexcept;

// Records "subject: message" as this thread's latest message, and returns the status.
segfold_status report(segfold_status status, const char* subject, const char* message,
                      std::optional<BadId> id = {}) noexcept;

// Every call enters through here, which also keeps the caller's float mode out.
template <class Body>
segfold_status guard(const char* subject, Body&& body) noexcept {
  const DefaultFloatMode float_mode;
  try {
    body();
    return SEGFOLD_OK;
  } catch (const BadIdError& error) {
    return report(error.status(), subject, error.what(), error.id);
  } catch (const Error& error) {
    return report(error.status(), subject, error.what());
  } catch (const std::bad_alloc&) {
    return report(SEGFOLD_OUT_OF_MEMORY, subject, "out of memory");
  } catch (const std::exception& error) {
    return report(SEGFOLD_INTERNAL_ERROR, subject, error.what());
  }
}

}  // namespace segfold::core
