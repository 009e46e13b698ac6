#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch {

struct PemCertificates {
  /// Each is a PEM block whose lines all end in LF.
  std::vector<std::string> whole;
  bool has_truncated = false;
};

/// Leaves out all but the certificates, since the same file may hold a private key.
PemCertificates parse_pem_certificates(std::string_view text);

/// Returns the certificates in a file. Throws if it has none, or a truncated one.
std::string read_pem_certificates(const std::string& path, std::size_t size_limit);

}  // namespace hutch
