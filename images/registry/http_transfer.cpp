#include "images/registry/http_transfer.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

#include <curl/curl.h>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch::images {
namespace {

constexpr long connect_seconds = 30;
constexpr long stall_seconds = 60;
constexpr long slowest_bytes_per_second = 64;
constexpr long transfer_buffer = 256 << 10;
constexpr std::size_t longest_error_body = 64 << 10;

template <class T>
void set(CURL* curl, CURLoption option, T value) {
  if (const CURLcode code = ::curl_easy_setopt(curl, option, value); code != CURLE_OK) {
    fail(ErrorCode::unsupported, "libcurl refuses the option {}: {}",
         ::curl_easy_option_by_id(option)->name, ::curl_easy_strerror(code));
  }
}

long status_code(CURL* curl) {
  long status = 0;
  ::curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

/// Returns all the values of a header in the last response, joined by commas.
std::string header(CURL* curl, const char* name) {
  std::vector<std::string> values;
  curl_header* found = nullptr;
  while (::curl_easy_header(curl, name, values.size(), CURLH_HEADER, -1, &found) == CURLHE_OK) {
    values.emplace_back(found->value);
  }
  return join(values, ", ");
}

/// Returns FIRST from "Content-Range: bytes FIRST-LAST/SIZE".
std::uint64_t start_of_range(CURL* curl) {
  const std::string range = header(curl, "Content-Range");
  const auto start =
      parse_integer<std::uint64_t>(cut(cut(range, ' ').after.value_or(""), '-').before);
  if (!start) {
    fail(ErrorCode::failed, "the server sent a part of a file without saying which");
  }
  return *start;
}

/// Passes bodies through libcurl's callbacks, and keeps exceptions from passing through libcurl.
/// It cannot rewind, so libcurl never sends a part of an upload twice on its own.
struct Transfer {
  CURL* curl;
  const HttpRequest& request;
  HttpResponse response;
  std::optional<std::uint64_t> offset;
  std::uint64_t sent = 0;
  std::exception_ptr error;

  static std::size_t send(char* room, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      return transfer.fill(room, size);
    } catch (const std::exception&) {
      transfer.error = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  std::size_t fill(char* room, std::size_t size) {
    const HttpBody& body = request.body;
    size = std::min<std::uint64_t>(size, body.part.size - sent);
    if (size == 0) {
      return 0;
    }
    const auto position = static_cast<off_t>(body.part.offset + sent);
    const std::size_t count = check(::pread(body.file.get(), room, size, position), "read a blob");
    sent += count;
    if (body.on_sent) {
      body.on_sent(body.part.offset + sent);
    }
    return count;
  }

  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      return transfer.take({data, size}) ? size : 0;
    } catch (const std::exception&) {
      transfer.error = std::current_exception();
      return 0;
    }
  }

  bool take(std::string_view data) {
    response.status = status_code(curl);
    if (!response.succeeded() || !request.on_body) {
      response.error_body += data;
      return response.error_body.size() < longest_error_body;
    }
    if (!offset) {
      offset = response.status == 206 ? start_of_range(curl) : 0;
    }
    request.on_body(*offset, data);
    *offset += data.size();
    return true;
  }
};

TransferError transfer_error(CURLcode code, const Url& url, std::string_view detail) {
  using enum TransferError::Kind;
  const auto error = [&](TransferError::Kind kind, std::string_view advice) {
    return TransferError(kind, fmt::format("{}: {}; {}", url.origin(), printable(detail), advice));
  };
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      // libcurl says the same when we are out of descriptors, which is not the network's fault.
      (void)make_pipe();
      return error(unreachable, "check the name, the network and HTTPS_PROXY");
    case CURLE_SSL_CONNECT_ERROR:
      return error(not_tls, "for a registry without TLS, pass --plain-http");
    case CURLE_PEER_FAILED_VERIFICATION:
      return error(permanent, "if it has an authority of its own, name that with --ca-file");
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      return error(interrupted, "check the connection, and try again");
    default:
      return error(permanent, "check that it is a registry");
  }
}

class StringList {
 public:
  void add(const std::string& line) {
    curl_slist* longer = ::curl_slist_append(list_.get(), line.c_str());
    if (longer == nullptr) {
      throw std::bad_alloc();
    }
    if (!list_) {
      list_.reset(longer);
    }
  }
  [[nodiscard]] curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> list_{nullptr, ::curl_slist_free_all};
};

void set_method(CURL* curl, const HttpRequest& request) {
  constexpr std::array names = {"GET", "HEAD", "POST", "PATCH", "PUT", "DELETE"};
  set(curl, CURLOPT_HTTPGET, 1L);
  set(curl, CURLOPT_CUSTOMREQUEST,
      request.only_reads() ? nullptr : names.at(static_cast<std::size_t>(request.method)));
  if (request.form) {
    set(curl, CURLOPT_COPYPOSTFIELDS, request.form->c_str());
  } else if (request.method == HttpRequest::Method::head) {
    set(curl, CURLOPT_NOBODY, 1L);
  } else if (!request.only_reads()) {
    set(curl, CURLOPT_UPLOAD, 1L);
    set(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.part.size));
  }
}

