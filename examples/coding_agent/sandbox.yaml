base: hutch:agent
working_dir: /work
allowed_hosts: [pypi.org, files.pythonhosted.org]
