#include "images/codec.hpp"

#include "base/message_codec.hpp"
#include "images/jobs.hpp"
#include "images/run_config_json.hpp"

namespace hutch {

HUTCH_JSON_FIELDS(ImageInfo, id, names, platform, created, size, read_only)
HUTCH_JSON_FIELDS(RegistryOptions, auth_file, ca_file, plain_http)
HUTCH_JSON_FIELDS(PullOptions, platform, registry, registry_mirrors, package_mirror)
HUTCH_JSON_FIELDS(LoadOptions, platform, name)

}  // namespace hutch

namespace hutch::images {

inline void to_json(Json& json, const Digest& digest) {
  json = digest.text();
}

inline void from_json(const Json& json, Digest& digest) {
  digest = Digest::parse(json.get<std::string>());
}

HUTCH_JSON_FIELDS(Platform, os, architecture, variant)
HUTCH_JSON_FIELDS(Record, id, platform, created, config, diff_ids, size, trusted)

HUTCH_JSON_FIELDS(NamedImage, id, name)
HUTCH_JSON_FIELDS(Setup, store, read_only_stores)
HUTCH_JSON_FIELDS(PullJob, image_name, options)
HUTCH_JSON_FIELDS(LoadJob, default_repository, options)
HUTCH_JSON_FIELDS(ImportJob, image_name, platform, config)
HUTCH_JSON_FIELDS(CommitJob, image_name, base, upper, mount_points, config, author, comment,
                  left_out)
HUTCH_JSON_FIELDS(SaveJob, images)
HUTCH_JSON_FIELDS(LoginJob, registry, user, password, options)
HUTCH_JSON_FIELDS(LogoutJob, registry, options)
HUTCH_JSON_FIELDS(Done, images, warnings)

std::string encode_record(const Record& record) {
  return Json(record).dump();
}

Record decode_record(std::string_view json) {
  return Json::parse(json).get<Record>();
}

std::string encode_listing(std::span<const ImageInfo> images) {
  return Json(images).dump(2);
}

}  // namespace hutch::images

HUTCH_MESSAGE(hutch::images::Setup);
HUTCH_MESSAGE(hutch::images::PullJob);
HUTCH_MESSAGE(hutch::images::LoadJob);
HUTCH_MESSAGE(hutch::images::ImportJob);
HUTCH_MESSAGE(hutch::images::CommitJob);
HUTCH_MESSAGE(hutch::images::SaveJob);
HUTCH_MESSAGE(hutch::images::LoginJob);
HUTCH_MESSAGE(hutch::images::LogoutJob);
HUTCH_MESSAGE(hutch::images::Done);
