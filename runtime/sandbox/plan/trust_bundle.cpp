#include "runtime/sandbox/plan/trust_bundle.hpp"

#include <unistd.h>

#include <array>
#include <map>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "images/layer/stack.hpp"
#include "images/trust_bundles.hpp"
#include "runtime/sandbox/plan/network.hpp"

namespace hutch::sandbox {
namespace {

using images::LayerStack;
using images::Path;

constexpr const char* layer_name = "trust";

/// update-ca-certificates runs this after it has written a new bundle.
constexpr const char* hook_path = "/etc/ca-certificates/update.d/hutch";
constexpr std::string_view hook = R"(#!/bin/sh
# Puts back the authorities that Hutch adds to this sandbox. No commit keeps them, or this file.
[ -e {injected} ] || exit 0
grep -qs '^{first}$' {bundle} ||
  {{ echo; sed -n '/^{first}$/,$p' {injected}; }} >>{bundle}
)";

std::vector<Fd> open_layers(const Directory& directory, const protocol::Location& location) {
  std::vector<Fd> layers;
  for (const std::string& layer : location.layers) {
    layers.push_back(open_directory(current_directory, layer));
  }
  layers.push_back(open_directory(directory.fd(), "upper"));
  return layers;
}

struct Bundle {
  Path path;
  images::Node file;
  /// The content, without what was injected for an earlier run.
  std::string own;
};

/// `path` leads to a regular file through no link.
Fd open_merged(const LayerStack& stack, const Path& path) {
  const Path parent = images::parent_of(path);
  const images::MergedDirectory directory =
      parent.empty() ? stack.merged() : stack.merged().find_directory(parent).value().contents;
  return open_file(directory.find(path.back()).value().parent, path.back(), O_RDONLY | O_NOFOLLOW);
}

/// The image's files, with the sandbox's changes on top.
class Files {
 public:
  Files(const Directory& directory, const protocol::Location& location)
      : stack_(open_layers(directory, location), location.user_attributes
                                                     ? images::OverlayAttributes::user
                                                     : images::OverlayAttributes::trusted) {}

  [[nodiscard]] const LayerStack& stack() const { return stack_; }

