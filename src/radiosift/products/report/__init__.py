"""report.html: one file that opens offline."""

from radiosift.products.report.page import ReportWriter

__all__ = ["ReportWriter"]
