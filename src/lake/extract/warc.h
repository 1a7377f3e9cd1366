#pragma once

#include "lake/extract/byte_stream.h"
#include "lake/extract/documents.h"

namespace cellfill {

// Calls `visit` for each HTML page of a WARC file. Throws Error at the first corrupt record.
void for_each_warc_page(ByteStream& stream, const std::function<void(LakeDocument)>& visit);

}  // namespace cellfill
