from boltzgrid import Scenario, replay, simulate


def test_the_folder_of_a_grid_with_no_edges_can_be_replayed(tmp_path):
    alone = {"name": "A", "p_max": 5, "load": 2, "cost": {"c2": 1}}
    result = simulate(Scenario(generators=[alone], duration_s=0.2), out=tmp_path)
    assert result.message_log.num_rows == 0
    assert replay(tmp_path).max_difference == 0
