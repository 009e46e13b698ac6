hutch_module(supervisor
  SOURCES
    bridge_access.cpp connection.cpp copies.cpp copy_server.cpp egress.cpp end_of_run.cpp
    freezer.cpp gateway_process.cpp health_monitor.cpp idle_wait.cpp idleness.cpp job_log.cpp
    job_requests.cpp jobs.cpp memberships.cpp memory_watches.cpp network_changes.cpp
    overlay_hold.cpp ports.cpp reclaimer.cpp requests.cpp restarts.cpp shell.cpp shell_command.cpp
    shell_dialogue.cpp shell_process.cpp shells.cpp streams.cpp supervised_job.cpp supervisor.cpp
    syncs.cpp workspace_mount.cpp
  USES hutch_plan)
hutch_embed(shell_loop.sh)

hutch_helper(hutch-supervisor STATIC SOURCES main.cpp USES hutch_supervisor)
