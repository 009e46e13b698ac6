#include "tests/integration/support/probe_image.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::test {
namespace {

using Layer = std::vector<ImageFile>;

#ifdef __aarch64__
constexpr std::string_view architecture = "arm64";
#else
constexpr std::string_view architecture = "amd64";
#endif

Layer probe_layer() {
  Layer files = {
      {"bin", S_IFDIR | 0755},
      {"bin/busybox", S_IFREG | 0755, read_file(current_directory, "/bin/busybox")},
      {"bin/probe", S_IFREG | 0755, read_file(current_directory, built_file("tests/probe/probe"))},
      {"etc", S_IFDIR | 0755},
      {"etc/passwd", S_IFREG | 0644,
       "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"},
      {"etc/group", S_IFREG | 0644, "root:x:0:\nstaff:x:50:app\napp:x:1000:\n"},
      {"home", S_IFDIR | 0755},
      {"home/app", S_IFDIR | 0755, "", 1000},
      {"home/app/notes", S_IFREG | 0600, "from the image\n", 1000},
      {"root", S_IFDIR | 0700},
      {"tmp", S_IFDIR | 01777},
  };
  const std::string applets = must_run({"/bin/busybox", "--list"});
  for (const std::string_view applet : split(applets, '\n')) {
    if (applet != "busybox") {
      files.push_back(symlink_at(fmt::format("bin/{}", applet), "busybox"));
    }
  }
  return files;
}

std::string make_tar(const Layer& files) {
  const TempDir scratch;
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  const auto require = [&](la_ssize_t result) {
    if (result < 0) {
      fail(ErrorCode::failed, "cannot write a layer: {}", archive_error_string(tar.get()));
    }
  };
  require(archive_write_set_format_pax_restricted(tar.get()));
  require(archive_write_open_filename(tar.get(), (scratch / "layer").c_str()));
  for (const ImageFile& file : files) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    const std::size_t size = S_ISREG(file.mode) ? file.content.size() : 0;
    archive_entry_set_pathname(entry.get(), file.path.c_str());
    archive_entry_set_mode(entry.get(), file.mode);
    archive_entry_set_uid(entry.get(), file.owner);
    archive_entry_set_gid(entry.get(), file.owner);
    archive_entry_set_rdev(entry.get(), file.device);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    archive_entry_set_symlink(entry.get(), S_ISLNK(file.mode) ? file.content.c_str() : nullptr);
    require(archive_write_header(tar.get(), entry.get()));
    require(archive_write_data(tar.get(), file.content.data(), size));
  }
  require(archive_write_close(tar.get()));
  return scratch.read("layer");
}

struct Blob {
  /// Quoted for JSON.
  std::string digest;
  /// The members of its descriptor, without the braces.
  std::string members;
};

Blob add_blob(const TempDir& layout, std::string_view type, const std::string& content) {
  const std::string hex = must_run({"sha256sum"}, {.input = content}).substr(0, 64);
  layout.write("blobs/sha256/" + hex, content);
  const std::string digest = fmt::format(R"("sha256:{}")", hex);
  return {digest, fmt::format(R"("mediaType":"application/vnd.oci.image.{}","digest":{},"size":{})",
                              type, digest, content.size())};
}

}  // namespace

ImageFile symlink_at(const std::string& path, const std::string& target) {
  return {path, S_IFLNK | 0777, target};
}

void load_variant(const TestStore& store, const std::string& name, const Layer& layer,
                  const std::string& config) {
  static const std::string probe_tar = make_tar(probe_layer());
  const TempDir layout;
  const Blob lower = add_blob(layout, "layer.v1.tar", probe_tar);
  const Blob upper = add_blob(layout, "layer.v1.tar", make_tar(layer));
  const Blob settings = add_blob(layout, "config.v1+json",
                                 fmt::format(R"({{"os":"linux","architecture":"{}","config":{},)"
                                             R"("rootfs":{{"type":"layers","diff_ids":[{},{}]}}}})",
                                             architecture, config, lower.digest, upper.digest));
  const Blob manifest =
      add_blob(layout, "manifest.v1+json",
               fmt::format(R"({{"schemaVersion":2,"config":{{{}}},"layers":[{{{}}},{{{}}}]}})",
                           settings.members, lower.members, upper.members));
  layout.write("oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
  layout.write("index.json",
               fmt::format(R"({{"schemaVersion":2,"manifests":[{{{},"annotations":)"
                           R"({{"io.containerd.image.name":"docker.io/library/{}:latest"}}}}]}})",
                           manifest.members, name));
  store.must({"load", "-i", layout.path()});
}

const std::string& probe_image_store() {
  static const TestStore store;
  static const std::string root = [] {
    load_variant(store, "probe", {{"opt", S_IFDIR | 0755}}, R"({"Cmd":["sh"]})");
    return store.root();
  }();
  return root;
}

}  // namespace hutch::test
