#include <algorithm>
#include <map>

#include "cellfill/cellfill.h"
#include "python/bindings.h"

namespace cellfill::python {
namespace {

// Registers a Python exception for `CppError`, whose message names options by their keywords.
template <typename CppError>
nb::handle bind_error(nb::module_& module, const char* name, nb::handle base) {
  const std::string qualified_name = std::string("cellfill._core.") + name;
  // The translator uses this reference for the life of the process.
  PyObject* const type = PyErr_NewException(qualified_name.c_str(), base.ptr(), nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr(name) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void* python_type) {
        try {
          std::rethrow_exception(exception);
        } catch (const CppError& error) {
          const std::string message = format_message(error.what(), error.get_option_references());
          auto* const exception_type = static_cast<PyObject*>(python_type);
          if constexpr (std::same_as<CppError, CheckError>) {
            const nb::tuple arguments =
                nb::make_tuple(nb::str(message.c_str()), Summary(error.get_summary()));
            PyErr_SetObject(exception_type, arguments.ptr());
          } else {
            PyErr_SetString(exception_type, message.c_str());
          }
        }
      },
      type);
  return type;
}

}  // namespace

std::string format_keyword(std::string_view flag) {
  static const std::map<std::string_view, std::string_view> irregular_keywords{
      {"--column", "columns"},
      {"--exact-only", "exact_only=True"},
      {"--fill-all", "fill_all=True"},
      {"--no-header", "header=False"},
      {"--no-order", "use_order=False"},
      {"--rate", "rates"},
      {"--type", "types"}};
  const auto entry = irregular_keywords.find(flag);
  std::string keyword(entry == irregular_keywords.end() ? flag.substr(2) : entry->second);
  std::ranges::replace(keyword, '-', '_');
  return '`' + keyword + '`';
}

std::string format_message(std::string_view message, std::span<const OptionReference> references) {
  std::string text;
  std::size_t copied_size = 0;
  for (const auto& [flag, offset] : references) {
    if (offset < copied_size) continue;
    const std::string_view separator = message.substr(copied_size, offset - copied_size);
    text += copied_size > 0 && separator == " " ? " and " : separator;
    text += format_keyword(flag);
    copied_size = offset + flag.size();
    const std::string_view rest = message.substr(copied_size);
    const std::size_t closing_quote = rest.find('"', 2);
    if (rest.starts_with(" \"") && closing_quote != std::string_view::npos) {
      text.insert(text.size() - 1, '=' + std::string(rest.substr(1, closing_quote)));
      copied_size += closing_quote + 1;
    }
  }
  return text += message.substr(copied_size);
}

void bind_errors(nb::module_& module) {
  // The translator that is registered last runs first.
  const nb::handle base = bind_error<Error>(module, "Error", PyExc_Exception);
  bind_error<UsageError>(module, "UsageError", base);
  bind_error<CheckError>(module, "CheckError", base);
}

}  // namespace cellfill::python
