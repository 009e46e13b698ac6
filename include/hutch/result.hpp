#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "hutch/error.hpp"

namespace hutch {

template <class T>
class Result;

/// Success, or the reason for a failure.
template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const noexcept { return !error_; }

  /// Ends the program if there is no error.
  [[nodiscard]] const Error& error() const noexcept {
    if (!error_) {
      abort_on_misuse("error", "it succeeded");
    }
    return *error_;
  }

 protected:
  [[noreturn]] static void abort_on_misuse(const char* wanted, const char* reason) noexcept {
    (void)std::fprintf(stderr, "hutch::Result has no %s: %s\n", wanted, reason);
    std::abort();
  }

 private:
  std::optional<Error> error_;
};

/// A value, or the reason why there is none.
template <class T>
class [[nodiscard]] Result : private Result<void> {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : Result<void>(std::move(error)) {}

  using Result<void>::operator bool;
  using Result<void>::error;

  /// These end the program, with the error's message, if there is no value.
  [[nodiscard]] T& value() & noexcept { return checked(*this); }
  [[nodiscard]] const T& value() const& noexcept { return checked(*this); }
  [[nodiscard]] T value() && noexcept { return std::move(checked(*this)); }
  T& operator*() & noexcept { return checked(*this); }
  const T& operator*() const& noexcept { return checked(*this); }
  T operator*() && noexcept { return std::move(checked(*this)); }
  T* operator->() noexcept { return &checked(*this); }
  const T* operator->() const noexcept { return &checked(*this); }

 private:
  static auto& checked(auto& self) noexcept {
    if (!self.value_) {
      abort_on_misuse("value", self.error().what());
    }
    return *self.value_;
  }

  std::optional<T> value_;
};

}  // namespace hutch
