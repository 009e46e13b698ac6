#include "runtime/build/step_keys.hpp"

#include <vector>

#include "base/error.hpp"

namespace hutch::build {
namespace {

/// Raise this when the same step would now make other files.
constexpr int step_key_version = 1;

/// Each field has its length, so no two lists of fields give the same text.
class KeyText {
 public:
  template <class... Fields>
  KeyText& add(const Fields&... fields) {
    (add_one(fields), ...);
    return *this;
  }

  [[nodiscard]] images::Digest digest() const { return images::Digest::of(text_); }

 private:
  void add_one(std::string_view text) { text_ += fmt::format("{}:{}", text.size(), text); }
  void add_one(std::uint64_t number) { add_one(std::to_string(number)); }
  void add_one(const images::Digest& digest) { add_one(digest.hex()); }
  template <class T>
  void add_one(const std::vector<T>& list) {
    add_one(list.size());
    for (const T& item : list) {
      add_one(item);
    }
  }

  std::string text_;
};

KeyText start_key(const StepBasis& basis, std::string_view kind) {
  KeyText key;
  key.add(step_key_version, kind, basis.below, basis.epoch ? std::to_string(*basis.epoch) : "");
  return key;
}

void add_mount_to_key(KeyText& key, const dockerfile::Mount& mount) {
  if (const auto* bind = std::get_if<dockerfile::BindMount>(&mount)) {
    key.add("bind", bind->target, bind->read_only);
  } else if (const auto* cache = std::get_if<dockerfile::CacheMount>(&mount)) {
    key.add("cache", cache->target, cache->read_only, cache->mode, cache->uid, cache->gid);
  } else if (const auto* tmpfs = std::get_if<dockerfile::TmpfsMount>(&mount)) {
    key.add("tmpfs", tmpfs->target, tmpfs->size);
  } else {
    const auto& secret = std::get<dockerfile::SecretMount>(mount);
    key.add("secret", secret.id, secret.target, secret.variable, secret.required, secret.mode,
            secret.uid, secret.gid);
  }
}

}  // namespace

images::Digest key_of(const StepBasis& basis, const dockerfile::MakeDirectory& step) {
  return start_key(basis, "directory").add(step.path, step.owner).digest();
}

images::Digest key_of(const StepBasis& basis, const dockerfile::Copy& step,
                      const images::Digest& content) {
  KeyText key = start_key(basis, "copy");
  key.add(content, step.destination, step.chown, step.chmod, step.link, step.parents, step.excludes,
          step.unpack_paths, step.unpack_urls, step.checksum, step.from.has_value());
  for (const dockerfile::Copy::Source& source : step.sources) {
    key.add(static_cast<int>(source.kind), source.name);
  }
  return key.digest();
}

images::Digest key_of(const StepBasis& basis, const dockerfile::Run& step,
                      std::span<const images::Digest> inputs, std::string_view network) {
  KeyText key = start_key(basis, "run");
  key.add(step.command, step.env, step.user, step.working_dir, network,
          step.script ? step.script->content : "", std::vector(inputs.begin(), inputs.end()));
  for (const dockerfile::Mount& mount : step.mounts) {
    add_mount_to_key(key, mount);
  }
  return key.digest();
}

images::Digest key_of(const dockerfile::CacheMount& mount,
                      const std::optional<images::Layers>& seed) {
  KeyText key;
  key.add(mount.id, mount.mode, mount.uid, mount.gid);
  if (seed) {
    key.add(*seed, mount.source);
  }
  return key.digest();
}

}  // namespace hutch::build
