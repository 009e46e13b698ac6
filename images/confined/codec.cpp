#include "base/message_codec.hpp"
#include "images/confined/tasks.hpp"

namespace hutch::images {

HUTCH_JSON_OBJECT(Metadata, key("mode", self.mode), key("uid", self.uid), key("gid", self.gid),
                  key("seconds", self.modified.tv_sec), key("nanoseconds", self.modified.tv_nsec),
                  key("attributes", self.attributes))
HUTCH_JSON_OBJECT(Node, key("metadata", self.metadata), key("inode", self.inode),
                  key("device", self.device), key("symlink_target", self.symlink_target))

HUTCH_JSON_OBJECT(ParseTask, key("needs_end_marker", self.needs_end_marker),
                  key("sends_framing", self.sends_framing))
HUTCH_JSON_OBJECT(WriteTask, key("attributes", self.attributes), key("replaced", self.replaced))
HUTCH_JSON_OBJECT(LowerQuestion, key("method", self.method), key("path", self.path))
HUTCH_JSON_OBJECT(LowerAnswer, key("node", self.node), key("paths", self.paths))
HUTCH_JSON_OBJECT(LayerWritten, key("warnings", self.warnings))

}  // namespace hutch::images

HUTCH_MESSAGE(hutch::images::ParseTask);
HUTCH_MESSAGE(hutch::images::WriteTask);
HUTCH_MESSAGE(hutch::images::LowerQuestion);
HUTCH_MESSAGE(hutch::images::LowerAnswer);
HUTCH_MESSAGE(hutch::images::LayerWritten);
