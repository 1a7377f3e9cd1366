// The PostgreSQL plug-in.
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "cellfill/error.h"
#include "io/sql/connection.h"

namespace cellfill {
namespace {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr int kChunkRowCount = 1000;
constexpr std::size_t kCopyChunkBytes = 1 << 16;

std::string get_first_line(std::string_view message) {
  std::string line(message.substr(0, message.find('\n')));
  return line.ends_with('.') ? line : line + '.';
}

template <typename Integer>
void append_big_endian(std::string& bytes, Integer value) {
  bytes.append_range(std::bit_cast<std::array<char, sizeof value>>(std::byteswap(value)));
}

class PostgresqlConnection final : public Connection {
 public:
  PostgresqlConnection(const std::string& url, int lock_timeout_milliseconds)
      : lock_timeout_milliseconds_(lock_timeout_milliseconds) {
    // libpq's message for a malformed URL would quote the password.
    PQconninfoOption* const parsed_options = PQconninfoParse(url.c_str(), nullptr);
    if (parsed_options == nullptr) {
      throw Error("the URL is malformed, or has an unknown parameter.",
                  "Write postgresql://USER@HOST:PORT/DATABASE, with % as %25 and a space as %20.");
    }
    PQconninfoFree(parsed_options);
    // The URL overrides the keywords before "dbname", and not those after it.
    const std::array<const char*, 5> keywords{"connect_timeout", "fallback_application_name",
                                              "dbname", "client_encoding"};
    const std::array<const char*, 5> values{std::getenv("PGCONNECT_TIMEOUT") == nullptr ? "30" : "",
                                            "cellfill", url.c_str(), "UTF8"};
    connection_.reset(PQconnectdbParams(keywords.data(), values.data(), 1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) {
      throw Error("cannot connect: " + get_first_line(PQerrorMessage(connection_.get())),
                  "Check the host, the port, the database, the user and the password.");
    }
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  }

  [[nodiscard]] Dialect get_dialect() const override { return Dialect::postgresql; }

  void begin_transaction(bool writes) override {
    Connection::execute(writes ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                               : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    // These fix the text of each value, and the row order of a table without a key.
    Connection::execute(
        "SELECT set_config(name, value, true) FROM (VALUES ('DateStyle', 'ISO'), "
        "('TimeZone', 'GMT'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'), "
        "('synchronize_seqscans', 'off'), ('max_parallel_workers_per_gather', '0'), "
        "('lock_timeout', $1)) AS setting (name, value)",
        {std::to_string(lock_timeout_milliseconds_)});
  }

  std::size_t execute(const std::string& sql, const std::vector<std::string>& parameters,
                      const std::function<void(SqlRow)>& visit) override {
    std::vector<const char*> values(parameters.size());
    std::ranges::transform(parameters, values.begin(), &std::string::c_str);
    if (PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                          values.data(), nullptr, nullptr, 0) == 0)
      throw_error(nullptr);
    PQsetChunkedRowsMode(connection_.get(), kChunkRowCount);
    return read_results(visit);
  }

  // COPY's binary format needs no escapes. Every column of the table must have the type text.
  void insert_rows(const std::string& quoted_name, std::size_t column_count,
                   std::span<const SqlValue> values) override {
    const std::string sql = "COPY " + quoted_name + " FROM STDIN (FORMAT binary)";
    const Result start(PQexec(connection_.get(), sql.c_str()), PQclear);
    if (PQresultStatus(start.get()) != PGRES_COPY_IN) throw_error(start.get());
    std::string chunk("PGCOPY\n\377\r\n");
    chunk.append(9, '\0');  // The signature's last byte, the flags and the extension's length.
    const auto send_chunk = [&] {
      if (PQputCopyData(connection_.get(), chunk.data(), static_cast<int>(chunk.size())) != 1)
        throw_error(nullptr);
      chunk.clear();
    };
    for (; !values.empty(); values = values.subspan(column_count)) {
      append_big_endian(chunk, static_cast<std::int16_t>(column_count));
      for (const auto& [type, text] : values.first(column_count)) {
        append_big_endian(chunk, type == SqlValue::Type::null ? -1 : static_cast<int>(text.size()));
        chunk += text;
      }
      if (chunk.size() >= kCopyChunkBytes) send_chunk();
    }
    append_big_endian(chunk, std::int16_t{-1});
    send_chunk();
    if (PQputCopyEnd(connection_.get(), nullptr) != 1) throw_error(nullptr);
    read_results([](SqlRow) {});
  }

 private:
  std::size_t read_results(const std::function<void(SqlRow)>& visit) {
    std::size_t changed_count = 0;
    while (const Result result{PQgetResult(connection_.get()), PQclear}) {
      PGresult* const rows = result.get();
      if (PQresultStatus(rows) == PGRES_FATAL_ERROR || PQresultStatus(rows) == PGRES_BAD_RESPONSE)
        throw_error(rows);
      std::vector<SqlValue> row(PQnfields(rows));
      for (int r = 0; r < PQntuples(rows); ++r) {
        for (int c = 0; c < std::ssize(row); ++c) {
          row[c] = {PQgetisnull(rows, r, c) != 0 ? SqlValue::Type::null : SqlValue::Type::text,
                    std::string_view(PQgetvalue(rows, r, c), PQgetlength(rows, r, c))};
        }
        visit(row);
      }
      changed_count = std::strtoull(PQcmdTuples(rows), nullptr, 10);
    }
    return changed_count;
  }

  // It omits the server's detail, which may quote a whole row with its ignored columns.
  [[noreturn]] void throw_error(const PGresult* result) const {
    const char* const code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char* const primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const std::string_view state = code == nullptr ? "08" : code;
    const std::string message =
        get_first_line(primary == nullptr ? PQerrorMessage(connection_.get()) : primary);
    if (state.starts_with("08") || state.starts_with("57P"))
      throw Error("the connection was lost: " + message, "Run again when the server is available.");
    if (state == "55P03" || state == "40P01")
      throw Error("a lock timed out: " + message, kLockTimeoutRemedy);
    if (state.starts_with("22") || state.starts_with("23"))
      throw Error("a new value violates a constraint: " + message, kConstraintRemedy);
    throw Error("PostgreSQL reports: " + message,
                state == "42501" ? "Grant the privileges that docs/databases.md lists." : "");
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
  int lock_timeout_milliseconds_;
};

}  // namespace
}  // namespace cellfill

extern "C" CELLFILL_API cellfill::Connection* cellfill_connect(const std::string& url,
                                                               int lock_timeout_milliseconds) {
  return new cellfill::PostgresqlConnection(url, lock_timeout_milliseconds);
}