  /// Returns `std::nullopt` if the path cannot be resolved, as with a loop of links.
  [[nodiscard]] std::optional<Path> try_resolve(std::string_view path) const {
    try {
      return stack_.resolve(images::parse_path(path), LayerStack::Follow::all_links);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  [[nodiscard]] std::optional<Bundle> find_bundle(std::string_view place) const {
    const auto path = try_resolve(place);
    const auto node = path ? stack_.find(*path) : std::nullopt;
    if (!node || !S_ISREG(node->metadata.mode)) {
      return std::nullopt;
    }
    const Fd file = open_merged(stack_, *path);
    if (static_cast<std::size_t>(status_of(file).st_size) > images::largest_bundle) {
      return std::nullopt;
    }
    return Bundle{*path, *node, images::without_injected(read_all(file, images::largest_bundle))};
  }

 private:
  LayerStack stack_;
};

void copy_metadata(const images::Metadata& model, BorrowedFd directory, const std::string& name) {
  const std::array times = {model.modified, model.modified};
  check(::fchownat(directory.get(), name.c_str(), model.uid, model.gid, 0), "set the owner of {}",
        quote(name));
  check(::fchmodat(directory.get(), name.c_str(), model.mode & ALLPERMS, 0), "set the mode of {}",
        quote(name));
  check(::utimensat(directory.get(), name.c_str(), times.data(), 0), "set the time of {}",
        quote(name));
}

class TrustLayer {
 public:
  TrustLayer(const Directory& directory, const LayerStack& files) : files_(files) {
    remove_tree(directory.fd(), layer_name);
    root_ = ensure_directory(directory.fd(), layer_name, 0755);
  }

  /// Keeps the owner and mode of what it hides. Does nothing if it would hide another type of file.
  void add(const Path& seen, std::string_view content, mode_t mode) const {
    // This layer lies below the sandbox's own, so it has the names that the image has.
    const Path path = files_.lower_path(seen).value_or(Path());
    Fd parent = duplicate(root_);
    Path reached;
    for (const std::string& name : path) {
      reached.push_back(name);
      const bool is_last = reached.size() == path.size();
      const auto covered = files_.lower().find(reached);
      if (covered && (covered->metadata.mode & S_IFMT) != (is_last ? S_IFREG : S_IFDIR)) {
        return;
      }
      Fd child = is_last ? Fd() : ensure_directory(parent, name, 0755);
      if (is_last) {
        replace_file(parent, name, content, Durability::cached, mode);
      }
      if (covered) {
        copy_metadata(covered->metadata, parent, name);
      }
      parent = std::move(child);
    }
  }

 private:
  const LayerStack& files_;
  Fd root_;
};

/// Edits a bundle that the sandbox has written itself, since that would hide one in our layer.
void inject_into_written(const Files& files, const Bundle& bundle, const std::string& injected) {
  const Fd parent = images::try_open_below(files.stack().top(), images::parent_of(bundle.path));
  try {
    replace_file(parent, bundle.path.back(), bundle.own + injected, Durability::synced);
    copy_metadata(bundle.file.metadata, parent, bundle.path.back());
  } catch (const Error& error) {
    // A sandbox that is full must start, or nobody could make room in it.
    if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) {
      throw;
    }
  }
}

void inject_into_system(const Directory& directory, const Files& files,
                        const std::string& injected) {
  std::map<Path, Bundle> bundles;
  for (const char* place : images::system_bundles) {
    if (auto bundle = files.find_bundle(place)) {
      bundles.emplace(Path(bundle->path), std::move(*bundle));
    }
  }
  const TrustLayer layer(directory, files.stack());
  for (const auto& [path, bundle] : bundles) {
    if (bundle.file.in_top_layer) {
      inject_into_written(files, bundle, injected);
    } else {
      layer.add(path, bundle.own + injected, 0644);
    }
  }
  const char* usual = images::system_bundles.front();
  if (const auto path = files.try_resolve(usual); path && bundles.empty()) {
    layer.add(*path, injected, 0644);
  }
  if (const auto path = files.try_resolve(hook_path)) {
    layer.add(*path,
              fmt::format(hook, fmt::arg("injected", trust_bundle_path), fmt::arg("bundle", usual),
                          fmt::arg("first", images::first_injected_line)),
              0755);
  }
}

/// The variables replace a client's own list, so an image that has none yet gets the host's.
std::string usual_authorities(const Files& files, const Record& record) {
  std::vector<std::string> places(images::system_bundles.begin(), images::system_bundles.end());
  for (const std::string& variable : record.image_config.env) {
    if (const auto [name, value] = cut(variable, '='); name == "SSL_CERT_FILE" && value) {
      places.emplace(places.begin(), *value);
    }
  }
  for (const std::string& place : places) {
    if (const auto bundle = files.find_bundle(place); bundle && !bundle->own.empty()) {
      return bundle->own;
    }
  }
  for (const char* place : images::system_bundles) {
    if (::access(place, R_OK) == 0) {
      return read_file(current_directory, place);
    }
  }
  return {};
}

}  // namespace

void write_trust_bundle(const Directory& directory, const Record& record,
                        const protocol::Location& location, const std::string& more) {
  const Files files(directory, location);
  const std::string injected = images::mark_as_injected(more);
  replace_file(directory.fd(), trust_bundle_file, usual_authorities(files, record) + injected,
               Durability::cached, 0444);
  inject_into_system(directory, files, injected);
}

void add_trust_bundle(const Record& record, const std::string& directory, spec::Spec& spec) {
  if (has_trust_bundle(record.settings)) {
    spec.root.overlay->layers.push_back(fmt::format("{}/{}", directory, layer_name));
    spec.mounts.push_back({trust_bundle_path,
                           "bind",
                           fmt::format("{}/{}", directory, trust_bundle_file),
                           {"nosuid", "nodev", "ro"}});
  }
}

}  // namespace hutch::sandbox
