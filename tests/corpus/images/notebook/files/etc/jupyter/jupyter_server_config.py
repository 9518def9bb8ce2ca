c = get_config()  # noqa: F821
c.ServerApp.ip = "0.0.0.0"
c.ServerApp.open_browser = False
# The default manager asks a package index for its list of extensions.
c.LabApp.extension_manager = "readonly"
