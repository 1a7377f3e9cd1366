#include "file/plugin.h"

#include <dlfcn.h>

#include "cellfill/error.h"

namespace cellfill {

void* load_plugin_symbol(const std::string& name, const char* symbol) {
  void* const library = dlopen(("libcellfill_" + name + ".so").c_str(), RTLD_LAZY);
  void* const address = library == nullptr ? nullptr : dlsym(library, symbol);
  if (address == nullptr)
    throw Error("the " + name + " plug-in does not load: " + dlerror(), "Install cellfill again.");
  return address;
}

}  // namespace cellfill
