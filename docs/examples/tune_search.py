"""Your own Ray Tune search over our config: which learning rate suits a short curriculum?"""

import sys
import tempfile

from ray import tune

import coop_training

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1  # below 1 for a brief run
coop_training.start_ray()

config = coop_training.nose_poke_config(
    independent_iterations=round(55 * scale), cooperative_iterations=round(65 * scale)
)
config.training(lr=tune.grid_search([1e-3, 4.5e-3])).resources(num_cpus_for_main_process=1)

with (
    tempfile.TemporaryDirectory() as storage
):  # keep the folder, to keep the checkpoints and their agent files
    tuner = tune.Tuner(
        config.algo_class, param_space=config, run_config=tune.RunConfig(storage_path=storage, verbose=0)
    )
    results = tuner.fit()
    if results.errors:  # fit() itself does not raise
        raise results.errors[0]
    best = results.get_best_result("return", "max")
    print(f"best lr: {best.config['lr']}")
    print(f"return: {best.metrics_dataframe['return'].iloc[0]:.1f} -> {best.metrics['return']:.1f}")
