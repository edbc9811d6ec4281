"""`radiosift info`."""

from pathlib import Path

from radiosift.cli.display import say


def info(input: Path, /) -> None:
    """Show a cube's axes, beam and unit, and what was repaired in its header.

    Parameters
    ----------
    input
        A FITS cube.
    """
    import numpy as np

    from radiosift.io import open_cube
    from radiosift.products.catalogue import explain_masking
    from radiosift.spectral import C_KMS

    cube = open_cube(input)
    channels, rows, columns = cube.shape
    axis, sky = cube.spectral, cube.sky.wcs
    lon, lat = cube.sky.wcs_pix2world((columns - 1) / 2, (rows - 1) / 2, 0)
    pixel = np.linalg.norm(cube.pixel_matrix, axis=0) * 3600
    lines = [
        ("File", cube.name),
        ("Size", f"{columns} x {rows} pixels, {channels} channels"),
        ("Sky", f"{sky.ctype[0]}, {sky.ctype[1]} {sky.radesys}".strip()),
        ("Centre", f"{lon % 360:.5f}, {lat:+.5f} deg"),
        ("Pixel", f"{pixel[0]:.4g} x {pixel[1]:.4g} arcsec"),
        ("Channel", f"{np.median(axis.width_kms):.4g} km/s {axis.frame}".strip()),
    ]
    if axis.frequency_hz is not None:
        lines.append(
            ("Frequency", "{:.4f} to {:.4f} MHz".format(*axis.frequency_hz[[0, -1]] / 1e6))
        )
    if axis.redshift is not None:
        lines.append(
            ("Velocity", "{:.1f} to {:.1f} km/s (optical)".format(*axis.redshift[[0, -1]] * C_KMS))
        )
    rest = axis.rest_frequency_hz
    lines.append(("Rest", f"{rest / 1e6:.6f} MHz" if rest else "unknown"))
    beam = f"{cube.beam}; {np.median(cube.pixels_per_beam):.3f} pixels" if cube.beam else "unknown"
    lines += [("Beam", beam), ("Unit", "unknown" if cube.unit is None else str(cube.unit))]
    lines += [("Repair", repair) for repair in cube.repairs]
    lines += [("Note", note) for note in explain_masking(cube)]
    for label, text in lines:
        say(f"{label:<10}{text}")