void read_headers(CURL* curl, HttpResponse& response) {
  curl_off_t retry_after = 0;
  ::curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  response.status = status_code(curl);
  response.challenges = header(curl, "WWW-Authenticate");
  response.retry_after = std::chrono::seconds(retry_after);
  response.location = header(curl, "Location");
  response.range = header(curl, "Range");
  response.digest = header(curl, "Docker-Content-Digest");
  if (const time_t time = ::curl_getdate(header(curl, "Last-Modified").c_str(), nullptr);
      time >= 0) {
    response.modified = time;
  }
}

std::string url_part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  ::curl_url_get(url, part, &text, flags);
  const std::unique_ptr<char, void (*)(void*)> owner(text, ::curl_free);
  return text != nullptr ? text : "";
}

}  // namespace

Url resolve_url(const std::string& reference, const std::string& base) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> curl(::curl_url(), ::curl_url_cleanup);
  const auto apply = [&](const std::string& text) {
    return ::curl_url_set(curl.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  };
  const bool resolved = (base.empty() || apply(base)) && !reference.empty() && apply(reference);
  // We parse libcurl's normal form, then have it read the very text that it will be asked to fetch.
  Url url = Url::parse(url_part(curl.get(), CURLUPART_URL)).value_or(Url());
  if (!resolved || !url.is_http() || url.userinfo || !apply(url.text()) ||
      to_lower(url_part(curl.get(), CURLUPART_HOST)) != url.host ||
      url_part(curl.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT) !=
          std::to_string(url.port_number())) {
    fail(ErrorCode::invalid_argument, "{} is not a plain HTTP or HTTPS URL",
         quote(cut(reference, '?').before.substr(0, 200)));
  }
  return url;
}

TransferError unreachable_error(const Url& url, std::string_view detail) {
  return transfer_error(CURLE_COULDNT_RESOLVE_HOST, url, detail);
}

BodySink collect_in(std::string& body, std::size_t limit, const char* what) {
  body.clear();
  return [&body, limit, what](std::uint64_t /*offset*/, std::string_view data) {
    if (data.size() > limit - body.size()) {
      fail(ErrorCode::invalid_argument, "{} is larger than the limit of {}", what,
           format_size(limit));
    }
    body += data;
  };
}

CurlHandle::CurlHandle(const std::string& authorities)
    : curl_(::curl_easy_init(), ::curl_easy_cleanup) {
  if (!curl_) {
    fail(ErrorCode::failed, "libcurl cannot start");
  }
  CURL* curl = curl_.get();
  set(curl, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
  set(curl, CURLOPT_NOSIGNAL, 1L);
  set(curl, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(curl, CURLOPT_LOW_SPEED_LIMIT, slowest_bytes_per_second);
  set(curl, CURLOPT_LOW_SPEED_TIME, stall_seconds);
  set(curl, CURLOPT_BUFFERSIZE, transfer_buffer);
  set(curl, CURLOPT_UPLOAD_BUFFERSIZE, transfer_buffer);
  set(curl, CURLOPT_WRITEFUNCTION, &Transfer::receive);
  set(curl, CURLOPT_READFUNCTION, &Transfer::send);
  for (const CURLoption path :
       {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH}) {
    set(curl, path, nullptr);
  }
  if (!authorities.empty()) {
    curl_blob blob{const_cast<char*>(authorities.data()), authorities.size(), CURL_BLOB_NOCOPY};
    set(curl, CURLOPT_CAINFO_BLOB, &blob);
    set(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
  }
}

HttpResponse CurlHandle::perform(const HttpRequest& request, const HttpRoute& route) {
  StringList addresses;
  for (const std::string& entry : route.addresses) {
    addresses.add(entry);
  }
  StringList headers;
  for (const std::string& line : request.headers) {
    headers.add(line);
  }
  if (!request.authorization.empty()) {
    headers.add("Authorization: " + request.authorization);
  }
  CURL* curl = curl_.get();
  Transfer transfer{curl, request, {.url = request.url}};
  std::array<char, CURL_ERROR_SIZE> detail{};
  set(curl, CURLOPT_URL, request.url.text().c_str());
  set(curl, CURLOPT_PROXY, route.proxy.c_str());
  if (const std::optional<Url> proxy = Url::parse(route.proxy)) {
    set(curl, CURLOPT_PROXYPORT, long{proxy->port_number()});
  }
  set(curl, CURLOPT_RESOLVE, addresses.get());
  set(curl, CURLOPT_HTTPHEADER, headers.get());
  set(curl, CURLOPT_WRITEDATA, &transfer);
  set(curl, CURLOPT_READDATA, &transfer);
  set_method(curl, request);
  set(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = ::curl_easy_perform(curl);
  set(curl, CURLOPT_ERRORBUFFER, nullptr);

  if (transfer.error) {
    std::rethrow_exception(transfer.error);
  }
  HttpResponse& response = transfer.response;
  if (code != CURLE_OK && response.error_body.size() < longest_error_body) {
    throw transfer_error(code, request.url,
                         detail[0] != 0 ? detail.data() : ::curl_easy_strerror(code));
  }
  read_headers(curl, response);
  return response;
}

}  // namespace hutch::images
