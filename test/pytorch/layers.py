"""A layer of experts in float64, slot by slot, with the roundings that `moe` may make."""

import torch
from bounds import applied, branches, exact, gate_of, through_gate, weight_of


class ExpertsReference:
    def __init__(self, x, ids, weights, up, down, **options):
        self.dtype, self.ids = x.dtype, ids.cpu().long()
        self.activation = options.get("activation", "silu")
        self.interleaved = options.get("interleaved", False)
        self.is_own = exact(self.ids >= 0).map(lambda t: t[..., None, None])
        self.shares = exact(weights).map(lambda t: t[..., None, None]) * self.is_own
        self.x = exact(x).map(lambda t: t[:, None, None])
        self.up, self.down = (self.chosen(weight_of(weight, x.dtype)) for weight in (up, down))
        self.z = self.x @ self.up.t + self.bias(options.get("up_bias"))
        down_bias = self.bias(options.get("down_bias"))
        add = options.get("add")
        self.rows = (self.hidden(self.z) @ self.down.t + down_bias).rounded(self.dtype)
        self.y = self.by_token(self.rows * self.shares) + exact(
            torch.zeros(()) if add is None else add
        )

    def chosen(self, by_expert):
        return by_expert.map(lambda t: t[self.ids])

    def bias(self, bias):
        return exact(torch.zeros(())) if bias is None else self.chosen(exact(bias[:, None]))

    def hidden(self, z):
        return applied(gate_of(self.activation), *branches(z, self.interleaved)).rounded(self.dtype)

    def by_token(self, rows):
        return rows.sum(1).map(lambda t: t[:, 0])

    def by_expert(self, terms, experts):
        is_its = exact(self.ids.flatten() == torch.arange(experts)[:, None])
        sums = is_its @ terms.map(lambda t: t.flatten(0, 1).flatten(1))
        return sums.map(lambda t: t.view(experts, *terms.value.shape[2:]))

    def gradients(self, dy, experts):
        dy = exact(dy).map(lambda t: t[:, None, None])
        of_rows, of_shares = (dy * self.shares).rounded(self.dtype), dy @ self.rows.t
        dz = through_gate(
            self.activation, self.z, of_rows @ self.down, self.dtype, self.interleaved
        )
        return {
            "x": self.by_token((dz @ self.up).rounded(self.dtype)),
            "weights": (of_shares * self.is_own).map(lambda t: t[..., 0, 0]),
            "up": self.by_expert(dz.t @ self.x, experts),
            "down": self.by_expert(of_rows.t @ self.hidden(self.z), experts),
            "up_bias": self.by_expert(dz, experts).map(lambda t: t[:, 0]),
            "down_bias": self.by_expert(of_rows, experts).map(lambda t: t[:, 0]),
        }
