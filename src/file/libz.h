#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "file/plugin.h"

namespace cellfill {

CELLFILL_IMPORT(zlib, crc32_combine);
CELLFILL_IMPORT(zlib, crc32_z);
CELLFILL_IMPORT(zlib, deflate);
CELLFILL_IMPORT(zlib, deflateEnd);
CELLFILL_IMPORT(zlib, deflateInit2_);
CELLFILL_IMPORT(zlib, inflate);
CELLFILL_IMPORT(zlib, inflateEnd);
CELLFILL_IMPORT(zlib, inflateInit2_);
CELLFILL_IMPORT(zlib, inflateReset);

}  // namespace cellfill
