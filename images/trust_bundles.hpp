#pragma once

#include <array>
#include <string>
#include <string_view>

// A CA bundle is the file that lists the certificate authorities that a system trusts. Hutch may
// inject more into a sandbox's bundle, between two marker lines, and no image may keep those.
namespace hutch::images {

/// Where the distributions keep their bundles. The first is Debian's.
inline constexpr std::array system_bundles = {
    "/etc/ssl/certs/ca-certificates.crt",     "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/var/lib/ca-certificates/ca-bundle.pem", "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",       "/etc/ssl/ca-bundle.pem"};
inline constexpr std::size_t largest_bundle = 4 << 20;

/// PEM readers skip such lines. Stored sandboxes hold them, so they must not change.
inline constexpr std::string_view first_injected_line = "# Lent by Hutch for this run";
inline constexpr std::string_view last_injected_line = "# End of what Hutch has lent";

/// Returns the text to append to a bundle, whether or not that ends in a newline.
inline std::string mark_as_injected(const std::string& certificates) {
  return "\n" + std::string(first_injected_line) + "\n" + certificates +
         std::string(last_injected_line) + "\n";
}

/// Removes each text that `mark_as_injected` made.
inline std::string without_injected(std::string_view bundle) {
  const std::string first = "\n" + std::string(first_injected_line) + "\n";
  const std::string last = std::string(last_injected_line) + "\n";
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
