"""`dshplay validate`: finds what is wrong with playbooks, patch files, bundles and homes, and changes no host."""
