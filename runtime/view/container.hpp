#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/json.hpp"
#include "base/result.hpp"
#include "hutch/sandbox_store.hpp"
#include "runtime/view/filters.hpp"

// Sandboxes as Docker shows its containers.
namespace hutch::view {

using Container = ListedSandbox;

/// Returns `std::nullopt` if the sandbox has gone since it was listed.
template <class T>
std::optional<T> unless_removed(Result<T> result) {
  if (!result && result.error().code() == ErrorCode::not_found &&
      result.error().error_number() == 0) {
    return std::nullopt;
  }
  return unwrap(std::move(result));
}

Filters container_filters();
/// Unless the filters name a status, those that are created or exited need `all`.
/// `open_images` is called only for the filter "ancestor".
std::vector<Container> list_containers(const SandboxStore& store, const Filters& filters, bool all,
                                       const std::function<ImageStore()>& open_images);

/// "80/tcp"
std::string port_key(const PublishedPort& port);
/// "Up 3 minutes (healthy)"
std::string status_text(const SandboxInfo& info);
/// The "Ports" of a `list_entry`.
Json list_ports(const SandboxInfo& info);

struct ContainerSize {
  std::uint64_t own;
  std::uint64_t with_image;
};
/// This looks at each file that the sandbox wrote.
ContainerSize size_of(const Container& container, const ImageStore& images);
/// Adds it as "SizeRw" and "SizeRootFs".
void add_size(const Container& container, const ImageStore& images, Json& object);

/// What `docker container inspect` prints.
Json inspect(const Sandbox& sandbox);
/// An element of the API's list of containers.
Json list_entry(const Container& container);
/// A row of `docker ps`, but for its "Size".
Json summarize(const Container& container, bool whole);
/// Only the fields that its default table has.
Json summarize_briefly(const Container& container, bool whole);
/// A row of `docker stats`. A sandbox with no limit has the host's memory for one.
Json summarize(const SandboxStats& stats, std::uint64_t host_memory, bool whole);

}  // namespace hutch::view
