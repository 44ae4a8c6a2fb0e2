import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.sparse.csgraph import shortest_path

from gradus.envs.config import EnvConfig
from gradus.envs.families import make_task
from gradus.envs.grid.cells import AGENT, GOAL, WALL
from gradus.envs.grid.mazes.catalogue import DESIGNED, VALIDATION, FloorPlan
from gradus.envs.grid.mazes.generation import connected_rooms
from gradus.envs.grid.mazes.paths import NO_PATH, shortest_paths
from gradus.envs.grid.mazes.text import parse_maze

CPU = torch.device("cpu")


def task_of(name):
    return make_task(EnvConfig(env_name=str(name)))


def is_agent(cells):
    return (cells >= AGENT) & (cells < AGENT + 4)


def blocks(cells):
    return (cells[:, 1:-1, 1:-1] == WALL).sum(dim=(1, 2))


def designed(name, choose, num_envs=300):
    env = task_of(name).make_design(num_envs, CPU)
    observations = [env.reset(torch.arange(num_envs))]
    observations += [env.step(choose(t, env.num_actions)).observation for t in range(env.num_steps)]
    return env.designs(), observations


@pytest.mark.parametrize("name", DESIGNED)
def test_random_and_designed_levels_have_one_agent_one_goal_and_an_outer_wall(name):
    torch.manual_seed(0)
    by_designer, _ = designed(name, lambda _, actions: torch.randint(actions, (300,)))
    for cells in (by_designer, task_of(name).lay_out(torch.arange(300)).cells):
        assert (is_agent(cells).sum(dim=(1, 2)) == 1).all()
        assert ((cells == GOAL).sum(dim=(1, 2)) == 1).all()
        assert (cells[:, [0, -1]] == WALL).all()
        assert (cells[:, :, [0, -1]] == WALL).all()
        assert cells[is_agent(cells)].unique().tolist() == list(range(AGENT, AGENT + 4))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("GoalLastAdversarial", [25]),
        ("GoalLastFewerBlocksAdversarial", [12]),
        ("GoalLastEmptyAdversarialEnv-Edit", [0]),
        ("GoalLastVariableBlocksAdversarialEnv", list(range(60))),
    ],
)
def test_domain_randomisation_places_half_the_budget(name, counts):
    assert blocks(task_of(name).lay_out(torch.arange(1000)).cells).unique().tolist() == counts


def test_an_agent_put_on_the_goal_goes_to_any_free_cell():
    cells, _ = designed("MiniGoalLastAdversarial", lambda t, _: torch.full((300,), min(t, 7)))
    assert (cells[:, 4, 2] == GOAL).all()  # cell 7 of 4 x 4, row by row
    assert (blocks(cells) == 7).all()
    assert is_agent(cells).any(dim=0).sum() == 16 - 8


def test_a_noisy_goal_strays_three_times_in_ten():
    cells, _ = designed("NoisyAdversarial", lambda t, _: torch.full((1500,), t), num_envs=1500)
    assert (cells[:, 1, 1] != GOAL).float().mean() == pytest.approx(0.3, abs=0.035)


