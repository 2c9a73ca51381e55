"""Six processes that share two Optuna studies: studies.py PORT prepare|run"""

import multiprocessing
import sys

import optuna

CLIENTS = 6
STUDIES = 2
TRIALS = 40  # of each client


def objective(trial: optuna.Trial) -> float:
    x, y = trial.suggest_float("x", -10, 10), trial.suggest_int("y", 0, 100)
    trial.set_user_attr("shape", trial.suggest_categorical("shape", ["flat", "steep"]))
    for step in range(3):
        trial.report(x * x / (step + 1), step)
    return x * x + y


def client(number: int) -> None:
    sampler = optuna.samplers.RandomSampler(number)
    optuna.load_study(study_name=f"study{number % STUDIES}", storage=URL, sampler=sampler).optimize(objective, TRIALS)


if __name__ == "__main__":
    URL = f"mysql+pymysql://root@127.0.0.1:{sys.argv[1]}/studies"
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if sys.argv[2] == "prepare":
        for study in range(STUDIES):
            optuna.create_study(study_name=f"study{study}", storage=URL)
    else:
        with multiprocessing.get_context("fork").Pool(CLIENTS) as pool:
            pool.map(client, range(CLIENTS))
