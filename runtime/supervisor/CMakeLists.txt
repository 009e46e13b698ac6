hutch_module(supervisor
  SOURCES
    bridge_access.cpp connection.cpp copies.cpp copy_server.cpp egress.cpp freezer.cpp
    gateway_process.cpp health_monitor.cpp idle_wait.cpp memberships.cpp network_changes.cpp
    requests.cpp restarts.cpp streams.cpp supervisor.cpp
  USES hutch_plan)
target_sources(hutch_supervisor PRIVATE
  idleness.cpp job_log.cpp job_requests.cpp jobs.cpp reclaimer.cpp supervised_job.cpp)
target_sources(hutch_supervisor PRIVATE
  shell.cpp shell_command.cpp shell_dialogue.cpp shell_process.cpp shells.cpp)
hutch_embed(shell_loop.sh)

hutch_helper(hutch-supervisor STATIC SOURCES main.cpp USES hutch_supervisor)
target_sources(hutch_supervisor PRIVATE ports.cpp)
