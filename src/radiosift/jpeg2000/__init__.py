"""JPEG2000 as a store of cubes: one component for each channel.

An `InputError` from this package is a sentence that lacks its subject; `io` adds the file's name.
"""
