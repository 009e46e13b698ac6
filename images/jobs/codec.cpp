#include "base/message_codec.hpp"
#include "images/build_jobs.hpp"
#include "images/digest_json.hpp"
#include "images/jobs/jobs.hpp"
#include "images/jobs/registry_jobs.hpp"
#include "images/run_config_json.hpp"

namespace hutch {

HUTCH_JSON_OBJECT(RegistryCredentials, key("user", self.user), key("password", self.password),
                  key("identity_token", self.identity_token),
                  key("registry_token", self.registry_token))
HUTCH_JSON_OBJECT(TransferEvent, key("kind", self.kind), key("digest", self.digest),
                  key("text", self.text), key("done", self.done), key("total", self.total))
HUTCH_JSON_OBJECT(RemoteImage, key("name", self.name), key("media_type", self.media_type),
                  key("digest", self.digest), key("size", self.size),
                  key("platforms", self.platforms))
HUTCH_JSON_OBJECT(RegistryOptions, key("auth_file", self.auth_file), key("ca_file", self.ca_file),
                  key("plain_http", self.plain_http), key("credentials", self.credentials))
HUTCH_JSON_OBJECT(PullOptions, key("platform", self.platform), key("registry", self.registry),
                  key("registry_mirrors", self.registry_mirrors),
                  key("package_mirror", self.package_mirror))
HUTCH_JSON_OBJECT(LoadOptions, key("platform", self.platform), key("name", self.name))

}  // namespace hutch

namespace hutch::images {

HUTCH_JSON_OBJECT(NamedImage, key("id", self.id), key("name", self.name))
HUTCH_JSON_OBJECT(Setup, key("store", self.store), key("read_only_stores", self.read_only_stores))
HUTCH_JSON_OBJECT(PullJob, key("image_name", self.image_name), key("options", self.options))
HUTCH_JSON_OBJECT(LoadJob, key("default_repository", self.default_repository),
                  key("options", self.options))
HUTCH_JSON_OBJECT(ImportJob, key("image_name", self.image_name), key("platform", self.platform),
                  key("config", self.config), key("comment", self.comment))
HUTCH_JSON_OBJECT(CommitJob, key("image_name", self.image_name), key("base", self.base),
                  key("upper", self.upper), key("mount_points", self.mount_points),
                  key("config", self.config), key("author", self.author),
                  key("comment", self.comment), key("left_out", self.left_out))
HUTCH_JSON_OBJECT(PackJob, key("commit", self.commit))
HUTCH_JSON_OBJECT(FlattenJob, key("base", self.base))
HUTCH_JSON_OBJECT(CopyJob, key("image", self.image))
HUTCH_JSON_OBJECT(SaveJob, key("images", self.images))
HUTCH_JSON_OBJECT(PushJob, key("images", self.images), key("options", self.options))
HUTCH_JSON_OBJECT(FindRemoteJob, key("image_name", self.image_name), key("options", self.options))
HUTCH_JSON_OBJECT(CheckLoginJob, key("registry", self.registry), key("options", self.options))
HUTCH_JSON_OBJECT(TransferNote, key("event", self.event))
HUTCH_JSON_OBJECT(RemoteImageNote, key("image", self.image))
HUTCH_JSON_OBJECT(LoginJob, key("registry", self.registry), key("user", self.user),
                  key("password", self.password), key("options", self.options))
HUTCH_JSON_OBJECT(LogoutJob, key("registry", self.registry), key("options", self.options))
HUTCH_JSON_OBJECT(Done, key("images", self.images), key("warnings", self.warnings))

HUTCH_JSON_OBJECT(BuildJob, key("epoch", self.epoch))
HUTCH_JSON_OBJECT(LocateLayers, key("layers", self.layers))
HUTCH_JSON_OBJECT(LayerPaths, key("paths", self.paths),
                  key("user_attributes", self.user_attributes))
HUTCH_JSON_OBJECT(AdoptUpper, key("below", self.below), key("upper", self.upper),
                  key("mount_points", self.mount_points), key("left_out", self.left_out))
HUTCH_JSON_OBJECT(LayerAdded, key("diff_id", self.diff_id))
HUTCH_JSON_OBJECT(PublishSteps, key("config", self.config), key("names", self.names),
                  key("trusted", self.trusted))
HUTCH_JSON_OBJECT(Ownership, key("mode", self.mode), key("uid", self.uid), key("gid", self.gid))
HUTCH_JSON_OBJECT(SetOwnership, key("ownership", self.ownership))
HUTCH_JSON_OBJECT(WriteMountFile, key("content", self.content), key("ownership", self.ownership))
HUTCH_JSON_OBJECT(CreateCacheMount, key("path", self.path), key("seed", self.seed),
                  key("ownership", self.ownership))
HUTCH_JSON_OBJECT(MountSource, key("path", self.path))

}  // namespace hutch::images

HUTCH_MESSAGE(hutch::images::Setup);
HUTCH_MESSAGE(hutch::images::PullJob);
HUTCH_MESSAGE(hutch::images::LoadJob);
HUTCH_MESSAGE(hutch::images::ImportJob);
HUTCH_MESSAGE(hutch::images::CommitJob);
HUTCH_MESSAGE(hutch::images::PackJob);
HUTCH_MESSAGE(hutch::images::FlattenJob);
HUTCH_MESSAGE(hutch::images::CopyJob);
HUTCH_MESSAGE(hutch::images::SaveJob);
HUTCH_MESSAGE(hutch::images::PushJob);
HUTCH_MESSAGE(hutch::images::FindRemoteJob);
HUTCH_MESSAGE(hutch::images::CheckLoginJob);
HUTCH_MESSAGE(hutch::images::TransferNote);
HUTCH_MESSAGE(hutch::images::RemoteImageNote);
HUTCH_MESSAGE(hutch::images::LoginJob);
HUTCH_MESSAGE(hutch::images::LogoutJob);
HUTCH_MESSAGE(hutch::images::Done);
HUTCH_MESSAGE(hutch::images::BuildJob);
HUTCH_MESSAGE(hutch::images::LocateLayers);
HUTCH_MESSAGE(hutch::images::LayerPaths);
HUTCH_MESSAGE(hutch::images::AdoptUpper);
HUTCH_MESSAGE(hutch::images::LayerAdded);
HUTCH_MESSAGE(hutch::images::PublishSteps);
HUTCH_MESSAGE(hutch::images::SetOwnership);
HUTCH_MESSAGE(hutch::images::WriteMountFile);
HUTCH_MESSAGE(hutch::images::CreateCacheMount);
HUTCH_MESSAGE(hutch::images::MountSource);
