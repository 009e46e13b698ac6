#pragma once

#include <array>

// Where programs look for the certificate authorities that they trust.
namespace hutch::sandbox {

/// Each names a PEM file.
inline constexpr std::array authority_variables = {
    "CARGO_HTTP_CAINFO", "CONDA_SSL_VERIFY",   "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",    "MAMBA_SSL_VERIFY",   "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",          "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"};

/// The distributions' own.
inline constexpr std::array system_bundles = {
    "/etc/ssl/certs/ca-certificates.crt",     "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/var/lib/ca-certificates/ca-bundle.pem", "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",       "/etc/ssl/ca-bundle.pem"};

}  // namespace hutch::sandbox
