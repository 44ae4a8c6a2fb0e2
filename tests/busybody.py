"""A player for `minigrid` that seeks things out and handles them, as random actions rarely do."""

from collections import deque

from minigrid.core.actions import Actions

HEADINGS = [(1, 0), (0, 1), (-1, 0), (0, -1)]


def busybody(env, rng):
    """Actions without end: walk to something, use it, and now and then act at random."""
    while True:
        yield from rng.integers(0, 7, rng.integers(1, 4)).tolist()
        routes = _routes(env)
        if not routes:
            continue
        if rng.random() < 0.1:
            yield from rng.integers(0, 7, 40).tolist()  # dawdle, so that time runs out too
            continue
        thing, route = routes[rng.integers(len(routes))]
        keeps_key = env.carrying and env.carrying.type == "key" and rng.random() < 0.8
        if thing.can_pickup() and env.carrying and not keeps_key:
            yield Actions.drop
            continue
        yield from route
        if thing.type == "door":
            yield Actions.toggle
        elif thing.can_pickup():
            yield (
                Actions.toggle
                if thing.type == "box" and thing.contains and rng.random() < 0.6
                else Actions.pickup
            )
        else:
            yield Actions.forward


def _routes(env):
    """Each thing within reach, with the actions that end facing it."""
    start = (*map(int, env.agent_pos), int(env.agent_dir))
    routes, frontier, found = {start: []}, deque([start]), {}
    while frontier:
        x, y, heading = pose = frontier.popleft()
        ahead = (x + HEADINGS[heading][0], y + HEADINGS[heading][1])
        thing = env.grid.get(*ahead)
        moves = [
            (Actions.left, (x, y, (heading - 1) % 4)),
            (Actions.right, (x, y, (heading + 1) % 4)),
        ]
        if thing is None or (thing.type == "door" and thing.is_open):
            moves.append((Actions.forward, (*ahead, heading)))
        elif thing.type != "wall":
            found.setdefault(ahead, (thing, routes[pose]))
        for action, after in moves:
            if after not in routes:
                routes[after] = [*routes[pose], action]
                frontier.append(after)
    return list(found.values())
