#include "base/pem.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"

namespace hutch {

PemCertificates parse_pem_certificates(std::string_view text) {
  constexpr std::string_view marker = "-----BEGIN ";
  PemCertificates found;
  for (std::size_t at = text.find(marker); at != std::string_view::npos; at = text.find(marker)) {
    text.remove_prefix(at + marker.size());
    // The second is OpenSSL's form, with settings of trust after the certificate.
    const std::string_view label = text.substr(0, text.find("-----"));
    if (label != "CERTIFICATE" && label != "TRUSTED CERTIFICATE") {
      continue;
    }
    const std::string begin = fmt::format("{}{}-----", marker, label);
    const std::string end = fmt::format("-----END {}-----", label);
    text.remove_prefix(std::min(text.size(), begin.size() - marker.size()));
    // Any marker ends the body, so a truncated certificate cannot take in a key that follows it.
    const std::string_view body = text.substr(0, text.find("-----"));
    if (!text.substr(body.size()).starts_with(end)) {
      found.has_truncated = true;
      continue;
    }
    std::string lines;
    for (const std::string_view line : split(trim(body), '\n')) {
      lines += printable(trim(line)) + '\n';
    }
    found.whole.push_back(fmt::format("{}\n{}{}\n", begin, lines, end));
  }
  return found;
}

std::string read_pem_certificates(const std::string& path, std::size_t size_limit) {
  const std::string bytes = read_file(current_directory, path, size_limit);
  const PemCertificates found =
      parse_pem_certificates(in_context(quote(path), [&] { return decode_saved_text(bytes); }));
  if (found.whole.empty() || found.has_truncated) {
    fail(ErrorCode::invalid_argument, "{} holds {} in PEM", quote(path),
         found.has_truncated ? "a truncated certificate" : "no certificate");
  }
  return join(found.whole, "");
}

}  // namespace hutch
