"""One list of positions, spelled in many ways, must give the same pixels or one clear line."""

import gzip
from dataclasses import replace

import numpy as np
import pytest
from arrays import ArrayStore
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import QTable, Table
from hypothesis import given
from hypothesis import strategies as st

from radiosift import open_cube
from radiosift.core.spectral_axis import C_KMS, HI_HZ
from radiosift.errors import InputError
from radiosift.evaluate.scoring import challenge_table
from radiosift.io.tables.cells import degrees
from radiosift.io.tables.positions import line_widths_kms, pixel_positions
from radiosift.io.tables.reading import column, read_table
from radiosift.io.tables.text import COMMENTED_ROWS, parse_text
from radiosift.io.tables.writing import write_csv, write_ecsv
from radiosift.products.sofia.columns import SofiaColumn
from radiosift.products.sofia.text import write_columns, write_xml
from radiosift.simulate.population import read_catalogue

PLACES = SkyCoord([187.5, 187.625] * u.deg, [-0.25, 0.125] * u.deg, frame="fk5")
HZ = np.array([1400.5e6, 1402.25e6])
REDSHIFT = HI_HZ / HZ - 1


def make_cube(frame="fk5", pixel_deg=0.005):
    centre = SkyCoord(187.55 * u.deg, 0 * u.deg, frame="fk5").transform_to(frame).spherical
    kinds = ("GLON-SIN", "GLAT-SIN") if frame == "galactic" else ("RA---SIN", "DEC--SIN")
    header = fits.Header({"BUNIT": "Jy/beam", "RESTFRQ": HI_HZ, "BMAJ": 0.02, "BMIN": 0.02})
    axes = [
        (kinds[0], centre.lon.deg, -pixel_deg, 65, "deg"),
        (kinds[1], centre.lat.deg, pixel_deg, 65, "deg"),
        ("FREQ", 1400e6, 0.25e6, 1, "Hz"),
    ]
    for number, axis in enumerate(axes, 1):
        for stem, value in zip(("CTYPE", "CRVAL", "CDELT", "CRPIX", "CUNIT"), axis, strict=True):
            header[f"{stem}{number}"] = value
    if frame != "galactic":
        header.update(RADESYS=frame.upper(), EQUINOX=1950.0 if frame == "fk4" else 2000.0)
    return open_cube(fits.PrimaryHDU(np.ones((16, 128, 128), "f4"), header))


CUBE = make_cube()
PLANE = replace(CUBE, store=ArrayStore(np.ones((1, 128, 128))))


def expected(cube=CUBE):
    return np.c_[np.transpose(cube.sky.world_to_pixel(PLACES)), [2, 9]]


def rows(pattern, *columns):
    return "".join(pattern.format(*row) + "\n" for row in zip(*columns, strict=True))


def locate(text, tmp_path, cube=CUBE):
    (tmp_path / "t.txt").write_bytes(text.encode())
    return pixel_positions(read_table(tmp_path / "t.txt"), cube, "t.txt")


def with_spectrum(heading, values):
    return f"ra,dec,{heading}\n" + rows("{},{},{}", PLACES.ra.deg, PLACES.dec.deg, values)


