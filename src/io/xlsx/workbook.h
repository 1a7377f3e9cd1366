#pragma once

#include <filesystem>

#include "io/sheet.h"
#include "io/xlsx/xlsx_values.h"
#include "io/xlsx/xml_part.h"

namespace cellfill {

// Stores strings contiguously, at a cost of four bytes each. The total length is below 4 GiB.
class StringPool {
 public:
  // Returns the index of `text`. Invalidates the views that get_text() returned.
  std::uint32_t add_text(std::string_view text);
  [[nodiscard]] std::string_view get_text(std::size_t index) const;
  [[nodiscard]] std::size_t size() const { return offsets_.size() - 1; }

 private:
  std::string bytes_;
  std::vector<std::uint32_t> offsets_{0};
};

// The parts of an xlsx file that its sheets share. For one thread at a time. Throws Error.
class Workbook {
 public:
  struct Entry {
    std::string name;
    std::string part;
    bool is_hidden = false;
  };

  explicit Workbook(std::string bytes);

  [[nodiscard]] const std::vector<Entry>& get_sheets() const { return sheets_; }
  // Returns the values of a sheet as a dense grid, in which error cells are empty.
  [[nodiscard]] Sheet read_sheet(const Entry& entry) const;

  [[nodiscard]] const Zip& get_zip() const { return zip_; }
  [[nodiscard]] const std::string& get_workbook_part() const { return workbook_part_; }
  [[nodiscard]] const std::string& get_styles_part() const { return styles_part_; }
  [[nodiscard]] const StringPool& get_shared_strings() const { return shared_strings_; }
  [[nodiscard]] DateSystem get_date_system() const { return date_system_; }
  [[nodiscard]] NumberFormatKind get_format_kind(std::size_t style_index) const;
  // Returns the targets of the relationships of `part` whose type ends with `type_suffix`.
  [[nodiscard]] std::vector<std::string> find_related_parts(const std::string& part,
                                                            std::string_view type_suffix) const;
  // Returns the replacement parts that make the content type agree with a lowercase file
  // `extension` such as ".xlsx". Throws Error if that file type cannot contain the macros.
  [[nodiscard]] std::map<std::string, std::string> convert_content_type(
      std::string_view extension) const;

 private:
  void read_styles();

  Zip zip_;
  std::string workbook_part_;
  std::string styles_part_;
  std::vector<Entry> sheets_;
  StringPool shared_strings_;
  std::vector<NumberFormatKind> format_kinds_;  // By style index.
  DateSystem date_system_;
};

// The name of the part that lists the relationships of `part`.
std::string get_relationships_part(const std::filesystem::path& part);
// Maps the id of each relationship whose type ends with `type_suffix` to its target part.
std::map<std::string, std::string> read_relationships(const Zip& zip,
                                                      const std::filesystem::path& part,
                                                      std::string_view type_suffix);
// Declares the content type of `part` in `types`, the root element of [Content_Types].xml. Returns
// whether that changed it.
bool set_content_type(pugi::xml_node types, const std::string& part,
                      const std::string& content_type);

// Returns the text of a shared or inline string, without its phonetic guides.
std::string read_rich_text(pugi::xml_node item);

}  // namespace cellfill
