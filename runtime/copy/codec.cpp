#include "base/message_codec.hpp"
#include "base/timestamp.hpp"
#include "runtime/copy/file_calls.hpp"

// The keys here are those of messages to supervisors that may be older than their clients. Keys may
// be added, but never renamed.

template <>
struct nlohmann::adl_serializer<std::chrono::system_clock::time_point> {
  using Time = std::chrono::system_clock::time_point;
  static void to_json(hutch::Json& json, Time time) { json = hutch::to_nanoseconds(time); }
  static void from_json(const hutch::Json& json, Time& time) {
    time = hutch::from_nanoseconds(json.get<std::int64_t>());
  }
};

namespace hutch {
HUTCH_JSON_OBJECT(FileInfo, key("name", self.name), key("type", self.type), key("size", self.size),
                  key("mode", self.mode), key("modified", self.modified),
                  key("link_target", self.link_target))
HUTCH_JSON_OBJECT(FileEvent, key("kind", self.kind), key("path", self.path),
                  key("is_directory", self.is_directory))
}  // namespace hutch

namespace hutch::copy {
HUTCH_JSON_OBJECT(Stat, key("path", self.path))
HUTCH_JSON_OBJECT(List, key("path", self.path))
HUTCH_JSON_OBJECT(Listing, key("files", self.files))
HUTCH_JSON_OBJECT(ReadRange, key("path", self.path), key("offset", self.offset),
                  key("length", self.length))
HUTCH_JSON_OBJECT(MakeDirectory, key("path", self.path))
HUTCH_JSON_OBJECT(Move, key("source", self.source), key("destination", self.destination))
HUTCH_JSON_OBJECT(Remove, key("path", self.path), key("recursive", self.recursive))
HUTCH_JSON_OBJECT(Watch, key("path", self.path), key("recursive", self.recursive))
HUTCH_JSON_OBJECT(Changes, key("events", self.events))
}  // namespace hutch::copy

HUTCH_MESSAGE(hutch::copy::Stat);
HUTCH_MESSAGE(hutch::copy::List);
HUTCH_MESSAGE(hutch::copy::Listing);
HUTCH_MESSAGE(hutch::copy::ReadRange);
HUTCH_MESSAGE(hutch::copy::MakeDirectory);
HUTCH_MESSAGE(hutch::copy::Move);
HUTCH_MESSAGE(hutch::copy::Remove);
HUTCH_MESSAGE(hutch::copy::Watch);
HUTCH_MESSAGE(hutch::copy::Changes);
