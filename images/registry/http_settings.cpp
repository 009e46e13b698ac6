#include "images/registry/http_settings.hpp"

#include <cstdlib>
#include <memory>

#include <curl/curl.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/no_proxy.hpp"
#include "base/text.hpp"
#include "base/variable.hpp"
#include "images/registry/environment.hpp"

namespace hutch::images {
namespace {

std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (std::string value = variable(name); !value.empty()) {
      return value;
    }
  }
  return {};
}

std::string variable_or_built_in(const char* name, CURL* curl, CURLINFO setting) {
  char* built_in = nullptr;
  ::curl_easy_getinfo(curl, setting, &built_in);
  const std::string value = variable(name);
  return value.empty() && built_in != nullptr ? built_in : value;
}

/// OpenSSL looks in a directory only for names such as "5ad8a5d6.0".
bool is_hashed_name(std::string_view name) {
  const auto [hash, number] = cut(name, '.');
  return hash.size() == 8 && is_lower_hex(hash) && parse_integer<unsigned>(number.value_or(""));
}

std::string system_authorities(CURL* curl) {
  std::string pem =
      try_read_file(current_directory, variable_or_built_in("SSL_CERT_FILE", curl, CURLINFO_CAINFO))
          .value_or("");
  const std::string directories = variable_or_built_in("SSL_CERT_DIR", curl, CURLINFO_CAPATH);
  for (const std::string_view entry : split(directories, ':')) {
    const std::string directory(entry);
    if (!is_readable(directory + "/.") || directory.empty()) {
      continue;
    }
    for (const std::string& name : list_directory(open_directory(current_directory, directory))) {
      const std::string path = fmt::format("{}/{}", directory, name);
      const std::string certificate =
          is_hashed_name(name) && is_readable(path) ? read_file(current_directory, path) : "";
      // Most are in the bundle too, and each connection has to parse them all.
      if (pem.find(certificate) == std::string::npos) {
        pem.append("\n").append(certificate);
      }
    }
  }
  return pem;
}

}  // namespace

HttpSettings HttpSettings::read(const Endpoint& endpoint) {
  // libcurl would open that file now, and write to its descriptor after that has been closed.
  ::unsetenv("SSLKEYLOGFILE");
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(::curl_easy_init(), ::curl_easy_cleanup);
  if (!curl) {
    fail(ErrorCode::failed, "libcurl cannot start");
  }
  return {
      .authorities = endpoint.authorities + system_authorities(curl.get()),
      .http_proxy =
          with_default_scheme(first_set({"HTTP_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"})),
      .https_proxy =
          with_default_scheme(first_set({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})),
      .no_proxy = first_set({"no_proxy", "NO_PROXY"})};
}

std::string HttpSettings::proxy_for(const Url& url) const {
  if (url.is_loopback() || bypasses_proxy(no_proxy, url.host, url.port_number())) {
    return {};
  }
  return url.uses_tls() ? https_proxy : http_proxy;
}

}  // namespace hutch::images
