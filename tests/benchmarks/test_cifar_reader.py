import numpy as np
import paper_cifar
import pytest


def test_the_experiment_reads_the_binary_cifar(tmp_path, monkeypatch):
    walk = np.random.default_rng(0).normal(0, 6, (12, 32, 32, 3)).cumsum(axis=1).cumsum(axis=2)
    images, labels = (128 + walk).clip(0, 255).astype(np.uint8), np.arange(12) % 2
    records = np.c_[labels.astype(np.uint8), images.transpose(0, 3, 1, 2).reshape(12, -1)]
    (folder := tmp_path / "cifar-10-batches-bin").mkdir()
    for n, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        records[2 * n : 2 * n + 2].tofile(folder / f"{name}.bin")
    monkeypatch.setenv("PHOTOLODE_DATA", str(tmp_path))
    _, training, test = paper_cifar.read_cifar()
    np.testing.assert_array_equal(np.concatenate([training[0], test[0]]), images)
    assert [*training[1], *test[1]] == [*labels]
    assert paper_cifar.run_trial("pq", 16, training, training, tmp_path / "trial", False).right.all()
    (folder / "test_batch.bin").write_bytes(b"short")
    with pytest.raises(SystemExit, match="cut short"):
        paper_cifar.read_cifar()
