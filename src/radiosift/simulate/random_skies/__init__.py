"""Line cubes with obvious sources of any kind, made without the simulator that trains the models.

They test that no such source is lost, split or mismeasured, whatever the telescope.
"""
