# The server for Docker's clients.
hutch_module(docker
  SOURCES
    archives.cpp build.cpp client_command.cpp compose_races.cpp container_config.cpp
    container_labels.cpp container_mounts.cpp container_networks.cpp container_reports.cpp
    containers.cpp endpoint_settings.cpp engine.cpp exec.cpp image_requests.cpp image_transfers.cpp
    images.cpp json_object.cpp listener.cpp networks.cpp reaper.cpp request.cpp response.cpp
    routes.cpp server.cpp stream_relay.cpp streams.cpp system.cpp volumes.cpp
  # Boost's headers stay out of the other sources.
  APART http_connection.cpp
  USES hutch_detach_keys hutch_front_end hutch_view Threads::Threads
  PRIVATE_USES Boost::headers)
target_compile_definitions(hutch_docker PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")

hutch_helper(hutch-serve STATIC SOURCES main.cpp USES hutch_docker $<LINK_ONLY:hutch_output>)
