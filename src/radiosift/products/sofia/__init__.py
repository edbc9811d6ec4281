"""The layout, columns and units of SoFiA 2, for the programs that read them."""

from radiosift.products.sofia.layout import SofiaWriter

__all__ = ["SofiaWriter"]
