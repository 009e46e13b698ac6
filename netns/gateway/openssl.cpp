#include "netns/gateway/openssl.hpp"

#include <openssl/err.h>

#include "base/error.hpp"

namespace hutch::netns::openssl {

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

}  // namespace hutch::netns::openssl
