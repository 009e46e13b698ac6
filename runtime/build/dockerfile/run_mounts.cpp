#include "runtime/build/dockerfile/run_mounts.hpp"

#include <cstdint>
#include <optional>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/build/dockerfile/options.hpp"

namespace hutch::dockerfile {
namespace {

std::string full_field_name(std::string_view written) {
  std::string name = to_lower(written);
  if (name == "dst" || name == "destination") {
    return "target";
  }
  if (name == "ro" || name == "rw") {
    return name == "ro" ? "readonly" : "readwrite";
  }
  return name == "src" ? "source" : name;
}

class MountReader {
 public:
  MountReader(std::string_view text, Expander& expander, const ConfigEditor& editor,
              const StageFinder& find_stage)
      : editor_(editor), find_stage_(find_stage) {
    // The text is split first, so a comma in a variable's value starts no field.
    for (const std::string& field : split_csv(text)) {
      const Cut parts = cut(field, '=');
      const std::string name = full_field_name(parts.before);
      if (parts.after && name != "from") {
        fields_.add(name, expander.word(*parts.after));
      } else {
        fields_.add(name, parts.after);
      }
    }
  }

  [[nodiscard]] Mount read() const {
    const std::string type = fields_.has("type") ? to_lower(fields_.value("type")) : "bind";
    if (type == "bind") {
      return read_bind();
    }
    if (type == "cache") {
      return read_cache();
    }
    if (type == "tmpfs") {
      return read_tmpfs();
    }
    if (type == "secret") {
      return read_secret();
    }
    if (type == "ssh") {
      fail(ErrorCode::unsupported, "type=ssh is not supported; pass the key with type=secret");
    }
    fail(ErrorCode::invalid_argument, "the type must be bind, cache, secret or tmpfs, not {}",
         quote(type));
  }

 private:
  [[nodiscard]] BindMount read_bind() const {
    fields_.allow_only("type target source from readonly readwrite");
    return {.target = target(),
            .from = from(),
            .source = clean_path(fields_.value("source")),
            .read_only = is_read_only(true)};
  }

  [[nodiscard]] CacheMount read_cache() const {
    fields_.allow_only("type target id sharing readonly readwrite from source mode uid gid");
    const std::string id = fields_.value("id");
    return {.target = target(),
            .id = id.empty() ? target() : id,
            .sharing = sharing(),
            .read_only = is_read_only(false),
            .from = from(),
            .source = clean_path(fields_.value("source")),
            .mode = mode(CacheMount().mode),
            .uid = owner("uid"),
            .gid = owner("gid")};
  }

  [[nodiscard]] TmpfsMount read_tmpfs() const {
    fields_.allow_only("type target size");
    return {.target = target(),
            .size = fields_.has("size") ? parse_size(fields_.value("size")) : 0};
  }

  [[nodiscard]] SecretMount read_secret() const {
    fields_.allow_only("type id source target env required readonly mode uid gid");
    if (fields_.has("id") && fields_.has("source")) {
      fail(ErrorCode::invalid_argument, "give a secret only one of id and source");
    }
    if (!is_read_only(true)) {
      fail(ErrorCode::unsupported, "a secret is always read-only");
    }
    SecretMount secret{.id = fields_.value(fields_.has("id") ? "id" : "source"),
                       .target = fields_.value("target").empty() ? "" : target(),
                       .variable = fields_.value("env"),
                       .required = fields_.is_on("required"),
                       .mode = mode(SecretMount().mode),
                       .uid = owner("uid"),
                       .gid = owner("gid")};
    if (secret.id.empty() && secret.target.empty()) {
      fail(ErrorCode::invalid_argument, "a secret needs an id or a target");
    }
    if (secret.variable.find('=') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "env must be the name of a variable");
    }
    if (secret.id.empty()) {
      secret.id = split_path(secret.target).name;
    } else if (secret.target.empty() && secret.variable.empty()) {
      const std::string name = split_path(secret.id).name;
      if (name == "." || name == "..") {
        fail(ErrorCode::invalid_argument, "the secret {} needs a target", quote(secret.id));
      }
      secret.target = "/run/secrets/" + name;
    }
    return secret;
  }

  [[nodiscard]] std::string target() const {
    std::string path = editor_.absolute(fields_.value("target"));
    if (path == "/") {
      fail(ErrorCode::invalid_argument, "it needs a target other than /");
    }
    return path;
  }

  [[nodiscard]] std::optional<StageIndex> from() const {
    const std::string name = fields_.value("from");
    return name.empty() ? std::nullopt : std::optional(find_stage_(name));
  }

  [[nodiscard]] bool is_read_only(bool otherwise) const {
    if (fields_.has("readonly") && fields_.has("readwrite")) {
      fail(ErrorCode::invalid_argument, "give only one of ro and rw");
    }
    return fields_.is_on("readonly", !fields_.is_on("readwrite", !otherwise));
  }

  [[nodiscard]] CacheMount::Sharing sharing() const {
    const std::string name = to_lower(fields_.value("sharing"));
    if (name == "private" || name == "locked") {
      return name == "private" ? CacheMount::Sharing::exclusive : CacheMount::Sharing::locked;
    }
    if (!name.empty() && name != "shared") {
      fail(ErrorCode::invalid_argument, "sharing must be shared, private or locked");
    }
    return CacheMount::Sharing::shared;
  }

  [[nodiscard]] std::uint32_t mode(std::uint32_t otherwise) const {
    const std::optional<std::uint32_t> bits =
        fields_.has("mode") ? parse_integer<std::uint32_t>(fields_.value("mode"), 8) : otherwise;
    if (!bits || *bits > 07777) {
      fail(ErrorCode::invalid_argument, "mode must be octal, as in 0755");
    }
    return *bits;
  }

  [[nodiscard]] std::uint32_t owner(std::string_view name) const {
    const auto id = parse_integer<std::uint32_t>(fields_.has(name) ? fields_.value(name) : "0");
    // To the kernel, the largest number means that the owner stays as it is.
    if (!id || *id == UINT32_MAX) {
      fail(ErrorCode::invalid_argument, "{} must be a number", name);
    }
    return *id;
  }

  Options fields_;
  const ConfigEditor& editor_;
  const StageFinder& find_stage_;
};

}  // namespace

Mount parse_run_mount(std::string_view text, Expander& expander, const ConfigEditor& editor,
                      const StageFinder& find_stage) {
  return MountReader(text, expander, editor, find_stage).read();
}

}  // namespace hutch::dockerfile
