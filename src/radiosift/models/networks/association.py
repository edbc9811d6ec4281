"""The network that weighs the evidence that two groups of Gaussians are one source."""

from torch import Tensor, nn

_WIDTH, _DROPOUT = 96, 0.1
# In standard deviations. An input that is stranger than this counts as no stranger.
_STRANGEST = 5.0


class AssociationNetwork(nn.Module):
    """From `continuum.associate.evidence`, shape (n, features), to log-odds, shape (n, 1)."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.scale = nn.BatchNorm1d(features, affine=False)
        self.layers = nn.Sequential(
            nn.Linear(features, _WIDTH),
            nn.SiLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_WIDTH, 1),
        )

    def forward(self, evidence: Tensor) -> Tensor:
        return self.layers(self.scale(evidence).clamp(-_STRANGEST, _STRANGEST))
