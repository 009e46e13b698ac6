#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/images.hpp"
#include "images/jobs/jobs.hpp"

// `PullJob`, `PushJob` and `FindRemoteJob` come with a channel for notes, which closes when the job
// ends.
namespace hutch::images {

/// Notes a `RemoteImageNote` for each image. The names are tags of one repository.
struct PushJob {
  static constexpr std::string_view name = "push";
  std::vector<NamedImage> images;
  RegistryOptions options;
};

/// Notes one `RemoteImageNote`.
struct FindRemoteJob {
  static constexpr std::string_view name = "find-remote";
  std::string image_name;
  RegistryOptions options;
};

/// Checks the credentials that `options` give for the registry.
struct CheckLoginJob {
  static constexpr std::string_view name = "check-login";
  std::string registry;
  RegistryOptions options;
};

struct LoginJob {
  static constexpr std::string_view name = "login";
  std::string registry;
  std::string user;
  std::string password;
  RegistryOptions options;
};

struct LogoutJob {
  static constexpr std::string_view name = "logout";
  std::string registry;
  RegistryOptions options;
};

struct TransferNote {
  static constexpr std::string_view name = "transfer";
  TransferEvent event;
};

struct RemoteImageNote {
  static constexpr std::string_view name = "remote-image";
  RemoteImage image;
};

}  // namespace hutch::images
