#pragma once

#include <zstd.h>

#include "file/plugin.h"

namespace cellfill {

CELLFILL_IMPORT(zstd, ZSTD_CCtx_setParameter);
CELLFILL_IMPORT(zstd, ZSTD_compress2);
CELLFILL_IMPORT(zstd, ZSTD_compressBound);
CELLFILL_IMPORT(zstd, ZSTD_createCCtx);
CELLFILL_IMPORT(zstd, ZSTD_createDCtx);
CELLFILL_IMPORT(zstd, ZSTD_decompressDCtx);
CELLFILL_IMPORT(zstd, ZSTD_decompressStream);
CELLFILL_IMPORT(zstd, ZSTD_freeCCtx);
CELLFILL_IMPORT(zstd, ZSTD_freeDCtx);
CELLFILL_IMPORT(zstd, ZSTD_getFrameContentSize);
CELLFILL_IMPORT(zstd, ZSTD_isError);

}  // namespace cellfill
