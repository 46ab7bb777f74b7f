"""The lattice twice over: literally, one player at a time, and Sheng et al.'s model in plain vectorised NumPy."""

import math

import numpy as np


def torus(side, moore=False):
    """Each player's four or eight neighbours."""
    steps = [(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if (r or c) and (moore or not (r and c))]
    return [[(r + dr) % side * side + (c + dc) % side for dr, dc in steps] for r, c in np.ndindex(side, side)]


def splitmix(key, counter):
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def uniform(key, counter):
    return (splitmix(int(key), counter) >> 11) / 2**53


class LiteralLattice:
    """Starts as a compiled population does, and takes its chances from the same streams."""

    def __init__(self, start, neighbours):
        self.game, self.settings, self.round = start.game, start.players, 0
        self.neighbours = [sorted(own) for own in neighbours]
        self.key, self.noise_key = int(start.arrays.key), int(start._noise_key)
        self.everyone, self.rules = range(start.size), start.rule_names
        learns = "q_learning" in self.rules
        self.q = [start.q_table(player).tolist() for player in self.everyone] if learns else []
        self.actions, self.modes = start.actions.tolist(), start.modes.tolist()
        self.paid = [self.payoff(player) for player in self.everyone]
        self.switching = [False] * start.size
        self.chose_in = {}

    def state(self, player):
        cooperators = sum(self.actions[other] == 1 for other in self.neighbours[player])
        return 2 * cooperators + (self.actions[player] == 1)

    def payoff(self, player):
        game, own = self.game, self.actions[player]
        if game.game == "public_goods":
            groups = [[host, *self.neighbours[host]] for host in (player, *self.neighbours[player])]
            gains = [
                game.synergy * sum(self.actions[m] for m in group) / len(group) - own for group in groups
            ]
        else:
            reward, sucker, temptation, punishment = game.payoffs
            others = self.neighbours[player] + [player] * game.self_play
            table = [[punishment, temptation], [sucker, reward]]
            if game.table:
                table = [list(map(float, row.split())) for row in game.table.split("/")]
            gains = [table[own][self.actions[other]] for other in others]
        return sum(gains) / len(gains) if game.average_payoffs else sum(gains)

    def set_mode(self, player, chance):
        count = len(self.rules)
        if self.settings.mixing == "probabilistic":  # a wheel with the last rule first
            ends = np.cumsum(self.settings.rule_shares[::-1])
            self.modes[player] = count - 1 - min(int((ends <= chance).sum()), count - 1)
        elif self.switching[player]:
            others = [(self.modes[player] + onward) % count for onward in range(1, count)]
            self.modes[player] = others[int(chance * len(others))]

    def choose(self, player, counter):
        for_mode, for_action = divmod(splitmix(self.key, counter), 2**32)
        self.set_mode(player, for_mode / 2**32)
        action = getattr(self, self.rules[self.modes[player]])(player, for_action / 2**32, counter)
        draw, count = uniform(self.noise_key, counter), self.game.strategies
        others = [(action + onward) % count for onward in range(1, count)]
        return (
            others[int(draw / self.game.action_noise * len(others))]
            if draw < self.game.action_noise
            else action
        )

    def q_learning(self, player, chance, counter):
        if chance < self.settings.epsilon:
            return int(chance < self.settings.epsilon / 2)
        return int(np.argmax(self.q[player][self.state(player)]))

    def tit_for_tat(self, player, chance, counter):
        seen = sorted((self.actions[other] for other in self.neighbours[player]), reverse=True)
        return seen[int(chance * len(seen))]

    def fermi(self, player, chance, counter):
        other = self.neighbours[player][int(chance * len(self.neighbours[player]))]
        copying = 1 / (1 + math.exp((self.payoff(player) - self.payoff(other)) / self.settings.temperature))
        copies = uniform(splitmix(splitmix(self.key, -3), 0), counter) < copying
        return self.actions[other if copies else player]

    def imitate_best(self, player, chance, counter):
        payoffs = {other: round(self.payoff(other), 9) for other in (player, *self.neighbours[player])}
        best = {self.actions[other] for other in payoffs if payoffs[other] == max(payoffs.values())}
        return self.actions[player] if len(best) > 1 else best.pop()

    def win_stay_lose_shift(self, player, chance, counter):
        """Pavlov cooperates after equal moves."""
        return int(self.actions[player] == self.tit_for_tat(player, chance, counter))

    def cooperate(self, player, chance, counter):
        return 1

    def defect(self, player, chance, counter):
        return 0

    def learn(self, player, before):
        settings, action, payoff = self.settings, self.actions[player], self.payoff(player)
        if self.q and (settings.mixing != "structural" or self.rules[self.modes[player]] == "q_learning"):
            table = self.q[player]
            target = payoff + settings.gamma * max(table[self.state(player)])
            table[before][action] += settings.alpha * (target - table[before][action])
        self.switching[player] = settings.mixing == "adaptive" and round(payoff - self.paid[player], 9) < 0
        self.paid[player] = payoff

    def step(self):
        count = len(self.actions)
        counters = range(self.round * count, (self.round + 1) * count)
        if self.settings.updating == "synchronous":
            states = [self.state(player) for player in self.everyone]
            self.actions = list(map(self.choose, self.everyone, counters))
            for player in self.everyone:
                self.learn(player, states[player])
        else:
            for counter in counters:
                player = (splitmix(splitmix(self.key, -2), counter) >> 32) * count >> 32
                if self.settings.learn_at == "next_turn" and player in self.chose_in:
                    self.learn(player, self.chose_in[player])
                self.chose_in[player] = self.state(player)
                self.actions[player] = self.choose(player, counter)
                if self.settings.learn_at == "own_move":
                    self.learn(player, self.chose_in[player])
        self.round += 1
        return self.actions.count(1) / count


def vectorised(steps, mixing, size=100, tft_share=0.5, b=0.1, alpha=0.1, gamma=0.9, epsilon=0.01, seed=0):
    """The benchmark's baseline. Returns the cooperation in each step."""
    rng, neighbours, count = np.random.default_rng(seed), np.array(torus(size)), size * size
    everyone, q = np.arange(count), rng.random((count, 10, 2))
    actions, tft = rng.integers(2, size=count), rng.random(count) < tft_share

    def outcome(actions):
        cooperators = actions[neighbours].sum(axis=1)
        return 2 * cooperators + actions, np.where(
            actions, cooperators - b * (4 - cooperators), (1 + b) * cooperators
        )

    (states, paid), cooperation = outcome(actions), np.empty(steps)
    for step in range(steps):
        if mixing == "probabilistic":
            tft = rng.random(count) < tft_share
        copied = actions[neighbours[everyone, rng.integers(4, size=count)]]
        greedy = q[everyone, states].argmax(axis=1)
        actions = np.where(
            tft, copied, np.where(rng.random(count) < epsilon, rng.integers(2, size=count), greedy)
        )
        following, payoffs = outcome(actions)
        who = everyone[~tft] if mixing == "structural" else everyone
        cells = who, states[who], actions[who]
        q[cells] += alpha * (payoffs[who] + gamma * q[who, following[who]].max(axis=1) - q[cells])
        if mixing == "adaptive":
            tft ^= payoffs < paid
        states, paid, cooperation[step] = following, payoffs, actions.mean()
    return cooperation
