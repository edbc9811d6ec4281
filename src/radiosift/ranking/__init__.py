"""Order sources by how unusual they are, how like another, or how a user would score them."""

from radiosift.ranking.ordering import rank
from radiosift.ranking.result import Ranking

__all__ = ["Ranking", "rank"]
