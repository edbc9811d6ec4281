# Cabs for stimela 2. A recipe gets them with `_include: (radiosift)cabs.yml`.
cabs:
  radiosift.find:
    info: Find and measure the sources in a spectral-line cube or a continuum image.
    command: radiosift find
    policies:
      prefix: "--"
    inputs:
      image:
        info: A cube or an image, in FITS, JPEG2000, HDF5, CASA, MIRIAD or NDF.
        dtype: Union[File, Directory]
        required: true
        policies:
          positional: true
      folder:
        info: The results folder.
        dtype: str
        required: true
        nom_de_guerre: output
      products:
        info: What to write. An output of this cab exists only if its product is listed.
        dtype: List[str]
        default: [catalogue, mask, clean-mask, report]
        policies:
          repeat: ","
      overwrite:
        info: Replace earlier results in the folder.
        dtype: bool
      beam:
        info: The beam, such as 30arcsec,20arcsec,45deg, or a FITS map of it.
        dtype: str
      rest-frequency:
        info: The line's rest frequency, or an image's frequency, such as 1420.405752MHz.
        dtype: str
      stokes:
        info: The polarisation to search, if not I.
        dtype: str
      noise:
        info: A FITS map or cube of how the noise varies, or a level such as 1.5mJy/beam.
        dtype: str
      primary-beam:
        info: A FITS map or cube of the telescope's response, if the data are not yet divided by it.
        dtype: File
      region:
        info: Where to search, as inclusive ranges or a region file.
        dtype: str
      mask:
        info: Measure in this mask, and do not search.
        dtype: File
      at:
        info: A table of positions, or the results folder of another run.
        dtype: Union[File, Directory]
      negative:
        info: Also list negative sources.
        dtype: bool
      reliability:
        info: The expected share of real rows.
        dtype: float
      method:
        info: The method of the search.
        dtype: str
        choices: [network, threshold]
      mode:
        info: The kind of search, if the width of the channels would choose wrongly.
        dtype: str
        choices: [line, continuum]
      model:
        info: A folder made by radiosift train finder.
        dtype: Directory
      discard:
        info: The wavelet level to search.
        dtype: int
      layers:
        info: How many quality layers of a JPEG2000 file to search.
        dtype: int
      device:
        info: Where the network runs, such as cpu or cuda.
        dtype: str
      threads:
        info: All available cores by default.
        dtype: int
      memory:
        info: The most to use, such as 2GB.
        dtype: str
      scheduler:
        info: The address of a Dask scheduler, whose workers then do the search.
        dtype: str
    outputs:
      record:
        info: The record of the run, which is written last.
        dtype: File
        implicit: "{current.folder}/run.json"
      catalogue:
        dtype: File
        implicit: "{current.folder}/catalogue.ecsv"
        must_exist: false
      clean-mask:
        dtype: File
        implicit: "{current.folder}/clean-mask.fits"
        must_exist: false
      skymodel:
        dtype: File
        implicit: "{current.folder}/sources.skymodel"
        must_exist: false
