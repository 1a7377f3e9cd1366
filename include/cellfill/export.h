#pragma once

// Exports a declaration from the shared library, whose other symbols are hidden. An exception class
// needs it too, so that its type is the same on both sides of the library boundary.
#define CELLFILL_API __attribute__((visibility("default")))
