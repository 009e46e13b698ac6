#pragma once

#include <optional>

#include "runtime/docker/routes.hpp"

// `compose up` has two races, which it wins only against an engine that is slow. It subscribes to
// events while it starts containers, and waits for ever if one has died by then. And it exits at
// the last "die", without reading the rest of the output.
namespace hutch::docker {

/// Call it before a client starts a container.
void note_compose_start(const Call& call, const Sandbox& sandbox);

/// Whether a subscription is to the events of a Compose project.
bool follows_compose_project(const view::Filters& filters);

/// When the client's process began to start a project, if that was just now. It answers only once.
std::optional<Timestamp> take_compose_start(const Call& call);

/// If the event is a container's last "die", waits until Compose has had time to read the output.
void let_compose_catch_up(const Engine& engine, const Event& event);

}  // namespace hutch::docker
