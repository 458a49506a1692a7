// The wording of a named kernel's header, source and manifest.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "tools/kernel_build/product.hpp"

namespace segfold::build {

using Json = nlohmann::ordered_json;

struct Parameter {
  std::string name;
  std::string c_type;
  std::string about;
  bool is_users = false;     // a user chose the name, so no positional parameter has it
  std::string element = {};  // of a tensor: the T of segfold::Argument<T>
  bool is_grouped = false;   // an id, whose order and offsets follow
};

// A function, which has _workspace_size, _with_workspace and _last_error beside it.
struct EntryPoint {
  std::string name;
  std::vector<Parameter> parameters = {};
  std::vector<std::string> notes = {};  // sentences for the header
  bool sizes_smaller_calls = false;     // its workspace also serves calls with smaller extents
};

// Starts each of the kernel's private symbols, and no other kernel's.
std::string symbol_prefix(const std::string& name);

// A user's name for something, made fit for a comment.
std::string inert(std::string_view name);

// `what` is the operator's name, or "a formula". The first function has the kernel's name.
std::string header_text(std::span<const EntryPoint> functions, std::string_view what,
                        core::Backend backend);

// C++ that defines the modules' tables, and in the namespace sgf_glue, kRegistry and kDevice.
std::string registry_source(std::span<const Module> modules, core::Backend backend);

// C++ that defines the function and its companions. In the namespace `scope`, `description` must
// define kDescription, and `body` must make `arguments` of the parameters p0, p1 and so on.
std::string function_source(const EntryPoint& function, std::string_view scope,
                            std::string_view description, std::string_view body);

// Its name, signature, parameters and workspace.
Json describe(const EntryPoint& function);

// `particulars` add to the fields that every manifest has.
std::string manifest_text(const std::string& name, const Product& product, const Json& particulars);

}  // namespace segfold::build
