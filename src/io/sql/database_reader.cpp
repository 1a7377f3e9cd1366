#include "io/sql/database_reader.h"

#include <filesystem>

#include "io/arrow/arrow_table.h"
#include "io/sql/database_output.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr auto kSqliteExtensions = std::to_array<std::string_view>({".db", ".sqlite", ".sqlite3"});

class DatabaseReader final : public ArrowReader {
 public:
  DatabaseReader(const std::shared_ptr<const TableSnapshot>& snapshot, std::string location)
      : ArrowReader(snapshot, nullptr), snapshot_(snapshot), location_(std::move(location)) {}

  [[nodiscard]] bool is_column_usable(std::size_t column) const override {
    return !snapshot_->get_table().columns[column].arrow_format.empty();
  }

  [[nodiscard]] bool can_store_value(const CellPatch& cell) const override {
    if (cell.column >= names_.size()) return true;
    const SqlColumn& column = snapshot_->get_table().columns[cell.column];
    return column.is_writable && (column.accepts_any_text || cell.is_seen_value) &&
           (cell.text.size() <= column.max_length ||
            decode_utf8(cell.text).size() <= column.max_length) &&
           ArrowReader::can_store_value(cell);
  }

  [[nodiscard]] std::unique_ptr<TableOutput> create_native_output(
      const std::string& path, const AccessLimit& /*limit*/) const override {
    const std::string extension = normalize_text(std::filesystem::path(path).extension().string());
    if (!is_database(path) && !std::ranges::contains(kSqliteExtensions, extension)) return nullptr;
    return create_database_output(*this, *snapshot_, location_, path);
  }

 private:
  std::shared_ptr<const TableSnapshot> snapshot_;
  std::string location_;
};

std::unique_ptr<Connection> open_reading_connection(const std::string& location) {
  std::unique_ptr<Connection> connection = open_connection(location);
  connection->begin_transaction(false);
  return connection;
}

std::unique_ptr<TableReader> read_database_table(const std::string& location,
                                                 const std::string& table_name,
                                                 std::size_t max_cell_count) {
  const std::unique_ptr<Connection> connection = open_reading_connection(location);
  const SqlTable table = describe_table(*connection, find_table(*connection, table_name));
  return std::make_unique<DatabaseReader>(
      std::make_shared<const TableSnapshot>(*connection, table,
                                            (max_cell_count / table.columns.size()) + 1),
      location);
}

}  // namespace

std::unique_ptr<TableReader> open_database_table(const std::string& location,
                                                 const std::string& table_name) {
  return read_database_table(location, table_name, INT64_MAX - 1);
}

void for_each_database_table(
    const std::string& location, std::size_t max_cell_count,
    const std::function<void(const std::string&,
                             const std::function<std::unique_ptr<TableReader>()>&)>& visit) {
  const std::vector<SqlTableName> tables = list_tables(*open_reading_connection(location));
  for (const SqlTableName& table : tables) {
    if (!table.is_base_table || table.name == kEvidenceTableName) continue;
    visit(table.display_name,
          [&] { return read_database_table(location, table.display_name, max_cell_count); });
  }
}

}  // namespace cellfill