CLEAN = with_spectrum("frequency", HZ)
SPELLINGS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'ra,dec,freq_MHz\n"187,5","-0,25","1400,5"\n'
    '"187,625","0,125","1402,25"',
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "commented names": "# ra and dec in degrees\n# " + CLEAN.replace(",", " ") + "# the end\n",
    "title": "Targets for 2024, with notes,,\n,,\n" + CLEAN + ",,\n\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "thousands": with_spectrum("freq", ['"1,400,500,000"', '"1,402,250,000"']),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "row of units": "RAJ2000;DEJ2000;Freq\nh;deg;GHz\n--;--;--\n12.5;-.25;1.4005\n"
    "12.50833333;.125;1.40225",
    "units in headings": "R.A. (J2000) [deg]  Dec. (deg)  FREQ [MHZ]\n"
    "187.5 -0.25 1400.5\n187.625 0.125 1402.25",
    "colons": "RA,DEC,chan\n12:30:00,-00:15:00,2\n12:30:30.0,+00:07:30,9",
    "blanks in angles": "RA,DEC,channel\n12 30 00,-0 15 00,2\n12 30 30,0 07 30,9",
    "letters": "ra dec channel\n12h30m00s -0d15m 2\n187d37m30s 0°07'30\" 9",
    "casa": "ra dec channel\n12:30:00 -000.15.00.0 2\n12:30:30 +000.07.30 9",
    "mixed": "ra,dec,channel\n187.5,-0.25,2\n12:30:30,0:07:30,9",
    "notes": 'name,ra,dec,channel,notes\n"A, b",187.5,-.25,2,"two\nlines"\n007,187.625,.125,9,',
    "velocity": with_spectrum("cz", C_KMS * REDSHIFT),
    "radio velocity": with_spectrum("v_rad (m/s)", 1e3 * C_KMS * (1 - HZ / HI_HZ)),
    "redshift": with_spectrum("Redshift", REDSHIFT),
    "an empty column": "ra,dec,frequency,channel\n187.5,-.25,,2\n187.625,.125,,9",
    "galactic": "GLON,GLAT,freq\n"
    + rows("{},{},{}", PLACES.galactic.l.deg, PLACES.galactic.b.deg, HZ),
    "b1950": "RA (B1950),Dec,freq\n" + rows("{},{},{}", PLACES.fk4.ra.deg, PLACES.fk4.dec.deg, HZ),
    "pixels": "X,Y,Z\n" + rows("{},{},{}", *expected().T),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_pixels(spelling, tmp_path):
    assert locate(SPELLINGS[spelling], tmp_path) == pytest.approx(expected(), abs=0.002)


@pytest.mark.parametrize("kind", ["ascii.ecsv", "fits", "votable"])
@pytest.mark.parametrize("zipped", [False, True])
def test_formats_are_known_by_content_and_keep_their_units(kind, zipped, tmp_path):
    path = tmp_path / "table.DAT"
    table = {"RA": PLACES.ra.rad * u.rad, "Dec": ["-0:15", "0:07:30"], "freq": HZ / 1e6 * u.MHz}
    Table(table).write(path, format=kind)
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert pixel_positions(read_table(path), CUBE, "") == pytest.approx(expected())


@pytest.mark.parametrize("frame", ["galactic", "fk4", "icrs"])
@pytest.mark.parametrize("spelling", ["clean", "row of units", "galactic", "b1950"])
def test_positions_are_converted_to_the_frame_of_the_cube(frame, spelling, tmp_path):
    cube = make_cube(frame)
    assert locate(SPELLINGS[spelling], tmp_path, cube) == pytest.approx(expected(cube), abs=0.005)


def test_a_bare_ra_for_a_b1950_cube(tmp_path):
    old = SPELLINGS["b1950"].replace("RA (B1950)", "ra")
    narrow, wide = make_cube("fk4"), make_cube("fk4", 0.05)
    assert locate(old, tmp_path, narrow) == pytest.approx(expected(narrow), abs=0.002)
    with pytest.raises(InputError, match="RAJ2000 and DEJ2000, or RAB1950"):
        locate(old, tmp_path, wide)
    declared = QTable(parse_text(old), meta={"EQUINOX": 1950.0})
    for cube in (wide, CUBE):
        assert pixel_positions(declared, cube, "") == pytest.approx(expected(cube), abs=0.002)


def test_the_far_side_of_the_sky_is_not_in_the_cube(tmp_path):
    assert np.isnan(locate("ra,dec,channel\n7.55,0.01,1", tmp_path)[0, :2]).all()


@pytest.mark.parametrize("suffix", [".txt", ".xml"])
def test_sofia_catalogues(suffix, tmp_path):
    units = {"name": "", "x": "pix", "y": "pix", "z": "pix", "f_sum": "Jy/beam*Hz", "w20": "Hz"}
    units |= {"ra": "deg", "dec": "deg", "v_opt": "m/s"}
    fields = [
        SofiaColumn(name, str if name == "name" else float, u, "") for name, u in units.items()
    ]
    values = [
        (f"SoFiA J{n}", 1, 1, 1, 5, HZ[n] / 1000, place.ra.deg, place.dec.deg, 1e3 * C_KMS * z)
        for n, (place, z) in enumerate(zip(PLACES, REDSHIFT, strict=True))
    ]
    path = tmp_path / f"a_cat{suffix}"
    if suffix == ".txt":
        write_columns(path, ["SoFiA source catalogue", "", "Header rows:"], fields, values)
    else:
        write_xml(path, fields, [dict(zip(units, row, strict=True)) for row in values], None)
    table = read_table(path)
    xyz = pixel_positions(table, CUBE, "")
    assert xyz == pytest.approx(expected(), abs=1e-4)
    assert list(table["name"]) == ["SoFiA J0", "SoFiA J1"]
    assert line_widths_kms(table, CUBE, xyz[:, 2]) == pytest.approx([C_KMS / 1000] * 2)


