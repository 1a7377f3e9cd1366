#include "io/sql/connection.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/url.h"
#include "cellfill/error.h"
#include "file/plugin.h"
#include "io/physical_type.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

// Longer than an application's transaction, and short enough for a scheduler to retry.
constexpr int kDefaultLockTimeoutSeconds = 10;

int get_lock_timeout_milliseconds() {
  const char* const text = std::getenv("CELLFILL_LOCK_TIMEOUT");
  const double seconds =
      text == nullptr ? kDefaultLockTimeoutSeconds : parse_plain<double>(text).value_or(0);
  if (!(seconds >= 0.001 && seconds <= 86400)) {
    throw UsageError("CELLFILL_LOCK_TIMEOUT is " + quote_text(text) + '.',
                     "Set it to a number of seconds from 0.001 to 86400.");
  }
  return static_cast<int>(seconds * 1000);
}

}  // namespace

bool is_database(const std::string& path) {
  if (is_url(path)) return true;
  std::array<char, 16> header{};
  std::error_code error;
  return path != "-" && std::filesystem::is_regular_file(path, error) &&
         std::ifstream(path).read(header.data(), header.size()) &&
         header == std::to_array("SQLite format 3");
}

std::unique_ptr<Connection> open_connection(const std::string& location) {
  if (is_url(location) && !location.starts_with("postgresql://") &&
      !location.starts_with("postgres://")) {
    throw Error("this kind of URL is not supported.",
                "Name a file, such as a SQLite database, or a URL that starts with postgresql://.");
  }
  if (is_url(location) && has_ambiguous_password(location)) {
    throw Error("the URL's password contains a character that needs escaping.",
                "Write @ as %40 and / as %2F, or put the password in PGPASSWORD or ~/.pgpass.");
  }
  auto* const connect = reinterpret_cast<ConnectFunction*>(
      load_plugin_symbol(is_url(location) ? "postgresql" : "sqlite", "cellfill_connect"));
  return std::unique_ptr<Connection>(connect(location, get_lock_timeout_milliseconds()));
}

std::string quote_identifier(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace cellfill
