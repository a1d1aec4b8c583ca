# NVLink bridges join GPUs 0-3 and 1-2, so neighbouring ranks have none.
framework: megatron
world: 8
sizes: {tp: 2, pp: 2}
machines:
  - name: worker
    nodes: 2
    topo: bridged.txt
