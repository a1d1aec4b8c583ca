framework: megatron
world: 8
sizes: {tp: 2, pp: 2}
machines:
  - nodes: 2
    gpus_per_node: 4