def test_the_designer_sees_the_grid_the_step_and_fresh_noise():
    cells, seen = designed("MiniAdversarial", lambda t, _: torch.full((300,), t))
    assert [o["time_step"][0].item() for o in seen] == list(range(10))
    image = seen[3]["image"][0]
    assert image[1:5, 1].tolist() == [
        [8, 1, 0],
        [10, 0, cells[0, 2, 1] - AGENT],
        [2, 5, 0],
        [1, 0, 0],
    ]
    noise = torch.stack([o["random_z"] for o in seen])
    assert noise.shape == (10, 300, 50)
    assert len(noise.flatten(0, 1).unique(dim=0)) == 3000
    assert noise.mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("size", "side"), [("Small", 11), ("Medium", 21), ("Large", 51), ("XL", 101)]
)
def test_a_perfect_maze_is_a_spanning_tree_between_two_corners(size, side):
    layouts = task_of(f"PerfectMaze{size}").lay_out(torch.arange(20))
    assert (layouts.time_limit == 2 * side**2).all()
    assert len(layouts.cells.unique(dim=0)) == 20
    for cells in layouts.cells.numpy():
        free = cells != WALL
        assert free[1::2, 1::2].all()
        assert ndimage.label(free)[1] == 1
        assert free.sum() == 2 * (side // 2) ** 2 - 1  # rooms, and one passage fewer
        assert {AGENT, GOAL} <= set(cells[[1, 1, -2, -2], [1, -2, 1, -2]])


@pytest.mark.parametrize("name", VALIDATION)
def test_a_validation_maze_is_connected_and_has_as_many_loops_as_its_plan_says(name):
    plan, task = VALIDATION[name], task_of(name)
    cells = task.lay_out(torch.arange(30)).cells
    assert len(cells.unique(dim=0)) == 30
    assert is_agent(cells).sum() == (cells == GOAL).sum() == 30
    assert (task.optimal_returns(cells) > 0).all()
    assert all(ndimage.label(maze != WALL)[1] == 1 for maze in cells.numpy())

    doors = (cells != WALL).sum(dim=(1, 2)) - (plan.rooms * plan.room_side) ** 2
    needed, spare = plan.rooms**2 - 1, (plan.rooms - 1) ** 2
    assert doors.double().mean() - needed == pytest.approx(plan.extra_doors * spare, rel=0.2)


def test_a_winding_maze_has_fewer_dead_ends_than_a_branching_one():
    def dead_ends(winding):
        free = connected_rooms(FloorPlan(rooms=20, winding=winding), np.random.default_rng(0))
        free = (free != WALL).astype(int)
        ways = free[:-2:2, 1::2] + free[2::2, 1::2] + free[1::2, :-2:2] + free[1::2, 2::2]
        return (ways == 1).mean()

    # About a tenth after a depth-first search, and over a quarter after random growth.
    assert dead_ends(1) < 0.15 < 0.24 < dead_ends(0)


def test_shortest_paths_equal_scipys():
    torch.manual_seed(1)
    mazes, _ = designed("MediumAdversarial", lambda _, actions: torch.randint(actions, (60,)), 60)
    x, y = np.divmod(np.arange(100), 10)
    adjacent = abs(x - x[:, None]) + abs(y - y[:, None]) == 1
    expected = []
    for cells in mazes.flatten(1).numpy():
        graph = adjacent & (cells != WALL) & (cells != WALL)[:, None]
        distance = shortest_path(graph, indices=is_agent(cells).argmax())[cells == GOAL].item()
        expected.append(NO_PATH if np.isinf(distance) else distance)
    assert shortest_paths(mazes).tolist() == expected
    assert NO_PATH in expected


def test_statistics_count_a_level_without_a_path_as_one_more_than_its_inner_cells():
    task = task_of("GoalLastAdversarial")
    cells = torch.full((2, 15, 15), WALL, dtype=torch.uint8)
    cells[:, 1, 1], cells[0, 1, 2], cells[1, 9, 9] = AGENT, GOAL, GOAL
    assert list(task.statistics(cells).values()) == [167, 0.5, (1 + 170) / 2, 1]
    assert task.statistics(cells[1:])["solved_path_length"] is None


def test_a_level_written_as_text_plays_the_same(tmp_path):
    task, level = task_of("GoalLastOpaqueWallsAdversarial"), torch.tensor([5])
    (tmp_path / "copy.txt").write_text(task.as_text(level[0]))
    assert task_of(tmp_path / "copy.txt").contents(level) == task.contents(level)


CLEAN = "#####\n#A.##\n#..G#\n#####\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.lower(),
        CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace(".", " "),
        "My first maze\n\n" + CLEAN.replace("A", ">"),
        "```text\n" + CLEAN + "```",
        "".join(f"    {line}\n" for line in CLEAN.splitlines()),
        *("\n".join(map(gap.join, CLEAN.splitlines())) for gap in " ,;\t"),
        "\n".join(map(",".join, CLEAN.splitlines())).replace(".", "") + "\n,,,,",
        "Max Steps = 40\n" + CLEAN,
    ],
)
def test_mazes_as_people_draw_them(text):
    drawing, clean = parse_maze(text), parse_maze(CLEAN)
    np.testing.assert_array_equal(drawing.cells, clean.cells)
    assert (drawing.cells.shape, drawing.goals, drawing.max_steps) == ((5, 4), [(3, 2)], 40)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("####\n#A.##\n#..G#\n#####", "line 1: 4 cells, where other rows have 5"),
        (CLEAN.replace("G", "."), "lines 1 to 4: there is no goal"),
        (CLEAN.replace("A", "."), "there is no agent"),
        (CLEAN.replace("#..", "#^."), "line 3: a second agent, after that on line 2"),
        (CLEAN.replace("A.", "AG"), "line 3: a second goal"),
        (CLEAN.replace("A.", "A?"), "a second goal"),
        (CLEAN.replace("A.", "Ax"), "line 2: 'X' is not a cell"),
        ("##0##" + CLEAN[5:], "line 1: '0' is not a cell"),
        ("max_steps: 0\n" + CLEAN, "line 1: cannot set max_steps to 0"),
        ("steps: 5\n" + CLEAN, "The options are max_steps"),
        ("", "no rows"),
        pytest.param("AG" + "." * 200, "over 201", id="wide"),
        pytest.param("#" * 300_000, "too large", id="large"),
    ],
)
def test_a_bad_drawing_names_the_file_the_line_and_the_cause(tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.txt.*{message}"):
        task_of(tmp_path / "bad.txt")


def test_a_picture_shows_each_cell_where_the_drawing_has_it(tmp_path):
    (tmp_path / "maze.txt").write_text(CLEAN)
    env = task_of(tmp_path / "maze.txt").make(1, CPU)
    env.reset(torch.tensor([0]))
    centres = env.render()[0, 8::16, 8::16].tolist()
    assert centres[1] == [[100] * 3, [255, 0, 0], [0, 0, 0], [100] * 3, [100] * 3]
    assert centres[2][3] == [0, 255, 0]
