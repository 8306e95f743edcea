"""PPO with one more loss term: a z-loss, which keeps the scores of the legal actions from drifting."""

from allot.agents.losses import weighted_mean
from allot.agents.ppo import PPO


class ZLossPPO(PPO):
    class Settings(PPO.Settings):
        z_weight: float

    def loss(self, cells, targets, progress):
        loss, terms = super().loss(cells, targets, progress)
        scores = self.network(*self.inputs(cells)).scores
        z_loss = weighted_mean(scores.logsumexp(1).square(), targets.weight)
        return loss + self.settings.z_weight * z_loss, terms | {"z_loss": z_loss}  # logged as update/z_loss
