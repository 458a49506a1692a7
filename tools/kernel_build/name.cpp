#include "tools/kernel_build/name.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "tools/common/fail.hpp"

namespace segfold::build {
namespace {

using tools::fail;

// The header is for both C and C++.
constexpr std::string_view kKeywords =
    " _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Generic _Imaginary _Noreturn _Static_assert"
    " _Thread_local alignas alignof and and_eq asm auto bitand bitor bool break case catch char"
    " char8_t char16_t char32_t class co_await co_return co_yield compl concept const const_cast"
    " consteval constexpr constinit continue decltype default delete do double dynamic_cast else"
    " enum explicit export extern false float for friend goto if inline int long main mutable"
    " namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected public"
    " register reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast std struct switch template this thread_local throw true try typedef typeid"
    " typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor"
    " xor_eq ";

// Macros of the compiler and the standard headers that a tensor might well be called, and what the
// kernel's own headers say.
constexpr std::string_view kOtherWords =
    " DLTensor EOF I INFINITY NAN NULL complex defined errno i386 imaginary int32_t int64_t linux"
    " size_t stderr stdin stdout unix ";

// What a compiler links unasked or for one flag, what a kernel links, and what Segfold works with.
constexpr std::string_view kLibraryNames =
    " asan atomic c cuda cudart dl gcc gcc_eh gcc_s gcov gomp lsan m mpi omp pthread rt"
    " segfold_mpi tsan ubsan ";

// Standard headers that the compiler cannot be asked about, as it reads C++ without its library.
constexpr std::string_view kOtherHeaders = " cuda_runtime cxxabi stdatomic stdnoreturn tgmath ";

// C's, those that the C++ library includes, and the one that NAME.h does.
constexpr std::array kHeaders = {
    "assert",  "complex",   "ctype",  "errno",          "fenv",   "float",   "inttypes",
    "iso646",  "limits",    "locale", "math",           "setjmp", "signal",  "stdalign",
    "stdarg",  "stdbool",   "stddef", "stdint",         "stdio",  "stdlib",  "string",
    "threads", "time",      "uchar",  "wchar",          "wctype", "libintl", "sched",
    "pthread", "semaphore", "unistd", "segfold/segfold"};

bool is_in(std::string_view words, const std::string& name) {
  return words.find(' ' + name + ' ') != std::string_view::npos;
}

// Only the compiler knows what those headers include and define. A namespace clashes with every
// other use of its name.
void try_in_a_program(const std::string& name, const Toolchain& toolchain) {
  std::string program;
  for (const char* header : kHeaders) {
    program += fmt::format("#if __has_include(<{0}.h>)\n#include <{0}.h>\n#endif\n", header);
  }
  program += fmt::format("#ifdef {0}\n#error {0} is a macro\n#endif\nnamespace {0} {{}}\n", name);
  const TemporaryFolder folder;
  save(folder / (name + ".h"), "#error a standard header has this name\n");
  save(folder / "program.cpp", program);
  toolchain.check(folder / "program.cpp",
                  fmt::format("compile the standard headers beside --name '{}'", name));
}

}  // namespace

bool is_reserved(const std::string& name) {
  const bool is_compilers = name[0] == '_' && (name[1] == '_' || std::isupper(name[1]) != 0);
  return is_compilers || (is_in(kKeywords, name) && name != "std" && name != "main") ||
         is_in(kOtherWords, name) || name.starts_with("segfold_") || name.starts_with("SEGFOLD_");
}

void check_name(const std::string& name, const Toolchain& toolchain) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_word = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (name.empty() || is_digit(name[0]) || !std::ranges::all_of(name, is_word)) {
    fail("--name: '{}' is not a C identifier", name);
  }
  if (name.size() > 100) fail("--name: it has {} characters; the limit is 100", name.size());
  if (is_in(kKeywords, name) || name.starts_with("__")) {
    fail("--name: '{}' is reserved by C or C++, so it is not a C identifier that is free", name);
  }
  if (name == "segfold" || name.starts_with("sgf_")) {
    fail("--name: '{}' is Segfold's own", name);
  }
  // This program links all that a kernel's caller will.
  if (dlsym(RTLD_DEFAULT, name.c_str()) != nullptr) {
    fail("--name: '{}' would replace a symbol of the C library, or of Segfold", name);
  }
  if (is_in(kLibraryNames, name)) fail("--name: lib{0}.a would hide the library -l{0}", name);
  if (is_in(kOtherHeaders, name)) fail("--name: {}.h would hide a standard header", name);
  try_in_a_program(name, toolchain);
}

}  // namespace segfold::build
