#include "base/url.h"

#include <algorithm>

namespace cellfill {
namespace {

struct UrlParts {
  std::string_view scheme;     // With "://".
  std::string_view user_info;  // With the last "@".
  std::string_view location;
  std::string_view query;  // With "?".
};

// A "?" starts the query only before NAME=, because a password may contain one.
UrlParts split_url(std::string_view url) {
  const std::size_t authority = url.find("://") + 3;
  const auto is_name_character = [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; };
  std::size_t query = url.find('?', authority);
  for (; query != std::string_view::npos; query = url.find('?', query + 1)) {
    const std::string_view rest = url.substr(query + 1);
    const auto* end = std::ranges::find_if_not(rest, is_name_character);
    const bool is_in_user_info = url.find('@', authority) > query && rest.contains('@') &&
                                 url.find('/', authority) > query && !rest.contains("password=");
    if (end != rest.end() && *end == '=' && !is_in_user_info) break;
  }
  const std::string_view base = url.substr(0, query).substr(authority);
  const std::size_t host = base.rfind('@') + 1;
  return {url.substr(0, authority), base.substr(0, host), base.substr(host),
          url.substr(authority + base.size())};
}

}  // namespace

bool is_url(std::string_view path) {
  const std::size_t end = path.find("://");
  return end != std::string_view::npos && end > 0 && !path.substr(0, end).contains('/');
}

bool has_ambiguous_password(std::string_view url) {
  const std::string_view user_info = split_url(url).user_info;
  return user_info.contains(':') && user_info.find_first_of("@/") + 1 < user_info.size();
}

std::string remove_password(std::string_view text) {
  if (!text.contains("://")) return std::string(text);
  const auto [scheme, user_info, location, query] = split_url(text);
  std::string url(scheme);
  if (!user_info.empty()) (url += user_info.substr(0, user_info.find_first_of(":@"))) += '@';
  url += location;
  // A database's parameters may include a password, under any spelling.
  if (scheme.ends_with("http://") || scheme.ends_with("https://")) url += query;
  return url;
}

}  // namespace cellfill
