#pragma once

#include <string>

namespace cellfill {

// Loads libcellfill_NAME.so from the library's directory, and returns the address of `symbol` in it
// or in a library that it links. A plug-in keeps a large dependency out of the start-up time of the
// runs that do not use it. Throws Error.
void* load_plugin_symbol(const std::string& name, const char* symbol);

// Converts to a pointer to a plug-in's function or variable. A function can be called through it.
template <typename Symbol>
struct ImportedSymbol {
  Symbol* (*load_address)();

  operator Symbol*() const { return load_address(); }  // NOLINT(*-explicit-*)
};

}  // namespace cellfill

// In namespace cellfill, hides the C symbol `name` behind an object that loads `plugin` on first
// use. cmake/plugins.cmake lists the plug-ins.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is also a declarator.
#define CELLFILL_IMPORT(plugin, name)                                              \
  inline constexpr ImportedSymbol<decltype(::name)> name {                         \
    [] {                                                                           \
      static void* const address = ::cellfill::load_plugin_symbol(#plugin, #name); \
      return reinterpret_cast<decltype(&::name)>(address);                         \
    }                                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)
