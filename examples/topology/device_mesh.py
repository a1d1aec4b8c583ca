r"""Compares the groups of a real torch DeviceMesh with those of gpuci-topology.

Each process builds the mesh on Gloo, and fails unless its groups and local ranks equal
those of `gpuci-topology groups`. The arguments are the path of gpuci-topology, a
framework, and its axes slowest first:

    micromamba create -y -p /tmp/torch -c conda-forge pytorch-cpu
    gpuci-topology launch -n 8 -- /tmp/torch/bin/python device_mesh.py \
        gpuci-topology megatron pp=2,dp=2,tp=2
"""

import json
import subprocess
import sys

import torch  # type: ignore[import-not-found, unused-ignore]
import torch.distributed as dist  # type: ignore[import-not-found, unused-ignore]
from torch.distributed.device_mesh import init_device_mesh  # type: ignore[import-not-found, unused-ignore]


def main(tool: str, framework: str, sizes: str) -> None:
    axes = {name: int(size) for name, size in (axis.split("=") for axis in sizes.split(","))}
    dist.init_process_group("gloo")
    rank, world = dist.get_rank(), dist.get_world_size()
    mesh = init_device_mesh("cpu", tuple(axes.values()), mesh_dim_names=tuple(axes))
    flags = [f"--framework={framework}", f"--world={world}", f"--sizes={sizes}", f"--rank={rank}"]
    predicted = json.loads(subprocess.check_output([tool, "groups", "--json", *flags]))

    found = []
    for name in axes:
        # Gathering the ranks shows who is really in the group, and in which order.
        gathered = [torch.zeros(1, dtype=torch.int64) for _ in range(axes[name])]
        dist.all_gather(gathered, torch.tensor([rank]), group=mesh.get_group(name))
        got = [int(member) for member in gathered], mesh.get_local_rank(name)
        want = predicted["rank_groups"][name], predicted["local_ranks"][name]
        if got != want:
            sys.exit(f"{name}: torch has group and local rank {got}, but gpuci-topology says {want}")
        found.append(f"{name} {got[0]}")

    print(f"torch {torch.__version__} agrees:", ", ".join(found))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
