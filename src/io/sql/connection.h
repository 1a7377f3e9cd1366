#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellfill {

// One value, as text. Only SQLite has other types than `null` and `text`.
struct SqlValue {
  enum class Type : std::uint8_t { null, integer, real, text, blob };

  Type type = Type::null;
  std::string_view text;
};

using SqlRow = std::span<const SqlValue>;

// A session with a database, for one thread at a time. Destroying it rolls back any open
// transaction. Every call throws Error, without a file name and without the password.
class Connection {
 public:
  enum class Dialect : std::uint8_t { sqlite, postgresql };

  virtual ~Connection() = default;

  [[nodiscard]] virtual Dialect get_dialect() const = 0;
  // Starts a transaction. Without `writes`, it reads one snapshot and can change nothing.
  virtual void begin_transaction(bool writes) = 0;
  // Runs one statement with the text parameters $1, $2 and so on, and passes each row of its result
  // to `visit` as it arrives. Returns the number of rows that it changed.
  virtual std::size_t execute(const std::string& sql, const std::vector<std::string>& parameters,
                              const std::function<void(SqlRow)>& visit) = 0;
  // Appends `values`, in row-major order, to the table `quoted_name`.
  virtual void insert_rows(const std::string& quoted_name, std::size_t column_count,
                           std::span<const SqlValue> values) = 0;

  std::size_t execute(const std::string& sql, const std::vector<std::string>& parameters = {}) {
    return execute(sql, parameters, [](SqlRow) {});
  }
  // The first value of the result, or an empty text.
  std::string query_value(const std::string& sql, const std::vector<std::string>& parameters = {}) {
    std::string value;
    execute(sql, parameters, [&](SqlRow row) { value = row[0].text; });
    return value;
  }
  [[nodiscard]] bool is_sqlite() const { return get_dialect() == Dialect::sqlite; }
};

// The type of a driver plug-in's `cellfill_connect`. The caller owns the result.
using ConnectFunction = Connection*(const std::string& location, int lock_timeout_milliseconds);

inline constexpr const char* kLockTimeoutRemedy =
    "Run again when the other transaction has ended, or raise CELLFILL_LOCK_TIMEOUT (seconds).";
inline constexpr const char* kConstraintRemedy =
    "Leave that column out, or set its bounds or fill = \"never\" in a configuration file.";

// Whether `path` is a URL, or a file with SQLite's header.
bool is_database(const std::string& path);

std::unique_ptr<Connection> open_connection(const std::string& location);

std::string quote_identifier(std::string_view name);

}  // namespace cellfill
