hutch_module(build
  SOURCES
    agent/recipe.cpp build_context.cpp builder.cpp commit.cpp context.cpp dockerfile_build.cpp
    download_settings.cpp environment_step.cpp files.cpp image_events.cpp logins.cpp run_mounts.cpp
    run_policy.cpp scheduler.cpp secret_files.cpp stage_runner.cpp step_cache.cpp step_keys.cpp
    step_report.cpp step_sandbox.cpp transcript.cpp url_sources.cpp
  USES Threads::Threads hutch_build_sources hutch_client hutch_dockerfile)
hutch_embed(agent/finish.sh agent/hutch_check.py agent/scarce.sh scripts/actions.sh
  scripts/indexes.sh scripts/step.sh)
