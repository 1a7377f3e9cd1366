#include <memory>

#include <fmt/format.h>
#include <freexl.h>
#include <sys/mman.h>

#include "cellfill/error.h"
#include "file/plugin.h"
#include "lake/extract/relations.h"

namespace cellfill {

CELLFILL_IMPORT(freexl, freexl_close);
CELLFILL_IMPORT(freexl, freexl_get_cell_value);
CELLFILL_IMPORT(freexl, freexl_get_worksheet_name);
CELLFILL_IMPORT(freexl, freexl_get_worksheets_count);
CELLFILL_IMPORT(freexl, freexl_open);
CELLFILL_IMPORT(freexl, freexl_open_ods);
CELLFILL_IMPORT(freexl, freexl_select_active_worksheet);
CELLFILL_IMPORT(freexl, freexl_worksheet_dimensions);

namespace {

void require_success(bool is_successful) {
  if (!is_successful)
    throw Error("the workbook is corrupt, encrypted or of an unsupported version.",
                "Save it again as xlsx.");
}

std::string format_cell(const FreeXL_CellValue& cell) {
  if (cell.type == FREEXL_CELL_INT) return std::to_string(cell.value.int_value);
  if (cell.type == FREEXL_CELL_DOUBLE) return fmt::format("{:.15g}", cell.value.double_value);
  return cell.type == FREEXL_CELL_NULL || cell.value.text_value == nullptr ? ""
                                                                           : cell.value.text_value;
}

}  // namespace

std::vector<Sheet> read_xls_or_ods(std::string_view bytes, bool is_ods) {
  // FreeXL opens only a path.
  const int descriptor = memfd_create("workbook", MFD_CLOEXEC);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(descriptor, "w"), fclose);
  require_success(file && fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                  fflush(file.get()) == 0);
  const void* handle = nullptr;
  const int status = (is_ods ? freexl_open_ods : freexl_open)(
      fmt::format("/proc/self/fd/{}", descriptor).c_str(), &handle);
  const std::unique_ptr<const void, int (*)(const void*)> workbook(handle, freexl_close);
  unsigned sheet_count = 0;
  require_success(status == FREEXL_OK &&
                  freexl_get_worksheets_count(handle, &sheet_count) == FREEXL_OK);

  std::vector<Sheet> sheets(sheet_count);
  for (unsigned index = 0; index < sheet_count; ++index) {
    const char* name = nullptr;
    unsigned row_count = 0;
    unsigned short column_count = 0;
    require_success(freexl_get_worksheet_name(handle, index, &name) == FREEXL_OK &&
                    freexl_select_active_worksheet(handle, index) == FREEXL_OK &&
                    freexl_worksheet_dimensions(handle, &row_count, &column_count) == FREEXL_OK &&
                    std::size_t{row_count} * column_count < 100'000'000);
    sheets[index].name = name == nullptr ? "" : name;
    for (unsigned row = 0; row < row_count; ++row) {
      for (unsigned short column = 0; column < column_count; ++column) {
        FreeXL_CellValue cell;
        if (freexl_get_cell_value(handle, row, column, &cell) != FREEXL_OK) continue;
        if (std::string text = format_cell(cell); !text.empty())
          sheets[index].at({row, column}) = std::move(text);
      }
    }
  }
  return sheets;
}

}  // namespace cellfill
