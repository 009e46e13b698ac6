hutch_module(workspace
  SOURCES
    compare.cpp draft.cpp jobs.cpp layer_jobs.cpp layers.cpp memory_history.cpp memory_scan.cpp
    memory_store.cpp quota.cpp request.cpp resources.cpp volume.cpp volume_jobs.cpp workspace.cpp
    workspace_files.cpp
  APART codec.cpp
  USES hutch_copy hutch_images)

hutch_helper(hutch-files STATIC SOURCES files_main.cpp USES hutch_workspace)
hutch_helper(hutch-unzip SOURCES unzip_main.cpp USES hutch_image_content)
