import pytest

from benchmarks import evidence, public_tables
from splitlab.core.analysis.evidence import load_measurements
from tests.helpers import ROOT


def test_every_public_table_is_stored_with_its_attribution():
    catalog, measurements = public_tables.load_catalog(), load_measurements()
    assert measurements.keys() == catalog.keys() and len(catalog) >= 50
    page = (ROOT / "docs" / "evidence.md").read_text(encoding="utf-8")
    for key, measurement in measurements.items():
        entry = catalog[key]
        assert (measurement.source, measurement.creators) == (entry.source, entry.creators)
        assert measurement.creators and (entry.is_bundled or measurement.creators in page)


def test_interrupted_run_resumes_and_writes_results_only_when_complete(tmp_path, monkeypatch):
    output_path, requested_keys = tmp_path / "results.csv", []

    def measure_with_one_interrupt(key):
        requested_keys.append(key)
        if len(requested_keys) == 3:
            raise KeyboardInterrupt
        return load_measurements()[key]

    expected = evidence.EVIDENCE_PATH.read_bytes()
    monkeypatch.setattr(evidence, "measure_public_table", measure_with_one_interrupt)
    monkeypatch.setattr(evidence, "EVIDENCE_PATH", output_path)
    monkeypatch.setattr(evidence, "CHECKPOINT_PATH", tmp_path / "checkpoint.csv")
    with pytest.raises(KeyboardInterrupt):
        evidence.measure_remaining_tables()
    assert not output_path.exists()
    evidence.measure_remaining_tables()
    assert len(requested_keys) == len(load_measurements()) + 1
    assert output_path.read_bytes() == expected
