"""The nose-poke rules, slow and literal."""

from dataclasses import dataclass

MOVES = {0: (-1, 0), 1: (0, 1), 2: (1, 0), 3: (0, -1), 4: (0, 0)}


@dataclass
class Agent:
    tile: tuple
    trials: list
    trial: int = 0
    pause: int = 0
    ready: bool = False
    was_on_port: bool = False
    poked_at: int | None = None

    @property
    def poke_port(self):
        return tuple(self.trials[self.trial % len(self.trials)][:2])

    @property
    def water_port(self):
        return tuple(self.trials[self.trial % len(self.trials)][2:4])


class NosePoke:
    def __init__(self, game, start, trials):
        self.game, self.time = game, 0
        self.agents = [Agent(tuple(tile), own) for tile, own in zip(start, trials, strict=True)]

    def move(self, agent, action):
        """Returns the reward so far, and whether the agent poked and drank."""
        if agent.pause:
            agent.pause -= 1
            return 0.0, False, False
        row, col = agent.tile[0] + MOVES[action][0], agent.tile[1] + MOVES[action][1]
        if 0 <= row < self.game.rows and 0 <= col < self.game.columns:
            agent.tile = (row, col)
        poked = agent.tile == agent.poke_port and not agent.was_on_port
        drank = agent.tile == agent.water_port and agent.ready
        if drank:
            agent.ready = False
            agent.pause = agent.trials[agent.trial % len(agent.trials)][4]
            agent.trial += 1
        agent.was_on_port = agent.tile == agent.poke_port
        return self.game.drink_reward if drank else self.game.step_reward, poked, drank

    def step(self, actions):
        game, agents = self.game, self.agents
        self.time += 1
        rewards, poked, drank = map(list, zip(*map(self.move, agents, actions), strict=True))
        for agent, pokes in zip(agents, poked, strict=True):
            if pokes and agent.poked_at is None:
                agent.poked_at = self.time
        synchronized = all(agent.poked_at is not None for agent in agents)
        missed = not synchronized and any(agent.poked_at == self.time - game.window for agent in agents)
        if synchronized or missed:
            agents[0].poked_at = agents[1].poked_at = None

        on_their_own = {"cooperative": [], "independent": [0, 1], "unilateral": [0]}[game.condition]
        for seat in on_their_own:
            if poked[seat] and not agents[seat].ready:
                agents[seat].ready, rewards[seat] = True, game.poke_reward
        correct = synchronized
        if game.condition == "cooperative":
            correct = synchronized and not (agents[0].ready or agents[1].ready)
            if synchronized:
                agents[0].ready = agents[1].ready = True
            if correct or missed:
                rewards = [game.poke_reward if correct else game.miss_reward] * 2
        if game.condition == "unilateral":
            correct = synchronized and not agents[1].ready
            if correct:
                agents[1].ready, rewards[1] = True, game.poke_reward
            if missed:
                rewards[1] = game.miss_reward
        shared = {"synchronized": synchronized, "correct": correct, "missed": missed}
        return rewards, [{"poked": poked[seat], "drank": drank[seat], **shared} for seat in range(2)]

    def observation(self, seat):
        own, partner = self.agents[seat], self.agents[1 - seat]
        tiles = [own.tile, own.poke_port, own.water_port, partner.tile, partner.poke_port]
        values = []
        for slot, (row, col) in enumerate(tiles):
            seen = slot < 3 or self.game.see_partner
            values += [seen and r == row for r in range(self.game.rows)]
            values += [seen and c == col for c in range(self.game.columns)]
        return values
