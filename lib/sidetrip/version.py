"""The release. It is stated in the code, since the copy that is shipped to a cluster has no package metadata."""

__version__ = "0.1.0"
