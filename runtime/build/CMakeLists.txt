hutch_module(build
  SOURCES
    builder.cpp commit.cpp download_settings.cpp image_events.cpp environment_step.cpp
    transcript.cpp agent/recipe.cpp
    build_context.cpp dockerfile_build.cpp run_mounts.cpp run_policy.cpp scheduler.cpp
    secret_files.cpp stage_runner.cpp step_cache.cpp step_keys.cpp step_report.cpp step_sandbox.cpp
  USES Threads::Threads hutch_client hutch_dockerfile)
target_sources(hutch_build PRIVATE context.cpp files.cpp url_sources.cpp)
target_link_libraries(hutch_build PUBLIC hutch_build_sources)
hutch_embed(agent/finish.sh agent/hutch_check.py agent/scarce.sh scripts/actions.sh
  scripts/indexes.sh scripts/step.sh)