PYBDSF = """# Source list for a.fits
# Reference frequency of the detection ("ch0") image: 1.40000e+09 Hz
# Equinox : 2000.0

# Source_id, Isl_id, RA, E_RA, DEC, E_DEC, Xposn, Yposn, S_Code
0, 0, 187.5, 0.001, -0.25, 0.001, 3.0, 4.0, S
1, 1, 187.625, 0.001, 0.125, 0.001, 5.0, 6.0, M
"""
PLACES_ONLY = [
    PYBDSF,
    PYBDSF.replace(",", ""),
    '# Region file format: DS9 version 4.1\nglobal color=green font="helvetica 10"\nfk5\n'
    'circle(12:30:00,-0:15:00,20") # text={a; b}\n-box(1,1,1,1,0)\npoint(187.625d,0.125d)',
    'fk5; circle 187.5 -0.25 3"; x point 12h30m30s 0d07m30s',
    "galactic\n" + rows("point({},{})", PLACES.galactic.l.deg, PLACES.galactic.b.deg),
    "physical\n" + rows("annulus({},{},1,2,3)", *(expected().T[:2] + 1)),
    "image\n" + rows("ellipse({},{},3,2,0)", *(expected().T[:2] + 1)),
]


@pytest.mark.parametrize("text", PLACES_ONLY)
def test_tables_with_no_spectral_column_suit_only_an_image(text, tmp_path):
    assert locate(text, tmp_path, PLANE) == pytest.approx(expected() * [1, 1, 0], abs=0.002)
    with pytest.raises(InputError, match=r"no spectral position\. Add a column frequency"):
        locate(text, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_spectrum("freq", HZ / 1e6), r"'freq' has no unit.*'freq \(MHz\)'"),
        (with_spectrum("cz", 1e3 * C_KMS * REDSHIFT), r"'cz \(m/s\)'"),
        (with_spectrum("cz (furlongs)", [1, 2]), "'furlongs'"),
        (with_spectrum("freq (km/s)", [1, 2]), "cannot be converted to Hz"),
        (with_spectrum("z", REDSHIFT), "z is taken for the channel only"),
        ("x,y,z\n5,6,0.014", "'z' seems to be a redshift"),
        ("x (deg),y (deg),z\n5,6,3", "cannot be converted to pix"),
        (with_spectrum("frequency", [HZ[0], ""]), "'frequency' has no value in row 2"),
        (CLEAN.replace("-0.25", "n/a"), "'dec' has no value in row 1"),
        (CLEAN.replace("-0.25", "south"), "'south' in row 1"),
        (CLEAN.replace("187.5", "12:75:00"), "'12:75:00' in row 1"),
        (CLEAN.replace("187.5", "123000.0"), "beyond 360"),
        ("ra,dec,channel\n12.5,-0.25,2", r"'ra \(h\)'"),
        ("x;y;velocity\n1;2;4,261", "'4,261'"),
        ("x;y;velocity\n1;2;4.261", "separate thousands"),
        ("ra,dec,channel\n187,5,-0,25,2", "line 2 has 5 cells under 3"),
        ('x,y,z,name\n1,2,3,"a\n4,5,6,b', "line 2 opens a quote"),
        (with_spectrum("Vrad", C_KMS * REDSHIFT), "radio or radial"),
        ("ra,dec,ra\n1,2,3", "two columns are named 'ra'"),
        ("187.5,-0.25,2", "no row of column names"),
        ("name,flux\na,1", "needs columns ra and dec"),
        ("fk5\npolygon(1,2,3,4,5,6)", "shape 1 is a polygon"),
        ("fk5\npoint(1,2)\ngalactic\npoint(1,2)", "shape 2 changes"),
        ("fk5\npanda(1,2,0,360,4,1,2,1)", "panda"),
        ("\0\1\2", "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message) as raised:
        locate(text, tmp_path)
    assert "\n" not in str(raised.value)


def test_a_table_with_no_rows(tmp_path):
    assert locate("ra,dec,frequency\n", tmp_path).shape == (0, 3)


def test_challenge_tables_use_the_same_reader(tmp_path):
    (tmp_path / "t.csv").write_text(
        "ID;RA;Dec;HI_size (arcmin);line_flux_integral;central_freq [MHz];PA;i;W20\n"
        "1;180,5;-30;0,5;50;1000;10;45;200\n"
    )
    (row,) = challenge_table(tmp_path / "t.csv", "sdc2")
    assert list(row) == [1, 180.5, -30, 30, 50, 1e9, 10, 45, 200]
    assert list(read_catalogue(tmp_path / "t.csv")[0]) == [30, 50, 45, 200]


@given(
    values=st.lists(st.tuples(*[st.floats(-1e10, 1e10)] * 2), min_size=1, max_size=5),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    preamble=st.sampled_from(["", "My list\n", "# a, b; c\n\n", "Night 2, 2024\n"]),
    style=st.sampled_from([".6f", ".9e", "+.5f"]),
)
def test_numbers_survive_any_dialect(values, dialect, preamble, style):
    delimiter, mark = dialect
    cells = [[format(value, style) for value in row] for row in values]
    lines = [delimiter.join(row).replace(".", mark) for row in [("x", "y"), *cells]]
    table = parse_text(preamble + "\n".join(lines))
    assert np.c_[column(table, "x"), column(table, "y")].tolist() == np.array(cells, float).tolist()


@given(st.integers(-324_000_000, 324_000_000), st.sampled_from(["::", "  ", "dms", "°'\""]))
def test_sexagesimal_angles_keep_their_sign(mas, marks):
    minutes, seconds = divmod(abs(mas), 60_000)
    text = f"{'-' * (mas < 0)}{minutes // 60:02}{marks[0]}{minutes % 60:02}{marks[1]}"
    assert degrees(f"{text}{seconds / 1000:06.3f}{marks[2:]}", False) == pytest.approx(mas / 3.6e6)


@pytest.mark.parametrize("kind", ["ascii.csv", "ascii.ecsv", "fits", "votable"])
def test_a_damaged_table_is_read_or_explained(kind, tmp_path):
    path, rng = tmp_path / "t", np.random.default_rng(1)
    Table({"ra": PLACES.ra.deg * u.deg, "dec": PLACES.dec.deg, "freq": HZ}).write(path, format=kind)
    whole = path.read_bytes()
    places = [place for place, byte in enumerate(whole) if byte not in b" \0"]
    for place in rng.choice(places, 60):
        ending = whole[place + 1 :] if rng.random() < 0.8 else b""
        path.write_bytes(whole[:place] + bytes([rng.integers(9, 127)]) + ending)
        try:
            assert pixel_positions(read_table(path), CUBE, "t").shape[1] == 3
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_survives_a_spreadsheets_encoding(encoding, tmp_path):
    (tmp_path / "t.csv").write_bytes("name,ra,dec\r\nBoötes,10°30',5°\r\n".encode(encoding))
    assert list(read_table(tmp_path / "t.csv")[0]) == ["Boötes", "10°30'", "5°"]


@pytest.mark.parametrize(
    ("text", "names", "skipped"),
    [
        ("name,x,y\n#1,4,4\n#2b,5,5\nB,6,6\n", ["#1", "#2b", "B"], False),
        ("source x y\n#1 4 4\n# a remark\n#2 5 5\n", ["#1", "#2"], False),
        ("name;x;y\n#NGC 1;4;4\n# 2;4;4\nB;6;6\n", ["B"], True),
        ("id,x,y\n1,4,4\n#2,5,5\n", [1], True),
        ("ra,dec\n#12:30:00,4\n12:31:00,5\n", ["12:31:00"], True),
    ],
)
def test_rows_named_with_a_hash_are_kept_and_comments_are_counted(text, names, skipped):
    table = parse_text(text)
    assert table.columns[0].tolist() == names
    assert (COMMENTED_ROWS in table.meta) == skipped


@pytest.mark.parametrize("writer", [" ", ",", write_ecsv, write_csv])
def test_a_name_with_a_hash_survives_being_written(writer, tmp_path):
    table, path = QTable({"name": ["#1", "#2 b", "c"], "x": [1.5, 2, 3]}), tmp_path / "t.ecsv"
    table.write(path, delimiter=writer) if isinstance(writer, str) else writer(table, path)
    assert read_table(path)["name"].tolist() == ["#1", "#2 b", "c"]
