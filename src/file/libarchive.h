#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "file/plugin.h"

namespace cellfill {

CELLFILL_IMPORT(archive, archive_entry_copy_pathname);
CELLFILL_IMPORT(archive, archive_entry_filetype);
CELLFILL_IMPORT(archive, archive_entry_free);
CELLFILL_IMPORT(archive, archive_entry_new);
CELLFILL_IMPORT(archive, archive_entry_pathname);
CELLFILL_IMPORT(archive, archive_entry_pathname_utf8);
CELLFILL_IMPORT(archive, archive_entry_set_mode);
CELLFILL_IMPORT(archive, archive_error_string);
CELLFILL_IMPORT(archive, archive_filter_bytes);
CELLFILL_IMPORT(archive, archive_format);
CELLFILL_IMPORT(archive, archive_read_data);
CELLFILL_IMPORT(archive, archive_read_free);
CELLFILL_IMPORT(archive, archive_read_new);
CELLFILL_IMPORT(archive, archive_read_next_header);
CELLFILL_IMPORT(archive, archive_read_open);
CELLFILL_IMPORT(archive, archive_read_open_memory2);
CELLFILL_IMPORT(archive, archive_read_support_filter_bzip2);
CELLFILL_IMPORT(archive, archive_read_support_filter_gzip);
CELLFILL_IMPORT(archive, archive_read_support_filter_xz);
CELLFILL_IMPORT(archive, archive_read_support_filter_zstd);
CELLFILL_IMPORT(archive, archive_read_support_format_empty);
CELLFILL_IMPORT(archive, archive_read_support_format_raw);
CELLFILL_IMPORT(archive, archive_read_support_format_tar);
CELLFILL_IMPORT(archive, archive_read_support_format_zip);
CELLFILL_IMPORT(archive, archive_read_support_format_zip_seekable);
CELLFILL_IMPORT(archive, archive_write_add_filter);
CELLFILL_IMPORT(archive, archive_write_close);
CELLFILL_IMPORT(archive, archive_write_data);
CELLFILL_IMPORT(archive, archive_write_free);
CELLFILL_IMPORT(archive, archive_write_header);
CELLFILL_IMPORT(archive, archive_write_new);
CELLFILL_IMPORT(archive, archive_write_open);
CELLFILL_IMPORT(archive, archive_write_set_bytes_per_block);
CELLFILL_IMPORT(archive, archive_write_set_format);
CELLFILL_IMPORT(archive, archive_write_set_options);

}  // namespace cellfill
