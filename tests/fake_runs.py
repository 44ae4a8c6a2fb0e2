"""Run folders as the original code writes them, with curves that a test chooses."""

import json

TEST, TRAIN = "test:mean_episode_return", "train_eval:mean_episode_return"


def write_run(folder, returns, *, every=100, train=None, **args):
    """Row i has step (i + 1) * every. Without `args` there is no meta.json."""
    folder.mkdir(parents=True)
    lines = [f"# _tick,_time,step,{TEST},{TRAIN},sps"]
    for tick, (test, seen) in enumerate(zip(returns, train or returns, strict=True)):
        lines.append(f"{tick},1.5,{(tick + 1) * every},{test},{seen},99")
    (folder / "logs.csv").write_text("\n".join(lines) + "\n")
    if args:
        (folder / "meta.json").write_text(json.dumps({"args": args}))
    return folder


def write_by_game(path, games, episodes=2):
    """A table of evaluate_models.py, in which every episode of a run has the run's mean."""
    lines = ["env_name,mean_episode_length,episode_returns"]
    for game, runs in games.items():
        lines.append(f'{game},9,"{", ".join(str(x) for x in runs for _ in range(episodes))}"')
    path.write_text("\n".join(lines) + "\n")
    return path
