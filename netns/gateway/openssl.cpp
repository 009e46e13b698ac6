#include "netns/gateway/openssl.hpp"

#include <openssl/err.h>

#include "base/error.hpp"

namespace hutch::netns::openssl {
namespace {

std::string convert(int (*function)(unsigned char*, const unsigned char*, int),
                    std::string_view input) {
  std::string output(input.size() * 2 + 8, '\0');
  const int size = function(reinterpret_cast<unsigned char*>(output.data()),
                            reinterpret_cast<const unsigned char*>(input.data()),
                            static_cast<int>(input.size()));
  output.resize(std::max(size, 0));
  return output;
}

}  // namespace

void fail_to(std::string_view operation) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  fail(ErrorCode::failed, "cannot {}: {}", operation,
       reason != nullptr ? reason : "the connection ended");
}

Owned<BIO> reader_of(std::string_view text) {
  return own(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string drain(BIO* memory) {
  std::string bytes(BIO_ctrl_pending(memory), '\0');
  BIO_read(memory, bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  return convert(EVP_EncodeBlock, bytes);
}

std::string from_base64(std::string_view text) {
  // OpenSSL gives a zero for each character of padding.
  const std::string bytes = convert(EVP_DecodeBlock, text);
  const std::size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  return bytes.substr(0, bytes.size() - std::min(padding, bytes.size()));
}

}  // namespace hutch::netns::openssl
