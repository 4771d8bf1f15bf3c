"""The command line. `app` only declares the flags, so that help is quick; the work is imported on use."""
