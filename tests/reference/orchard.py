"""The rules of Harvest and Cleanup, slow and literal. A cell is (row, column), and the caller says what chance did."""

AHEAD = {0: (-1, 0), 1: (0, 1), 2: (1, 0), 3: (0, -1)}
ACTIONS = ["turn left", "turn right", "forward", "right", "backward", "left", "stay", "zap", "clean"]
MOVES = {"forward": (1, 0), "right": (0, 1), "backward": (-1, 0), "left": (0, -1)}
CODES = ["empty", "wall", "apple", "zap", 0, 1, 2, 3, "water", "dirt", "clean"]
"""What each code stands for. A number is a player's heading, in quarter turns to the right of the viewer's."""


def relative(cell, heading, ahead, right):
    forwards, sideways = AHEAD[heading], AHEAD[(heading + 1) % 4]
    return tuple(cell[axis] + ahead * forwards[axis] + right * sideways[axis] for axis in (0, 1))


def distance(cell, other):
    return abs(cell[0] - other[0]) + abs(cell[1] - other[1])


class Orchard:
    def __init__(self, game, players, headings):
        rows = game.map.split("/")
        self.game = game
        self.height, self.width = len(rows), len(rows[0])
        self.cells = {(r, c): symbol for r, row in enumerate(rows) for c, symbol in enumerate(row)}
        self.orchard, self.apples = self.marked("AB"), self.marked("A")
        self.water, self.river, self.dirt = self.marked("HFS"), self.marked("HF"), self.marked("F")
        self.players, self.headings = players, headings
        self.marks = {}
        self.steps = 0

    def marked(self, symbols):
        return {cell for cell, symbol in self.cells.items() if symbol in symbols}

    def apples_near(self, cell):
        return sum(0 < distance(cell, apple) <= 2 for apple in self.apples)

    def beam(self, seat, turn=0):
        heading = (self.headings[seat] + turn) % 4
        return {relative(self.players[seat], heading, *place) for place in [(1, 0), (2, 0), (1, -1), (1, 1)]}

    def step(self, actions, grown, dirtied, order, respawns):
        """Returns the rewards, the events but `cleaned`, and the cells that each player's beam cleaned.

        `order` ranks the seats where they want one cell. `respawns` has a cell and heading for each seat, which
        is used only if it is hit.
        """
        self.steps += 1
        actions = [ACTIONS[action] for action in actions]
        seats = range(len(actions))

        assert all(self.growth_chance(cell) > 0 for cell in grown)
        self.apples |= grown

        assert len(dirtied) <= 1
        assert all(self.dirt_chance(cell) > 0 for cell in dirtied)
        self.dirt |= dirtied

        for seat in seats:
            turn = {"turn left": -1, "turn right": 1}.get(actions[seat], 0)
            self.headings[seat] = (self.headings[seat] + turn) % 4
        self.players = self.moved(actions, order)

        rewards = [int(cell in self.apples) for cell in self.players]
        self.apples -= set(self.players)

        zaps = [self.beam(seat) if actions[seat] == "zap" else set() for seat in seats]
        cleanings = [self.beam(seat) if actions[seat] == "clean" else set() for seat in seats]
        events = {
            "apple_steps": [self.steps * reward for reward in rewards],
            "hit_others": [len(beam & set(self.players)) for beam in zaps],
            "was_hit": [int(any(cell in beam for beam in zaps)) for cell in self.players],
        }
        cleaned = [beam & self.dirt - set(self.players) for beam in cleanings]
        self.dirt -= set().union(*cleaned)

        for seat in seats:
            if events["was_hit"][seat]:
                self.players[seat], self.headings[seat] = respawns[seat]
                assert self.cells[self.players[seat]] == "P"
        assert len(set(self.players)) == len(self.players)

        self.marks = {cell: "clean" for beam in cleanings for cell in beam}
        self.marks |= {cell: "zap" for beam in zaps for cell in beam}
        return rewards, events, cleaned

    def moved(self, actions, order):
        here = self.players
        seats = range(len(here))
        wanted = [relative(here[s], self.headings[s], *MOVES.get(actions[s], (0, 0))) for s in seats]
        staying = {seat for seat in seats if wanted[seat] == here[seat] or wanted[seat] not in self.cells}
        movers = [seat for seat in order if seat not in staying]
        for rank, seat in enumerate(movers):
            beaten = any(wanted[other] == wanted[seat] for other in movers[:rank])
            swaps = any(wanted[other] == here[seat] and wanted[seat] == here[other] for other in movers)
            if beaten or swaps:
                staying.add(seat)
        while blocked := {s for s in seats if s not in staying and wanted[s] in [here[o] for o in staying]}:
            staying |= blocked
        return [here[seat] if seat in staying else wanted[seat] for seat in seats]

    def content(self, cell, viewer_heading):
        if cell not in self.cells:
            return "wall" if -1 <= cell[0] <= self.height and -1 <= cell[1] <= self.width else "empty"
        if cell in self.players:
            return (self.headings[self.players.index(cell)] - viewer_heading) % 4
        for name, cells in (("apple", self.apples), ("dirt", self.dirt), ("water", self.water)):
            if cell in cells:
                return name
        return self.marks.get(cell, "empty")

    def observation(self, seat):
        cell, heading = self.players[seat], self.headings[seat]
        return [
            [
                CODES.index(self.content(relative(cell, heading, ahead, right), heading))
                for right in range(-5, 6)
            ]
            for ahead in range(9, -2, -1)
        ]

    def best_moves(self, seat, goals, avoided=()):
        """The first moves of the shortest paths to a goal, around other players. By a search from each move's end."""
        free = self.cells.keys() - {*self.players, *avoided}
        lengths = {}
        for move, place in MOVES.items():
            edge = {relative(self.players[seat], self.headings[seat], *place)} & free
            reached = set(edge)
            length = 1
            while edge and not edge & goals:
                edge = {relative(cell, heading, 1, 0) for cell in edge for heading in AHEAD} & free - reached
                reached |= edge
                length += 1
            if edge:
                lengths[move] = length
        return {move for move in lengths if lengths[move] == min(lengths.values())} or {"stay"}


