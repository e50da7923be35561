import pytest

from pipeline.config.replay import thaw_site
from pipeline.errors import UserError
from pipeline.sweep.spec import Cluster


def test_a_stored_sweep_takes_the_keys_that_change_no_result(run):
    manifest = run("eta=0.1 lambda=1").manifest
    changes = {"executor.workers": "2", "tracking.experiment": "1e3", "report": "True"}
    site = thaw_site(manifest, changes)
    assert (site.cluster, site.tracking.experiment, site.report) == (Cluster(None, 2), "1e3", True)
    assert thaw_site(manifest, changes | {"executor": "local"}).cluster is None
    for key, value in {"executor": "ray", "executor.cores": "2", "zoom": "none"}.items():
        with pytest.raises(UserError, match="frozen"):
            thaw_site(manifest, {key: value})
