// The SQLite plug-in.
#include <sqlite3.h>

#include <array>
#include <charconv>

#include "base/hash.h"
#include "cellfill/error.h"
#include "io/sql/connection.h"

namespace cellfill {
namespace {

using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

// The SQL function cellfill_hash(text).
void compute_text_hash(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(arguments[0]));
  const std::string_view view(text, sqlite3_value_bytes(arguments[0]));
  sqlite3_result_int64(context, static_cast<std::int64_t>(hash_text(view)));
}

template <typename Number>
Number parse_number(std::string_view text) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

class SqliteConnection final : public Connection {
 public:
  SqliteConnection(const std::string& path, int lock_timeout_milliseconds) {
    // A read-only connection could not roll back the journal that a killed writer has left.
    sqlite3* database = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &database,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(database);
    check_status(status);
    sqlite3_busy_timeout(database, lock_timeout_milliseconds);
    sqlite3_create_function(database, "cellfill_hash", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, nullptr,
                            compute_text_hash, nullptr, nullptr);
  }

  [[nodiscard]] Dialect get_dialect() const override { return Dialect::sqlite; }

  void begin_transaction(bool writes) override {
    Connection::execute(writes ? "PRAGMA foreign_keys = ON" : "PRAGMA query_only = ON");
    Connection::execute("BEGIN");
  }

  std::size_t execute(const std::string& sql, const std::vector<std::string>& parameters,
                      const std::function<void(SqlRow)>& visit) override {
    const Statement statement = prepare_statement(sql);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const std::string name = '$' + std::to_string(i + 1);
      bind_value(statement, sqlite3_bind_parameter_index(statement.get(), name.c_str()),
                 {SqlValue::Type::text, parameters[i]});
    }
    std::vector<SqlValue> row(sqlite3_column_count(statement.get()));
    std::vector<NumberBuffer> buffers(row.size());
    while (check_status(sqlite3_step(statement.get())) == SQLITE_ROW) {
      for (std::size_t c = 0; c < row.size(); ++c)
        row[c] = read_value(sqlite3_column_value(statement.get(), static_cast<int>(c)), buffers[c]);
      visit(row);
    }
    return sqlite3_changes64(database_.get());
  }

  void insert_rows(const std::string& quoted_name, std::size_t column_count,
                   std::span<const SqlValue> values) override {
    std::string sql = "INSERT INTO " + quoted_name + " VALUES (?";
    for (std::size_t c = 1; c < column_count; ++c) sql += ",?";
    const Statement statement = prepare_statement(sql + ')');
    for (; !values.empty(); values = values.subspan(column_count)) {
      for (std::size_t c = 0; c < column_count; ++c)
        bind_value(statement, static_cast<int>(c) + 1, values[c]);
      check_status(sqlite3_step(statement.get()));
      sqlite3_reset(statement.get());
    }
  }

 private:
  using NumberBuffer = std::array<char, 32>;

  int check_status(int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    const std::string message = sqlite3_errmsg(database_.get());
    if (status == SQLITE_BUSY || status == SQLITE_LOCKED)
      throw Error("a lock timed out: " + message + '.', kLockTimeoutRemedy);
    if (status == SQLITE_CONSTRAINT)
      throw Error("a new value violates a constraint: " + message + '.', kConstraintRemedy);
    throw Error("SQLite reports: " + message + '.',
                "Check the file's permissions, the free disk space and PRAGMA integrity_check.");
  }

  Statement prepare_statement(const std::string& sql) {
    sqlite3_stmt* statement = nullptr;
    check_status(sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr));
    return {statement, sqlite3_finalize};
  }

  void bind_value(const Statement& statement, int index, const SqlValue& value) {
    using enum SqlValue::Type;
    sqlite3_stmt* const target = statement.get();
    if (value.type == null) {
      check_status(sqlite3_bind_null(target, index));
    } else if (value.type == integer) {
      check_status(sqlite3_bind_int64(target, index, parse_number<std::int64_t>(value.text)));
    } else if (value.type == real) {
      check_status(sqlite3_bind_double(target, index, parse_number<double>(value.text)));
    } else {
      check_status(sqlite3_bind_text64(target, index, value.text.empty() ? "" : value.text.data(),
                                       value.text.size(), SQLITE_STATIC, SQLITE_UTF8));
    }
  }

  static SqlValue read_value(sqlite3_value* value, NumberBuffer& buffer) {
    using enum SqlValue::Type;
    const auto format_number = [&](auto number) {
      return std::string_view(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), number).ptr);
    };
    const int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return {integer, format_number(sqlite3_value_int64(value))};
    if (type == SQLITE_FLOAT) return {real, format_number(sqlite3_value_double(value))};
    const void* bytes = type == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);
    return {type == SQLITE_BLOB ? blob : text,
            std::string_view(static_cast<const char*>(bytes), sqlite3_value_bytes(value))};
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
};

}  // namespace
}  // namespace cellfill

extern "C" CELLFILL_API cellfill::Connection* cellfill_connect(const std::string& path,
                                                               int lock_timeout_milliseconds) {
  return new cellfill::SqliteConnection(path, lock_timeout_milliseconds);
}
