#include "base/message_codec.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/memory_history.hpp"
#include "runtime/workspace/memory_store.hpp"
#include "runtime/workspace/request_json.hpp"
#include "runtime/workspace/workspace.hpp"

// The names here are the format of the store. A memory store's files are CBOR, as messages are,
// since the names that a sandbox gives its files need not be UTF-8.

namespace hutch {
HUTCH_JSON_FIELDS(FileChange, kind, path)
HUTCH_JSON_FIELDS(MemoryRevision, number, time, session_id, concurrent_sessions, changes)
}  // namespace hutch

namespace hutch::workspace {

HUTCH_JSON_FIELDS(SessionRecord, session_id, created, creator, memory_stores)
HUTCH_JSON_FIELDS(MemoryWriter, session_id, container_id)
HUTCH_JSON_FIELDS(MemoryIndex::File, stamp, content, settled)
HUTCH_JSON_FIELDS(MemoryIndex, revisions, kept_bytes, files)
HUTCH_JSON_FIELDS(StoredRevision, revision, contents)

HUTCH_JSON_FIELDS(Clone::Tree, from, to, likeness)
HUTCH_JSON_FIELDS(Clone, trees)
HUTCH_JSON_FIELDS(Replace, from, to)
HUTCH_JSON_FIELDS(Compare, before, after, user_attributes, prefix, mount_points)
HUTCH_JSON_FIELDS(Differences, changes)
HUTCH_JSON_FIELDS(Revise, directory, session_id, concurrent_sessions)
HUTCH_JSON_FIELDS(Send, root, path)

std::string encode(const SessionRecord& record) {
  return Json(record).dump();
}

SessionRecord decode_session(std::string_view json) {
  return Json::parse(json);
}

}  // namespace hutch::workspace

HUTCH_MESSAGE(std::vector<hutch::workspace::MemoryWriter>);
HUTCH_MESSAGE(hutch::workspace::MemoryIndex);
HUTCH_MESSAGE(hutch::workspace::StoredRevision);
HUTCH_MESSAGE(hutch::workspace::Clone);
HUTCH_MESSAGE(hutch::workspace::Replace);
HUTCH_MESSAGE(hutch::workspace::Compare);
HUTCH_MESSAGE(hutch::workspace::Differences);
HUTCH_MESSAGE(hutch::workspace::Revise);
HUTCH_MESSAGE(hutch::workspace::Send);
