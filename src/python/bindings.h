#pragma once

#include <string>
#include <string_view>

#include <nanobind/nanobind.h>

#include "cellfill/arrow.h"
#include "cellfill/option_reference.h"

// The extension cellfill._core. The package around it has the documented interface.
namespace cellfill::python {

namespace nb = nanobind;

// Returns the Python keyword for a command-line flag, in backticks. It is an OptionFormatter.
std::string format_keyword(std::string_view flag);
// As replace_options with format_keyword, and a flag's quoted argument joins its keyword:
// --column "age" becomes `columns="age"`.
std::string format_message(std::string_view message, std::span<const OptionReference> references);

void bind_errors(nb::module_& module);
void bind_options(nb::module_& module);
void bind_results(nb::module_& module);
// Makes the library read and write Parquet through cellfill._parquet.
void use_pyarrow_for_parquet();

// These follow Arrow's PyCapsule interface. They take ownership of their argument's content.
nb::capsule create_stream_capsule(ArrowArrayStream& stream);

template <typename Struct>
void move_from_capsule(const nb::handle& capsule, const char* name, Struct* out) {
  auto* const source = static_cast<Struct*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (source == nullptr) throw nb::python_error();
  *out = *source;
  source->release = nullptr;
}

}  // namespace cellfill::python
