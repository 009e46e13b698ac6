from library_fixtures import box, busybox_store, config, debian_config, factory  # noqa: F401
