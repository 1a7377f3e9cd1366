#pragma once

#include <optional>
#include <string>

namespace cellfill {

struct HttpResponse {
  long status = 0;   // 0 after a transport error.
  std::string body;  // The error's description if `status` is 0.
  std::optional<double> retry_after_seconds;
  bool has_certificate_error = false;
};

// Sends a POST with a JSON `body`, or a GET if `body` is empty. Follows no redirect, so `api_key`
// and `body` reach only `url`, and uses no proxy for loopback hosts. An empty `ca_file` selects
// SSL_CERT_FILE, then CURL_CA_BUNDLE, then libcurl's default.
HttpResponse send_http_request(const std::string& url, const std::string& body,
                               const std::string& api_key, double timeout_seconds,
                               const std::string& ca_file = "");

// Returns the host in lower case, or an empty string unless `url` is an http or https URL.
std::string parse_url_host(const std::string& url);
bool is_loopback(const std::string& host);

}  // namespace cellfill
