#pragma once

#include <array>
#include <string>
#include <string_view>

// The files in which a system lists the certificate authorities that it trusts. A sandbox may be
// lent more of them, between two marks, and no image may keep those.
namespace hutch::images {

/// The distributions' own. The first is Debian's.
inline constexpr std::array system_bundles = {
    "/etc/ssl/certs/ca-certificates.crt",     "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/var/lib/ca-certificates/ca-bundle.pem", "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",       "/etc/ssl/ca-bundle.pem"};
inline constexpr std::size_t largest_bundle = 4 << 20;

/// Readers of PEM pass over such lines.
inline constexpr std::string_view first_lent_line = "# Lent by Hutch for this run";
inline constexpr std::string_view last_lent_line = "# End of what Hutch has lent";

/// To be appended to a bundle, whether or not its last line is whole.
inline std::string mark_as_lent(const std::string& certificates) {
  return "\n" + std::string(first_lent_line) + "\n" + certificates + std::string(last_lent_line) +
         "\n";
}

/// Takes out each text that `mark_as_lent` made.
inline std::string without_lent(std::string_view bundle) {
  const std::string first = "\n" + std::string(first_lent_line) + "\n";
  const std::string last = std::string(last_lent_line) + "\n";
  std::string own;
  while (true) {
    const std::size_t start = bundle.find(first);
    const std::size_t end = bundle.find(last, start);
    if (end == std::string_view::npos) {
      return own.append(bundle);
    }
    own += bundle.substr(0, start);
    bundle.remove_prefix(end + last.size());
  }
}

/// The variables that tell programs which authorities to trust. Each names a PEM file.
inline constexpr std::array authority_variables = {"CARGO_HTTP_CAINFO",
                                                   "CONDA_SSL_VERIFY",
                                                   "CURL_CA_BUNDLE",
                                                   "GIT_SSL_CAINFO",
                                                   "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                                   "MAMBA_SSL_VERIFY",
                                                   "NODE_EXTRA_CA_CERTS",
                                                   "PIP_CERT",
                                                   "REQUESTS_CA_BUNDLE",
                                                   "SSL_CERT_FILE"};

}  // namespace hutch::images
