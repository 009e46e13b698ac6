#include "base/message_codec.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/memory_history.hpp"
#include "runtime/workspace/memory_store.hpp"
#include "runtime/workspace/request_json.hpp"
#include "runtime/workspace/volume.hpp"
#include "runtime/workspace/volume_jobs.hpp"
#include "runtime/workspace/workspace.hpp"

// The names here are the format of the store. A memory store's files are CBOR, as messages are,
// since the names that a sandbox gives its files need not be UTF-8.

namespace hutch {
HUTCH_JSON_OBJECT(FileChange, key("kind", self.kind), key("path", self.path))
HUTCH_JSON_OBJECT(MemoryRevision, key("number", self.number), key("time", self.time),
                  key("session_id", self.session_id),
                  key("concurrent_sessions", self.concurrent_sessions),
                  key("changes", self.changes))
}  // namespace hutch

namespace hutch::workspace {

HUTCH_JSON_OBJECT(SessionRecord, key("session_id", self.session_id), key("created", self.created),
                  key("creator", self.creator), key("memory_stores", self.memory_stores))
HUTCH_JSON_OBJECT(MemoryWriter, key("session_id", self.session_id),
                  key("container_id", self.container_id))
HUTCH_JSON_OBJECT(MemoryIndex::File, key("stamp", self.stamp), key("content", self.content),
                  key("settled", self.settled))
HUTCH_JSON_OBJECT(MemoryIndex, key("revisions", self.revisions), key("kept_bytes", self.kept_bytes),
                  key("files", self.files))
HUTCH_JSON_OBJECT(StoredRevision, key("revision", self.revision), key("contents", self.contents),
                  key("small_files", self.small_files))

HUTCH_JSON_OBJECT(Clone::Tree, key("from", self.from), key("to", self.to),
                  key("likeness", self.mode), key("layers", self.layers), key("image", self.image))
HUTCH_JSON_OBJECT(Clone, key("trees", self.trees))
HUTCH_JSON_OBJECT(Pack, key("directories", self.directories), key("unpacks", self.unpacks))
HUTCH_JSON_OBJECT(Replace, key("from", self.from), key("to", self.to))
HUTCH_JSON_OBJECT(Compare, key("before", self.before), key("after", self.after),
                  key("user_attributes", self.user_attributes), key("prefix", self.prefix),
                  key("mount_points", self.mount_points))
HUTCH_JSON_OBJECT(Differences, key("changes", self.changes))
HUTCH_JSON_OBJECT(Revise, key("directory", self.directory), key("writers", self.writers),
                  key("running_writers", self.running_writers), key("next", self.next),
                  key("may_wait", self.may_wait))
HUTCH_JSON_OBJECT(Revised, key("is_current", self.is_current), key("is_watched", self.is_watched))
HUTCH_JSON_OBJECT(Send, key("path", self.path))
HUTCH_JSON_OBJECT(Fill, key("volume", self.volume), key("layers", self.layers),
                  key("user_attributes", self.user_attributes), key("path", self.path),
                  key("draft", self.draft), key("syncs", self.syncs))
HUTCH_JSON_OBJECT(FinishFill, key("volume", self.volume))
HUTCH_JSON_OBJECT(Measure, key("directory", self.directory))
HUTCH_JSON_OBJECT(Measured, key("bytes", self.bytes))
HUTCH_JSON_OBJECT(VolumeRecord, key("created", self.created), key("labels", self.labels),
                  key("anonymous", self.anonymous), key("project", self.project))

std::string encode(const VolumeRecord& record) {
  return Json(record).dump();
}

VolumeRecord decode_volume(std::string_view json) {
  return parse_json(json);
}

std::string encode(const SessionRecord& record) {
  return Json(record).dump();
}

SessionRecord decode_session(std::string_view json) {
  return parse_json(json);
}

}  // namespace hutch::workspace

HUTCH_MESSAGE(std::vector<hutch::workspace::MemoryWriter>);
HUTCH_MESSAGE(hutch::workspace::MemoryIndex);
HUTCH_MESSAGE(hutch::workspace::StoredRevision);
HUTCH_MESSAGE(hutch::workspace::Clone);
HUTCH_MESSAGE(hutch::workspace::Pack);
HUTCH_MESSAGE(hutch::workspace::Replace);
HUTCH_MESSAGE(hutch::workspace::Compare);
HUTCH_MESSAGE(hutch::workspace::Differences);
HUTCH_MESSAGE(hutch::workspace::Revise);
HUTCH_MESSAGE(hutch::workspace::Revised);
HUTCH_MESSAGE(hutch::workspace::Send);
HUTCH_MESSAGE(hutch::workspace::Fill);
HUTCH_MESSAGE(hutch::workspace::FinishFill);
HUTCH_MESSAGE(hutch::workspace::Measure);
HUTCH_MESSAGE(hutch::workspace::Measured);
