"""The output folders of earlier runs, from this release or an older one."""
