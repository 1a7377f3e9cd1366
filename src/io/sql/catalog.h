#pragma once

#include "io/sql/connection.h"

// What a database declares about its tables, and the SQL expressions that follow from it.
namespace cellfill {

inline constexpr std::string_view kEvidenceTableName = "cellfill_evidence";

struct SqlColumn {
  std::string name;
  std::string cast_type;     // PostgreSQL's type without its length, as SQL. Empty for SQLite.
  std::string arrow_format;  // Empty for a type that is only copied, such as an array or JSON.
  std::size_t max_length = SIZE_MAX;  // In characters.
  bool is_writable = true;            // False for a generated column, and for part of the key.
  bool accepts_any_text = true;       // False for an enum and the like: only its own values fit.

  // The expression for the column's value in the table `t`, in the form of an SqlValue.
  [[nodiscard]] std::string format_read_expression() const;
  // Converts an expression of that form back to the column's type.
  [[nodiscard]] std::string format_cast(const std::string& expression) const;
};

struct SqlTableName {
  std::string schema;
  std::string name;
  std::string display_name;  // With the schema, unless the name alone denotes the table.
  bool is_base_table;        // Neither a view nor a partition of another table.

  [[nodiscard]] std::string quote() const {
    return quote_identifier(schema) + '.' + quote_identifier(name);
  }
};

struct SqlTable : SqlTableName {
  std::vector<SqlColumn> columns;
  std::vector<SqlColumn> key;  // The primary key, else SQLite's rowid. Empty without either.
  bool is_key_rowid = false;
  std::string order_clause;  // Empty without a key.
  // Equal for two sessions only if their keys denote the same rows: the server and table in
  // PostgreSQL, and for a rowid the schema version, which VACUUM changes.
  std::string identity;

  // The expression for the key of a row of `t`, as a JSON array.
  [[nodiscard]] std::string format_key_expression() const;
  // The condition that a row of `t` has the key that `row_key` evaluates to.
  [[nodiscard]] std::string format_key_condition(std::string_view row_key) const;
};

// The tables and views that the user can read, in name order.
std::vector<SqlTableName> list_tables(Connection& connection);

// `name` is NAME or SCHEMA.NAME, in any letter case if that is unambiguous, or empty for the only
// table. Throws Error, with the names to choose from.
SqlTableName find_table(Connection& connection, const std::string& name);

SqlTable describe_table(Connection& connection, const SqlTableName& name);

}  // namespace cellfill
