#include "cellfill/cellfill.h"
#include "io/sql/table_update.h"

namespace cellfill {

DatabaseChange undo(const std::string& database, const std::string& table) try {
  if (!is_database(database))
    throw Error("this is not a database.", "Name a SQLite file or a postgresql:// URL.");
  TableUpdate update(database, table);
  DatabaseChange change = update.undo_last_run();
  update.commit();
  return change;
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  throw error.in_file(database);
}

}  // namespace cellfill
