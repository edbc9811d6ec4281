"""Order sources by how unusual they are, how like another, or how a user would score them."""

from radiosift.morphology.ranking.ordering import rank
from radiosift.morphology.ranking.result import Ranking

__all__ = ["Ranking", "rank"]
