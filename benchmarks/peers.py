"""The game of `baselines.py` in river and SMPyBandits, whose EXP3 is jaxbandit's `Exp3Gains`.

Run as a script, so that each peer can live in an environment of its own:

    python peers.py river|smpybandits ARMS HORIZON RUNS GAMMA

The last line printed is JSON: the seconds taken, and each run's pseudo-regret.
"""

import json
import random
import sys
import time


def river_player(arms, gamma):
    from river.bandit import Exp3

    policy, ids = Exp3(gamma=gamma, seed=random.getrandbits(32)), list(range(arms))
    return lambda: policy.pull(ids), policy.update


def smpybandits_player(arms, gamma):
    from SMPyBandits.Policies import Exp3

    policy = Exp3(arms, gamma=gamma)
    policy.startGame()
    return policy.choice, policy.getReward


def play(player, arms, horizon, gamma):
    choose, learn = player(arms, gamma)
    misses = 0
    for _ in range(horizon):
        arm = choose()
        learn(arm, float(random.random() >= (0.5 if arm else 0.4)))
        misses += bool(arm)
    return 0.1 * misses


if __name__ == "__main__":
    player = {"river": river_player, "smpybandits": smpybandits_player}[sys.argv[1]]
    (arms, horizon, runs), gamma = map(int, sys.argv[2:5]), float(sys.argv[5])
    random.seed(0)
    player(arms, gamma)  # the import is not timed
    began = time.perf_counter()
    regrets = [play(player, arms, horizon, gamma) for _ in range(runs)]
    print(json.dumps({"seconds": time.perf_counter() - began, "regrets": regrets}))