class Harvest(Orchard):
    def growth_chance(self, cell):
        if cell not in self.orchard or cell in self.apples or cell in self.players:
            return 0
        return self.game.regrowth[min(self.apples_near(cell), 3)]

    def dirt_chance(self, cell):
        return 0

    def state(self):
        apples = [cell in self.apples for cell in sorted(self.orchard)]
        return [*apples, sum(apples) / len(apples), self.steps / self.game.max_cycles]

    def greedy(self, seat):
        return self.best_moves(seat, self.apples)

    def restrained(self, seat):
        ripe = {apple for apple in self.apples if self.apples_near(apple) >= 3}
        return self.best_moves(seat, ripe, avoided=self.apples - ripe)


class Cleanup(Orchard):
    def dirty_share(self):
        return len(self.dirt) / len(self.water)

    def fertility(self):
        return max(0, 1 - self.dirty_share() / self.game.dirt_limit)

    def growth_chance(self, cell):
        if cell not in self.orchard or cell in self.apples or cell in self.players:
            return 0
        return self.game.growth * self.fertility()

    def dirt_chance(self, cell):
        clean = self.river - self.dirt
        if self.steps <= self.game.dirt_delay or cell not in clean or cell in self.players:
            return 0
        return self.game.dirt_chance / len(clean)

    def state(self):
        rows = {row for row, _ in self.orchard}
        harvesters = sum(row in rows for row, _ in self.players) / len(self.players)
        apples = len(self.apples) / len(self.orchard)
        return [self.dirty_share(), self.fertility(), apples, harvesters, self.steps / self.game.max_cycles]

    def free_rider(self, seat):
        if not self.apples and self.players[seat] in self.orchard:
            return {"stay"}
        return self.best_moves(seat, self.apples or self.orchard)

    def cleaner(self, seat):
        dirt = self.dirt - set(self.players)
        if self.beam(seat) & dirt:
            return {"clean"}
        turns = {
            name for name, turn in (("turn left", -1), ("turn right", 1)) if self.beam(seat, turn) & dirt
        }
        return turns or self.best_moves(seat, dirt)
