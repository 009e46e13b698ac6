#include "base/message_codec.hpp"
#include "images/build/requests.hpp"
#include "images/digest_json.hpp"

namespace hutch::images {

HUTCH_JSON_OBJECT(Origin, key("layers", self.layers), key("directory", self.directory),
                  key("ignored", self.ignored), key("store", self.store),
                  key("is_temporary", self.is_temporary))
HUTCH_JSON_OBJECT(CopySource, key("kind", self.kind), key("name", self.name),
                  key("content", self.content), key("digest", self.digest),
                  key("modified", self.modified), key("unpacks", self.unpacks),
                  key("keeps_parents", self.keeps_parents), key("excludes", self.excludes))
HUTCH_JSON_OBJECT(Placement, key("destination", self.destination), key("chown", self.chown),
                  key("chmod", self.chmod), key("link", self.link))

HUTCH_JSON_OBJECT(UnpackContext, key("directory", self.directory),
                  key("largest_dockerfile", self.largest_dockerfile))
HUTCH_JSON_OBJECT(ContextUnpacked, key("dockerfile", self.dockerfile))
HUTCH_JSON_OBJECT(HashSource, key("origin", self.origin), key("source", self.source))
HUTCH_JSON_OBJECT(BindSource, key("origin", self.origin), key("source", self.source),
                  key("directory", self.directory))
HUTCH_JSON_OBJECT(SourceHashed, key("digest", self.digest))
HUTCH_JSON_OBJECT(CopySources, key("origin", self.origin), key("sources", self.sources),
                  key("placement", self.placement), key("below", self.below))
HUTCH_JSON_OBJECT(Copied, key("diff_id", self.diff_id), key("digest", self.digest))
HUTCH_JSON_OBJECT(AddDirectory, key("path", self.path), key("owner", self.owner),
                  key("below", self.below))
HUTCH_JSON_OBJECT(DirectoryAdded, key("diff_id", self.diff_id))
HUTCH_JSON_OBJECT(DownloadUrl, key("url", self.url))
HUTCH_JSON_OBJECT(DownloadState, key("host", self.host), key("port", self.port),
                  key("address", self.address), key("digest", self.digest),
                  key("modified", self.modified))
HUTCH_JSON_OBJECT(DownloadVerdict, key("refusal", self.refusal))
HUTCH_JSON_OBJECT(WriteOutput, key("layers", self.layers), key("is_tar", self.is_tar),
                  key("epoch", self.epoch))

}  // namespace hutch::images

HUTCH_MESSAGE(hutch::images::UnpackContext);
HUTCH_MESSAGE(hutch::images::ContextUnpacked);
HUTCH_MESSAGE(hutch::images::HashSource);
HUTCH_MESSAGE(hutch::images::BindSource);
HUTCH_MESSAGE(hutch::images::SourceHashed);
HUTCH_MESSAGE(hutch::images::CopySources);
HUTCH_MESSAGE(hutch::images::Copied);
HUTCH_MESSAGE(hutch::images::AddDirectory);
HUTCH_MESSAGE(hutch::images::DirectoryAdded);
HUTCH_MESSAGE(hutch::images::DownloadUrl);
HUTCH_MESSAGE(hutch::images::DownloadState);
HUTCH_MESSAGE(hutch::images::DownloadVerdict);
HUTCH_MESSAGE(hutch::images::WriteOutput);
